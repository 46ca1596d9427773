# The supplement's fine-tuning recipe of §2.2, at ImageNet's image size. A config adds the dataset and its classes.
_base_ = ['models/hamsa_cls.py', 'datasets/imagenet.py', 'schedules/cls_adamw.py', 'cls_runtime.py']

default_hooks = dict(weights=dict(type='RequireWeightsHook'))

train_dataloader = dict(batch_size=64)
val_dataloader = test_dataloader = dict(batch_size=64, dataset=dict(split='test'))

optim_wrapper = dict(optimizer=dict(lr=1e-4, weight_decay=1e-4), clip_grad=dict(max_norm=1.0))
param_scheduler = [{**_base_.warm_up, 'end': 5}, _base_.cosine]
train_cfg = dict(max_epochs=1000, val_interval=10)
auto_scale_lr = dict(base_batch_size=64)
