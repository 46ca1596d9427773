optim_wrapper = dict(
    type='OptimWrapper',
    constructor='MergedGroupsConstructor',
    optimizer=dict(type='AdamW', lr=1e-3, weight_decay=0.05),
    # flat_decay_mult covers every norm and bias.
    paramwise_cfg=dict(flat_decay_mult=0.0, custom_keys={'.psi': dict(decay_mult=0.0)}),
)
# Without an end of its own, the cosine follows max_epochs. The warm-up scales it, so either changes alone.
warm_up = dict(type='LinearLR', start_factor=1e-3, end=20, by_epoch=True, convert_to_iter_based=True)
cosine = dict(type='CosineAnnealingLR', eta_min=0.0, by_epoch=True)
param_scheduler = [warm_up, cosine]
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=300, val_interval=1)
auto_scale_lr = dict(enable=False, base_batch_size=1024)
