"""How fast `mm-ssm check` reads a folder, and whether that holds at ten times the size.

    python -m benchmarks.folders FOLDER

FOLDER is a dataset of small 2-D pairs with one mask each. It is timed as it is, then copied at 1 and 10 times its size.
Each copy is mirrored, turned or shifted in another way, so that near-duplicates stay as rare as in the original.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image, ImageChops

from mm_ssm.medical import find_cases


def write_copies(source: Path, target: Path, copies: int) -> None:
    for case in find_cases(source):
        for folder, path in (('images', case.image), ('masks', case.masks[0])):
            (target / folder).mkdir(parents=True, exist_ok=True)
            with Image.open(path) as picture:
                for copy in range(copies):
                    varied = picture.transpose(Image.Transpose(copy % 8 - 1)) if copy % 8 else picture
                    varied = ImageChops.offset(varied, copy // 8 * varied.width // 3)
                    varied.save(target / folder / f'{case.stem.replace("/", "_")} {copy}{path.suffix}')


def time_check(folder: Path, rounds: int) -> tuple[int, float, float]:
    """The cases, and the wall and CPU seconds of the fastest round. A round is the whole command, with its start."""
    times = []
    for _ in range(rounds):
        start, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
        printed = subprocess.check_output([sys.executable, '-m', 'mm_ssm.cli', 'check', folder, '--json'])
        wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        times.append((wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime))
    return json.loads(printed)['cases'], *min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('folder', type=Path)
    parser.add_argument('--rounds', type=int, default=3)
    args = parser.parse_args()
    print('set,pairs,seconds,cpu_seconds,pairs_per_second')
    with tempfile.TemporaryDirectory() as scratch:
        for copies in (0, 1, 10):
            folder = Path(scratch, str(copies)) if copies else args.folder
            if copies:
                write_copies(args.folder, folder, copies)
            pairs, wall, cpu = time_check(folder, args.rounds)
            print(
                f'{f"{copies}x" if copies else "original"},{pairs},{wall:.2f},{cpu:.2f},{pairs / wall:.0f}', flush=True
            )


if __name__ == '__main__':
    main()
