"""The peak memory and the time of `mm-ssm predict` over folders of growing size, each in a fresh process.

python -m benchmarks.predicting
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from mm_ssm.medical.phantoms import write_phantoms

DISTINCT = 20


def measured(*arguments: object) -> tuple[float, float]:
    """Seconds, and the peak resident memory in MB."""
    start = time.perf_counter()
    child = subprocess.Popen([sys.executable, '-m', 'mm_ssm.cli', *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise SystemExit(f'mm-ssm {arguments[0]} failed')
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('--counts', type=int, nargs='+', default=[20, 200, 2000], help='images in each folder')
    parser.add_argument('--size', type=int, default=512, help='of each image, in pixels')
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        write_phantoms(root / 'data', DISTINCT, args.size)
        measured('fit', root / 'data', '--out', root / 'run', '--steps', 20)
        images = sorted((root / 'data/images').iterdir())
        print('images,seconds,peak_mb')
        for count in args.counts:
            folder = Path(tempfile.mkdtemp(dir=root))
            for index in range(count):
                shutil.copy(images[index % DISTINCT], folder / f'scan_{index}.png')
            seconds, peak = measured('predict', root / 'run', folder, '--out', f'{folder}_masks')
            print(f'{count},{seconds:.1f},{peak:.0f}', flush=True)


if __name__ == '__main__':
    main()
