# Minutes on a CPU. The teacher costs as much as the student's step, so it sees each of a fixed set of views once.
_base_ = ['../_base_/distillation.py', '../_base_/schedules/muon.py']

model = dict(
    # The normalisation of GeoSemba's configs. The student's colours vary, since its views do not.
    data_preprocessor=dict(mean=[127.5], std=[64.0], jitter=0.15),
    backbone=dict(type='GeoSemba', arch='tiny'),
    teacher=dict(name='resnet18.a1_in1k'),
    cache_gb=1.0,  # these views take 0.59
)
train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    pin_memory=False,
    dataset=dict(size=128, views=2400, least_area=0.4, flips=['horizontal', 'vertical']),
)

# The optimiser of tiny's own recipe.
optim_wrapper = dict(_delete_=True, **_base_.muon)  # noqa: F821
param_scheduler = [dict(type='LinearLR', start_factor=0.02, end=50, by_epoch=False), _base_.cosine]  # noqa: F821
train_cfg = dict(max_iters=1200)
auto_scale_lr = dict(base_batch_size=8)
default_hooks = dict(checkpoint=dict(interval=400))
