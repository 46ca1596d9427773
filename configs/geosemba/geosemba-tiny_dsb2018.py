# The zoo's model for cell nuclei (Caicedo et al. 2019). Name the folder with --cfg-options data_root=FOLDER.
_base_ = ['../_base_/geosemba_zoo.py']

# Nuclei are small, so it sees crops at the image's own resolution, and decodes them through the detail path.
model = dict(
    backbone=dict(out_stem=True),
    decode_head=dict(detail=True),
    test_cfg=dict(mode='slide', crop_size=(128, 128), stride=(64, 64)),
)

data_root = 'data/dsb2018'
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomPatch', size=(128, 128), degrees=180, zoom=(0.75, 1.4), stretch=1.3),
    dict(type='RandomFlip', prob=0.5, direction='horizontal'),
    dict(type='RandomIntensity', gamma=1.3, contrast=1.25, brightness=0.08, colour=1.1),
    dict(type='PackSegInputs'),
]
test_pipeline = [dict(type='LoadImageFromFile'), dict(type='LoadAnnotations'), dict(type='PackSegInputs')]
train_dataloader = dict(dataset=dict(data_root=data_root, max_side=None, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(data_root=data_root, pipeline=test_pipeline))
train_cfg = dict(max_iters=2200)
