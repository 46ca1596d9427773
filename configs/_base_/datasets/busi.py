# Breast ultrasound images (Al-Dhabyani et al. 2020), as downloaded. Move it with --cfg-options data_root=FOLDER.
data_root = 'data/busi'

train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomWarp', size=(512, 512), degrees=30),
    dict(type='RandomFlip', prob=0.5, direction='horizontal'),
    dict(type='RandomFlip', prob=0.5, direction='vertical'),
    dict(type='PackSegInputs'),
]
# The truth is loaded after Resize, so that it is scored at its own size.
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(512, 512), keep_ratio=False),
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]

# As in the paper, training and validation use the cases with a lesion. The test set keeps the normal ones too:
# lesion_Dice follows the paper's protocol, and Dice also counts false alarms.
train_dataloader = dict(
    batch_size=8,
    num_workers=4,
    persistent_workers=True,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(
        type='MedicalSegDataset', data_root=data_root, split='train', skip_empty=True, pipeline=train_pipeline
    ),
)
val_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='MedicalSegDataset', data_root=data_root, split='val', skip_empty=True, pipeline=test_pipeline),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=0,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='MedicalSegDataset', data_root=data_root, split='test', pipeline=test_pipeline),
)
val_evaluator = dict(type='MedicalSegMetric')
test_evaluator = dict(type='MedicalSegMetric')
