# The run that wrote 0.1.0-epoch_1.pth, on write_phantoms('data', 20, size=40).
_base_ = [__import__('mm_ssm').config('geosemba/geosemba-tiny_cpu_busi-96x96.py')]

arch = dict(width=4, depths=(1, 1, 0, 0), decoder_depths=(1, 0, 0, 0), states=2, groups=2, support=4, mlp_ratio=1)
model = dict(backbone=dict(arch=dict(arch, _delete_=True)), decode_head=dict(arch=dict(arch, _delete_=True)))
train_cfg = dict(max_epochs=2, val_interval=1)
default_hooks = dict(checkpoint=dict(interval=1))
