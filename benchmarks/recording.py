"""Writing results as they come, with the device and the versions."""

import csv
import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

import torch

DTYPES = {'cpu': torch.float32, 'cuda': torch.bfloat16}


def describe(device: str) -> dict[str, str]:
    if device == 'cuda':
        name = torch.cuda.get_device_name()
    else:
        info = Path('/proc/cpuinfo')
        found = re.search(r'model name\s*: (.*)', info.read_text()) if info.exists() else None
        name = f'{found[1] if found else platform.processor()}, {torch.get_num_threads()} threads'
    compiler = 'triton' if device == 'cuda' else 'numba'
    versions = f'torch {torch.__version__}, {compiler} {version(compiler)}'
    return {'device': name, 'dtype': str(DTYPES[device]).removeprefix('torch.'), 'versions': versions}


def write_rows(path: Path, rows: Iterable[dict], device: str) -> list[dict]:
    setting, written = describe(device), []
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open('w', newline='', buffering=1) as file:
        writer = csv.writer(file, lineterminator='\n')
        for row in rows:
            if not written:
                writer.writerow([*row, *setting])
                print(*row, sep=' | ')
            writer.writerow([*row.values(), *setting.values()])
            print(*row.values(), sep=' | ', flush=True)
            written.append(row)
    return written
