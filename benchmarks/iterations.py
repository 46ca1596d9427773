"""A whole iteration of tools/train.py beside the bare step on the same batch, for each task.

    python -m benchmarks.iterations DATASETS

The bare step is forward, loss, backward and the optimiser. An iteration adds loading, preprocessing and the hooks.
"""

import argparse
import copy
import statistics
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner

import mm_ssm
from mm_ssm.engine import TrainOptions, load_config, run_train

from .recording import write_rows

WARM_UP = 2
# Config, data folder, timed iterations, options. The two large ones take smaller images, to fit a CPU.
TASKS = {
    'GeoSemba tiny, BUSI, 16 x 128 px': ('geosemba/geosemba-tiny_busi.py', 'busi', 30, {}),
    'HAMSA micro, CIFAR-10, 64 x 32 px': ('hamsa/hamsa-micro_cpu_cifar10.py', 'cifar10', 40, {}),
    'UperNet HAMSA-S, ADE20K, 2 x 256 px': (
        'hamsa/hamsa-s_upernet_8xb2-160k_ade20k-512x512.py',
        'ade20k/ADEChallengeData2016',
        3,
        {
            'train_dataloader.dataset.data_prefix': dict(
                img_path='images/validation', seg_map_path='annotations/validation'
            ),
            'train_dataloader.dataset.pipeline.3.crop_size': (256, 256),
            'model.data_preprocessor.size': (256, 256),
        },
    ),
    'RetinaNet HAMSA-S, COCO, 2 x 320 px': (
        'hamsa/retinanet_hamsa-s_fpn_1x_coco.py',
        'coco',
        4,
        {'train_dataloader.dataset.pipeline.2.scale': (512, 320)},
    ),
}


class Done(BaseException):
    """Leaves the run, past the handlers of its errors."""


class Stopwatch(Hook):
    def __init__(self, count: int) -> None:
        self.count, self.resumed = count, 0.0
        self.pairs: list[tuple[float, float]] = []

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        whole, model = perf_counter() - self.resumed, runner.model
        batch = model.data_preprocessor(copy.deepcopy(data_batch), True)
        start = perf_counter()
        runner.optim_wrapper.update_params(model.parse_losses(model(**batch, mode='loss'))[0])
        self.pairs.append((whole, perf_counter() - start))
        if len(self.pairs) == WARM_UP + self.count:
            raise Done
        self.resumed = perf_counter()


def measure(task: str, datasets: Path) -> dict[str, object]:
    config, folder, count, options = TASKS[task]
    # On a CPU a loader's workers would take their time from the bare step, and hide it.
    options = options | {'train_dataloader.num_workers': 0, 'train_dataloader.persistent_workers': False}
    watch = Stopwatch(count)
    with tempfile.TemporaryDirectory() as work_dir:
        options |= {'data_root': str(datasets / folder), 'log_level': 'ERROR'}
        try:
            run_train(load_config(mm_ssm.config(config), options, work_dir), TrainOptions(no_validate=True), [watch])
        except Done:
            pairs = watch.pairs[WARM_UP:]
    whole, bare = (statistics.median(times) for times in zip(*pairs, strict=True))
    over = 100 * (statistics.median(a / b for a, b in pairs) - 1)
    return {
        'task': task,
        'iteration_ms': round(whole * 1000),
        'step_ms': round(bare * 1000),
        'over_percent': round(over),
        'target': f'15 {"met" if over <= 15 else "MISSED"}',
    }


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('datasets', type=Path, help='the folder that holds busi, cifar10, ade20k and coco')
    parser.add_argument('--only', default='', help="a word of some tasks' names; the other rows of --out stay")
    parser.add_argument('--out', type=Path, default=Path('work_dirs/iterations.csv'))
    arguments = parser.parse_args()
    chosen = [task for task in TASKS if arguments.only in task]
    if not chosen:
        parser.error(f'no task has {arguments.only!r} in its name')
    rows = (measure(task, arguments.datasets) for task in chosen)
    write_rows(arguments.out, rows, 'cpu', ('task',) if arguments.only else ())
