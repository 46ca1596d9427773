"""Train a tiny GeoSemba for a few minutes, score it, and save a picture of its predictions."""

import argparse
import math
import sys
import time
import warnings
from pathlib import Path

import numpy as np
from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from PIL import Image

import mm_ssm
from mm_ssm.cli.main import report_mistakes
from mm_ssm.engine import TestOptions, load_config, run_test, run_train
from mm_ssm.medical import open_collection, read_image
from mm_ssm.medical.phantoms import write_phantoms
from mm_ssm.medical.pictures import save_sheet

CONFIG = 'geosemba/geosemba-tiny_cpu_busi-96x96.py'
PHANTOMS = 200
VALIDATIONS = 4
# Above this, as on ISIC, decoded images would not fit in memory.
MAX_CACHED_PIXELS = 500e6


@HOOKS.register_module()
class DemoProgress(Hook):
    def after_train_epoch(self, runner: Runner) -> None:
        loss = runner.message_hub.get_scalar('train/loss').mean(len(runner.train_dataloader))
        print(f'epoch {runner.epoch + 1}/{runner.max_epochs}: loss {loss:.3f}', flush=True)

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float]) -> None:
        print(f'validation Dice {metrics["lesion_Dice"]:.1f}', flush=True)


def demo(data: Path | None, work_dir: Path, samples: int) -> None:
    source = str(data) if data else 'generated lesion phantoms, not real scans'
    if data is None:
        print(f'No data was given, so this demo uses {source}. For your own: make demo DATA=folder', flush=True)
        data = work_dir / 'phantoms'
        write_phantoms(data, PHANTOMS)
    collection = open_collection(data)
    train_cases = collection.split('train', skip_empty=True)
    epochs = math.ceil(samples / len(train_cases))
    interval = math.ceil(epochs / VALIDATIONS)
    cache = read_image(train_cases[0].image).size * len(train_cases) < MAX_CACHED_PIXELS
    options = {
        'data_root': str(data),
        'train_cfg.max_epochs': epochs,
        'train_cfg.val_interval': interval,
        'default_hooks.checkpoint.interval': interval,
        'train_dataloader.dataset.cache': cache,
        'val_dataloader.dataset.cache': cache,
        'log_level': 'WARNING',
        'custom_hooks': [dict(type='DemoProgress')],
    }
    cfg = load_config(mm_ssm.config(CONFIG), options, str(work_dir))
    print(f'Training on {len(train_cases)} cases for {epochs} epochs.', flush=True)
    run_train(cfg)
    scores = run_test(cfg, TestOptions(str(work_dir), out=str(work_dir / 'predictions')))

    result = f'Dice {scores["lesion_Dice"]:.1f} on the {scores["lesion_cases"]} test cases with a lesion'
    save_sheet(
        work_dir / 'predictions.png',
        f'{result} ({source})',
        collection,
        collection.split('test', skip_empty=True),
        lambda case: np.asarray(Image.open(work_dir / 'predictions' / f'{case.image.stem}.png')),
    )
    print(f'{result} ({source}).\nPicture: {work_dir / "predictions.png"}')


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, help='folder of images and masks (default: generated phantoms)')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs', time.strftime('demo_%Y%m%d_%H%M%S')))
    parser.add_argument('--samples', type=int, default=6000, help='how many images the model sees in training')
    args = parser.parse_args()
    warnings.filterwarnings('ignore', module='mmseg|mmengine')  # notices about their own internals
    sys.exit(report_mistakes(lambda: demo(args.data, args.work_dir, max(args.samples, 1))))
