"""Check each case against its peers, time them in turns, and write a CSV row for each pair as it goes."""

import argparse
import csv
import gc
import platform
import re
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import torch

from .cases import TARGETS, Case, cases, toy_cases
from .measure import Step, Work, captured, measure_rates, median_seconds, peak_bytes

# Relative RMS. The peers round their scores before the cut, which moves it for some tokens, most of all in bfloat16.
AGREEMENT = {torch.float32: 1e-2, torch.bfloat16: 1e-1}


def check(steps: dict[str, Step], tolerance: float) -> None:
    """Run every step once, which also warms it up, and refuse to time one that computes something else."""
    ours = steps['ours']()
    for name in list(steps)[1:]:
        for index, (mine, theirs) in enumerate(zip(ours, steps[name](), strict=True)):
            error = ((mine.float() - theirs.float()).norm() / theirs.float().norm()).item()
            if not error < tolerance:
                raise AssertionError(f'result {index} differs from that of {name} by {error:.1e}')


def run_case(case: Case, device: str, dtype: torch.dtype, rates: Work, seconds: float) -> Iterator[dict[str, object]]:
    torch.manual_seed(0)
    steps, work, weight_bytes, capturable = case.build(device, dtype, *case.arguments)
    check(steps, AGREEMENT[dtype])
    # The loop's many small tensors would keep the memory profiler busy for minutes.
    memory = {name: (peak_bytes(step, device) + weight_bytes) / 1e6 for name, step in steps.items() if name != 'loop'}
    for mode in ('eager', 'graph') if device == 'cuda' and capturable else ('eager',):
        timed = {name: captured(step) for name, step in steps.items()} if mode == 'graph' else steps
        times = median_seconds(timed, device, seconds)
        for peer in list(steps)[1:]:
            speedup, target = times[peer] / times['ours'], TARGETS[device].get(peer)
            yield {
                'work': case.work,
                'shape': case.shape,
                'mode': mode,
                'peer': peer,
                'ours_ms': f'{times["ours"] * 1000:.4g}',
                'peer_ms': f'{times[peer] * 1000:.4g}',
                'speedup': f'{speedup:.2f}',
                'target': f'{target} {"met" if speedup >= target else "MISSED"}' if target else '',
                'ours_mb': f'{memory["ours"]:.1f}',
                'peer_mb': f'{memory[peer]:.1f}' if peer in memory else '',
                'over_floor': f'{times["ours"] / work.floor_seconds(rates):.1f}' if work else '',
            }


def describe(device: str, dtype: torch.dtype) -> dict[str, str]:
    if device == 'cuda':
        name = torch.cuda.get_device_name()
    else:
        info = Path('/proc/cpuinfo')
        found = re.search(r'model name\s*: (.*)', info.read_text()) if info.exists() else None
        name = f'{found[1] if found else platform.processor()}, {torch.get_num_threads()} threads'
    compiler = 'triton' if device == 'cuda' else 'numba'
    versions = f'torch {torch.__version__}, {compiler} {version(compiler)}'
    return {'device': name, 'dtype': str(dtype).removeprefix('torch.'), 'versions': versions}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--device', choices=['cpu', 'cuda'], default='cpu', help='float32 on cpu, bfloat16 on cuda')
    parser.add_argument('--only', default='', help="a regular expression for '<work> <shape>', such as '^scan'")
    parser.add_argument('--toy', action='store_true', help='rehearse at sizes whose times mean nothing')
    parser.add_argument('--seconds', type=float, default=0.3, help='the least time that a case is timed for')
    parser.add_argument('--out', type=Path, default=Path('work_dirs/benchmark.csv'))
    arguments = parser.parse_args()
    device = arguments.device
    dtype = torch.bfloat16 if device == 'cuda' else torch.float32
    table = toy_cases() if arguments.toy else cases(device)
    chosen = [case for case in table if re.search(arguments.only, f'{case.work} {case.shape}')]
    if not chosen:
        parser.error(f'no case matches {arguments.only!r}')

    rates, setting = measure_rates(device, dtype), describe(device, dtype)
    print(*setting.values(), *(f'{rate / 1e9:.1f} G {unit}/s' for unit, rate in rates._asdict().items()), sep='; ')
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    with arguments.out.open('w', newline='', buffering=1) as file:
        writer = csv.writer(file, lineterminator='\n')
        for case in chosen:
            for row in run_case(case, device, dtype, rates, arguments.seconds):
                if file.tell() == 0:
                    writer.writerow([*row, *setting])
                    print(*row, sep=' | ')
                writer.writerow([*row.values(), *setting.values()])
                print(*row.values(), sep=' | ', flush=True)
            gc.collect()


if __name__ == '__main__':
    main()
