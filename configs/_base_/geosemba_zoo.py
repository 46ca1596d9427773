# What the zoo's models share. It is close to the recipe of mm-ssm fit, for a fixed number of steps. See docs/zoo.md.
_base_ = ['models/geosemba.py', 'schedules/muon.py', 'seg_runtime.py']

model = dict(
    type='BatchedEncoderDecoder',
    backbone=dict(arch='tiny', drop_path_rate=0.1),
    decode_head=dict(arch='tiny', drop_path_rate=0.1),
)

data_root = 'data/medical'
data = dict(type='MedicalSegDataset', data_root=data_root)
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=(128, 128), keep_ratio=False, interpolation='area'),
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]
# The model needs all cores, so there are no loader workers, and each image is decoded and shrunk once.
train_dataloader = dict(
    batch_size=16,
    sampler=dict(type='InfiniteSampler', shuffle=True),
    dataset=dict(data, split='train', cache=True, max_side=256),
)
in_order = dict(batch_size=1, sampler=dict(type='DefaultSampler', shuffle=False))
val_dataloader = dict(in_order, dataset=dict(data, split='val', pipeline=test_pipeline))
test_dataloader = dict(in_order, dataset=dict(data, split='test', pipeline=test_pipeline))
val_evaluator = dict(type='MedicalSegMetric')
test_evaluator = dict(type='MedicalSegMetric', surface=True)

optim_wrapper = _base_.muon  # noqa: F821
train_cfg = dict(type='TimedTrainLoop', max_epochs=5, val_share=1.0)
default_hooks = dict(logger=dict(interval=100, log_metric_by_epoch=False))
log_processor = dict(by_epoch=False, window_size=100)
