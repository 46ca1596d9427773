# Multi-scale training: the shorter side is drawn from 480 to 800 pixels.
_base_ = ['coco_detection.py']

train_pipeline = _base_.train_pipeline
train_pipeline[2] = dict(type='RandomResize', scale=[(1333, 480), (1333, 800)], keep_ratio=True)
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
