# The optim_wrapper of GeoSemba tiny and small.
# At the convolutions' learning rate, the CPM blocks do harm. SSR's thin layers are not worth Muon's time.
slow = {name: dict(lr_mult=0.1, muon=name != '.ssr.') for name in ('.ssr.', '.car.', '.project.', '.mlp.')}
exempt = dict(lr_mult=0.1, decay_mult=0.0, muon=False)
muon = dict(
    type='OptimWrapper',
    constructor='MergedGroupsConstructor',
    optimizer=dict(type='MuonAdamW', lr=2e-2, weight_decay=0.05),
    paramwise_cfg=dict(
        norm_decay_mult=0.0, bias_decay_mult=0.0, custom_keys=dict(slow, A_log=exempt, D_skip=exempt, delta_bias=exempt)
    ),
    clip_grad=dict(max_norm=1.0),
)
