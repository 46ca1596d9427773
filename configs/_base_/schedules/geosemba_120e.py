# The paper's schedule. docs/segmentation.md says which settings are published and which are ours.
optim_wrapper = dict(
    type='OptimWrapper',
    constructor='MergedGroupsConstructor',
    # Adam's own decay outweighs the small gradients of CAR's query, key and W_d, and erases them.
    optimizer=dict(type='AdamW', lr=1e-4, weight_decay=1e-4),
    paramwise_cfg=dict(custom_keys={name: dict(decay_mult=0.0) for name in ('A_log', 'D_skip', 'delta_bias')}),
)
# Without an end of its own, the schedule follows max_epochs.
param_scheduler = [dict(type='CosineAnnealingLR', eta_min=1e-6, by_epoch=True)]
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=120, val_interval=1)
auto_scale_lr = dict(enable=False, base_batch_size=8)
