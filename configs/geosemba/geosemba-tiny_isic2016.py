# The zoo's model for skin lesions (Gutman et al. 2016). Name the folder with --cfg-options data_root=FOLDER.
_base_ = ['../_base_/geosemba_zoo.py']

data_root = 'data/isic2016'
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomWarp', size=(128, 128), degrees=180, zoom=(0.75, 1.4), stretch=1.3, shift=0.1),
    dict(type='RandomFlip', prob=0.5, direction='horizontal'),
    dict(type='RandomIntensity', gamma=1.4, contrast=1.3, brightness=0.1, colour=1.1),
    dict(type='PackSegInputs'),
]
train_dataloader = dict(dataset=dict(data_root=data_root, pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(data_root=data_root))
test_dataloader = dict(dataset=dict(data_root=data_root))
train_cfg = dict(max_iters=2000)
