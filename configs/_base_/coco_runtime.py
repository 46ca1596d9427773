_base_ = ['dense_runtime.py']

default_scope = 'mmdet'
visualizer = dict(type='DetLocalVisualizer', name='visualizer', vis_backends=[dict(type='LocalVisBackend')])
log_processor = dict(by_epoch=True, window_size=50)
default_hooks = dict(
    visualization=dict(type='DetVisualizationHook'),
    logger=dict(type='LoggerHook', interval=50),
    # No save_best: the validation set is also the test set.
    checkpoint=dict(type='CheckpointHook', interval=1, max_keep_ckpts=2),
)
