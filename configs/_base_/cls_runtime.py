default_scope = 'mmpretrain'
custom_imports = dict(imports=['mm_ssm.classification'])
runner_type = 'SafeRunner'
randomness = dict(seed=0)

env_cfg = dict(mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0), dist_cfg=dict(backend='nccl'))
visualizer = dict(type='UniversalVisualizer', vis_backends=[dict(type='LocalVisBackend')])

val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
default_hooks = dict(
    classes=dict(type='SameClassesHook'),
    visualization=dict(type='VisualizationHook', enable=False),  # for --show-dir in mmpretrain's own test.py
    logger=dict(type='LoggerHook', interval=100),
    # These datasets have no validation set but the test set, so no best checkpoint is chosen: test the last one.
    checkpoint=dict(type='CheckpointHook', interval=1, max_keep_ckpts=2),
)
