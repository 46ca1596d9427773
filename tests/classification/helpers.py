from pathlib import Path

import mm_ssm

TINY = dict(stem_width=8, widths=(8, 8, 16, 16), depths=(1, 1, 1, 1), heads=(1, 1, 2, 2), ffn_ratios=(1, 1, 1, 1))
SMALL_RUN = """
_base_ = [{base!r}]
model = dict(backbone=dict(arch=dict(_delete_=True, **{arch})), head=dict(num_classes=10, in_channels=16))
data_preprocessor = dict(num_classes=10)
train_dataloader = dict(batch_size=10, num_workers=0, persistent_workers=False, dataset=dict(type='CIFAR10Images'))
val_dataloader = test_dataloader = dict(
    batch_size=10, num_workers=0, persistent_workers=False, dataset=dict(type='CIFAR10Images', split='test'))
train_cfg = dict(max_epochs=1, val_interval=1)
"""


def shrink(name, path='small.py', arch=TINY):
    """A shipped config with a tiny backbone, for one epoch of CIFAR-10."""
    Path(path).write_text(SMALL_RUN.format(base=mm_ssm.config(f'hamsa/{name}.py'), arch=arch))
    return path
