_base_ = ['dense_runtime.py']

default_scope = 'mmseg'
visualizer = dict(type='SegLocalVisualizer', name='visualizer', vis_backends=[dict(type='LocalVisBackend')])
log_processor = dict(by_epoch=False)
default_hooks = dict(
    visualization=dict(type='SegVisualizationHook'),
    logger=dict(type='LoggerHook', interval=50, log_metric_by_epoch=False),
    # No save_best: the validation set is also the test set.
    checkpoint=dict(type='CheckpointHook', by_epoch=False, interval=4000, max_keep_ckpts=2),
)
