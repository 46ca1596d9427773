import runpy
import sys
from pathlib import Path
from unittest import mock

import mm_ssm
from tests.isolation import forget_runs

TOOLS = Path(__file__).parents[2] / 'tools'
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


def script(path, *arguments):
    """Run a script, by default one in tools/, in this process. Returns its exit code."""
    forget_runs()
    with mock.patch.object(sys, 'argv', [str(path), *map(str, arguments)]):
        try:
            runpy.run_path(str(TOOLS / path), run_name='__main__')
        except SystemExit as stop:
            return stop.code
    return 0
