# The zoo's model for breast ultrasound (Al-Dhabyani et al. 2020). Name the folder with --cfg-options data_root=FOLDER.
_base_ = ['../_base_/geosemba_zoo.py']

data_root = 'data/busi'
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomWarp', size=(128, 128), degrees=25, zoom=(0.7, 1.5), stretch=1.5, shift=0.15),
    # Never upside down: in ultrasound the probe is on top and shadows fall below.
    dict(type='RandomFlip', prob=0.5, direction='horizontal'),
    dict(type='RandomIntensity', gamma=1.4, contrast=1.3, brightness=0.1),
    dict(type='PackSegInputs'),
]
# As in the paper, training and validation use the cases with a lesion.
train_dataloader = dict(dataset=dict(data_root=data_root, skip_empty=True, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data_root=data_root, skip_empty=True))
test_dataloader = dict(dataset=dict(data_root=data_root))
train_cfg = dict(max_iters=4000)
