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


def write_rows(path: Path, rows: Iterable[dict], device: str, refresh: tuple[str, ...] = ()) -> list[dict]:
    """`refresh` names the columns that tell rows apart. The file's other rows then stay, in their places."""
    setting, written, table = describe(device), [], {}
    if refresh and path.exists():
        with path.open(newline='') as file:
            table = {tuple(row[name] for name in refresh): row for row in csv.DictReader(file)}
    path.parent.mkdir(parents=True, exist_ok=True)
    for row in rows:
        if not written:
            print(*row, sep=' | ')
        print(*row.values(), sep=' | ', flush=True)
        table[tuple(row[name] for name in refresh) or len(written)] = row | setting
        written.append(row)
        with path.open('w', newline='') as file:
            columns = dict.fromkeys(name for each in (row, *table.values()) for name in each)
            writer = csv.DictWriter(file, list(columns), lineterminator='\n')
            writer.writeheader()
            writer.writerows(table.values())
    return written
