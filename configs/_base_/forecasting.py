# The recipe of every forecaster, chosen on the validation parts of ETTh1 and ETTh2. See docs/forecasting.md.
default_scope = 'mmengine'
custom_imports = dict(imports=['mm_ssm.forecasting'])
runner_type = 'SafeRunner'
randomness = dict(seed=0)

# A linked setting that is changed in one place, as by --cfg-options horizon=720, changes in the model and all datasets.
horizon = 96
linked = dict(horizon=horizon)
model = dict(type='HAMSAForecaster', horizon=horizon)

train_dataloader = dict(
    batch_size=32,
    sampler=dict(type='InfiniteSampler', shuffle=True),
    collate_fn=dict(type='default_collate'),
    dataset=dict(type='ForecastDataset', split='train', horizon=horizon),
)
val_dataloader = dict(
    batch_size=64,
    sampler=dict(type='DefaultSampler', shuffle=False),
    collate_fn=dict(type='default_collate'),
    dataset=dict(type='ForecastDataset', split='val', horizon=horizon),
)
test_dataloader = dict(val_dataloader, dataset=dict(type='ForecastDataset', split='test', horizon=horizon))
val_evaluator = dict(type='ForecastMetric')
test_evaluator = dict(type='ForecastMetric')

optim_wrapper = dict(
    type='OptimWrapper',
    constructor='MergedGroupsConstructor',
    optimizer=dict(type='AdamW', lr=1e-2, weight_decay=0.0),
)
# Without an end of its own, the cosine follows max_iters.
param_scheduler = [
    dict(type='LinearLR', start_factor=0.1, end=10, by_epoch=False),
    dict(type='CosineAnnealingLR', by_epoch=False),
]
custom_hooks = [dict(type='EMAHook', momentum=0.02)]
train_cfg = dict(type='IterBasedTrainLoop', max_iters=600, val_interval=100)
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')

env_cfg = dict(dist_cfg=dict(backend='nccl'))
visualizer = dict(type='Visualizer', name='visualizer', vis_backends=[dict(type='LocalVisBackend')])
log_processor = dict(by_epoch=False)
default_hooks = dict(
    logger=dict(type='LoggerHook', interval=100, log_metric_by_epoch=False),
    checkpoint=dict(
        type='CheckpointHook', by_epoch=False, interval=100, max_keep_ckpts=2, save_best='mse', rule='less'
    ),
)
