"""Exported models in onnxruntime beside PyTorch: agreement and time, from real images in memory to their labels.

python -m benchmarks.exporting FOLDER_OF_IMAGES [MODEL ...]
"""

import argparse
import csv
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from mmengine.logging import MMLogger
from mmengine.registry import MODELS, init_default_scope

import mm_ssm
from mm_ssm.engine import load_config, load_model
from mm_ssm.engine.description import describe
from mm_ssm.export import export_onnx
from mm_ssm.export.checking import read_images, start_session
from mm_ssm.export.deployed import Deployed

from .measure import median_seconds

MODELS_BY_DEFAULT = (
    'geosemba/geosemba-tiny_cpu_busi-96x96.py',
    'hamsa/plain-hamsa-ti_8xb128_in1k.py',
    'hamsa/hamsa-s_8xb128_in1k.py',
    'hamsa/hamsa-s-hybrid_8xb128_in1k.py',
)


def untrained(name: str, path: Path) -> Path:
    cfg = load_config(mm_ssm.config(name))
    init_default_scope(cfg.default_scope)
    torch.manual_seed(0)
    model = MODELS.build(dict(data_preprocessor=cfg.get('data_preprocessor')) | cfg.to_dict()['model'])
    torch.save(dict(state_dict=dict(model.state_dict()), meta=dict(description=describe(cfg, model))), path)
    return path


def measure(name: str, images: Path, batch_size: int, folder: Path) -> dict[str, object]:
    checkpoint = untrained(name, folder / 'model.pth') if name.endswith('.py') else name
    start = time.perf_counter()
    done = export_onnx(checkpoint, folder / 'model.onnx', images=images, force=True)
    export_seconds = time.perf_counter() - start
    deployed, session = Deployed(load_model(checkpoint)), start_session(done.path.read_bytes())
    batch = np.stack(read_images(deployed, images)[:1] * batch_size)
    steps = dict(pytorch=lambda: deployed.expected(batch), onnxruntime=lambda: session.run(None, {'images': batch}))
    # One after the other: each library's idle threads spin for a while, and would slow the other's.
    seconds = {}
    for runtime, step in steps.items():
        step()
        seconds |= median_seconds({runtime: step}, 'cpu', 1.5)
    return dict(
        model=Path(name).stem,
        batch=batch_size,
        **{f'{runtime}_ms': f'{1e3 * value:.1f}' for runtime, value in seconds.items()},
        relative_rms=f'{done.agreement.error:.1e}',
        same_labels=f'{done.agreement.same_labels:.5f}',
        file_mb=f'{done.path.stat().st_size / 1e6:.1f}',
        export_s=f'{export_seconds:.0f}',
        versions=f'torch {torch.__version__}, onnxruntime {onnxruntime.__version__}, {torch.get_num_threads()} threads',
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('images', type=Path)
    parser.add_argument('models', nargs='*', default=MODELS_BY_DEFAULT, help='runs, checkpoints or shipped configs')
    parser.add_argument('--batch', type=int, default=1)
    args = parser.parse_args()
    MMLogger.get_instance('benchmark', log_level='ERROR')  # it prints to stdout
    writer = csv.writer(sys.stdout, lineterminator='\n')
    with tempfile.TemporaryDirectory() as folder:
        for index, name in enumerate(args.models):
            row = measure(name, args.images, args.batch, Path(folder))
            writer.writerows([row.values()] if index else [row.keys(), row.values()])
            sys.stdout.flush()


if __name__ == '__main__':
    main()
