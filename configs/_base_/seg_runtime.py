default_scope = 'mmseg'
custom_imports = dict(imports=['mm_ssm.segmentation'])
runner_type = 'SafeRunner'
randomness = dict(seed=0)

env_cfg = dict(mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0), dist_cfg=dict(backend='nccl'))
visualizer = dict(type='SegLocalVisualizer', name='visualizer', vis_backends=[dict(type='LocalVisBackend')])

val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')
default_hooks = dict(
    check=dict(type='MedicalSegCheckHook'),
    visualization=dict(type='SegVisualizationHook'),  # for --show-dir in mmseg's own test.py
    logger=dict(type='LoggerHook', interval=50),
    checkpoint=dict(type='CheckpointHook', interval=1, max_keep_ckpts=2, save_best='lesion_Dice', rule='greater'),
)
