# Any folder of images: --cfg-options data_root=FOLDER. See docs/distillation.md.
default_scope = 'mmengine'
custom_imports = dict(imports=['mm_ssm.distillation'])
runner_type = 'SafeRunner'
randomness = dict(seed=0)
env_cfg = dict(mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0), dist_cfg=dict(backend='nccl'))

data_root = 'data/images'
train_dataloader = dict(
    batch_size=64,
    num_workers=8,
    pin_memory=True,
    sampler=dict(type='InfiniteSampler', shuffle=True),
    dataset=dict(type='UnlabelledImages', data_root=data_root, size=224),
)

model = dict(
    type='FeatureDistiller',
    data_preprocessor=dict(type='DistillationPreprocessor'),
    teacher=dict(name='convnext_tiny.fb_in1k', weights=None),
)

optim_wrapper = dict(
    type='OptimWrapper',
    constructor='MergedGroupsConstructor',
    optimizer=dict(type='AdamW', lr=1e-3, weight_decay=0.05),
    # flat_decay_mult covers every norm and bias.
    paramwise_cfg=dict(
        flat_decay_mult=0.0,
        custom_keys={name: dict(decay_mult=0.0) for name in ('.psi', 'A_log', 'D_skip', 'delta_bias')},
    ),
    clip_grad=dict(max_norm=1.0),
)
# Without an end of its own, the cosine follows max_iters.
cosine = dict(type='CosineAnnealingLR', by_epoch=False)
param_scheduler = [dict(type='LinearLR', start_factor=1e-3, end=2500, by_epoch=False), cosine]
train_cfg = dict(type='IterBasedTrainLoop', max_iters=100_000)
auto_scale_lr = dict(enable=False, base_batch_size=512)

default_hooks = dict(
    distillation=dict(type='DistillationHook'),
    logger=dict(type='LoggerHook', interval=50, log_metric_by_epoch=False),
    checkpoint=dict(type='CheckpointHook', by_epoch=False, interval=2500, max_keep_ckpts=1),
)
log_processor = dict(by_epoch=False, window_size=50, mean_pattern=r'.*(loss|time|grad_norm|stride).*')
