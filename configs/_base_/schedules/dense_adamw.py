optim_wrapper = dict(
    type='OptimWrapper',
    constructor='MergedGroupsConstructor',
    optimizer=dict(type='AdamW', lr=1e-4, weight_decay=0.05),
    paramwise_cfg=dict(
        flat_decay_mult=0.0,  # every norm and bias
        # HAMSA's kernel, and GeoSemba's state parameters.
        custom_keys={name: dict(decay_mult=0.0) for name in ('.psi', 'A_log', 'D_skip', 'delta_bias')},
    ),
)
