"""Check each case against its peers, time them in turns, and write a CSV row for each pair as it goes."""

import argparse
import gc
import math
import re
import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from .cases import TARGETS, Case, cases, toy_cases
from .measure import Step, Work, captured, measure_rates, peak_bytes, sample_seconds
from .recording import DTYPES, write_rows

# Relative RMS. The peers round their scores before the cut, which moves it for some tokens, most of all in bfloat16.
AGREEMENT = {torch.float32: 1e-2, torch.bfloat16: 1e-1}
# A peer that has been timed for this many seconds is not called again. Rival networks, which are close, always are.
PATIENCE = 2.0


def check(steps: dict[str, Step], tolerance: float, unlike: tuple[str, ...] = ()) -> None:
    """Run every step once, which also warms it up, and refuse to time one that computes something else."""
    ours = steps['ours']()
    for name in list(steps)[1:]:
        for index, (mine, theirs) in enumerate(zip(ours, steps[name](), strict=True)):
            error = ((mine.float() - theirs.float()).norm() / theirs.float().norm()).item()
            if not error < (math.inf if name in unlike else tolerance):
                raise AssertionError(f'result {index} differs from that of {name} by {error:.1e}')


def run_case(case: Case, device: str, dtype: torch.dtype, rates: Work, seconds: float) -> Iterator[dict[str, object]]:
    gc.collect()  # the last case's models
    torch.manual_seed(0)
    steps, work, weight_bytes, capturable, targets, unlike = case.build(device, dtype, *case.arguments)
    memory = {}

    def weighed(name: str) -> list[torch.Tensor]:
        results = []
        memory[name] = (peak_bytes(lambda: results.extend(steps[name]()), device) + weight_bytes) / 1e6
        return results

    # One call checks, weighs and warms up a peer. Our first call may compile, and the loop's many small tensors would
    # keep the memory profiler busy for minutes.
    first_calls = {name: step if name in ('ours', 'loop') else partial(weighed, name) for name, step in steps.items()}
    check(first_calls, AGREEMENT[dtype], unlike)
    weighed('ours')
    for mode in ('eager', 'graph') if device == 'cuda' and capturable else ('eager',):
        timed = {name: captured(step) for name, step in steps.items()} if mode == 'graph' else steps
        samples = sample_seconds(timed, device, seconds, math.inf if unlike else PATIENCE)
        times = {name: statistics.median(values) for name, values in samples.items()}
        for peer in list(steps)[1:]:
            speedup, target = times[peer] / times['ours'], (TARGETS[device] if targets is None else targets).get(peer)
            yield {
                'work': case.work,
                'shape': case.shape,
                'mode': mode,
                'peer': peer,
                'ours_ms': f'{times["ours"] * 1000:.4g}',
                'peer_ms': f'{times[peer] * 1000:.4g}',
                'calls': f'{len(samples["ours"])} / {len(samples[peer])}',
                'speedup': f'{speedup:.2f}',
                'target': f'{target} {"met" if speedup >= target else "MISSED"}' if target else '',
                'ours_mb': f'{memory["ours"]:.1f}',
                'peer_mb': f'{memory[peer]:.1f}' if peer in memory else '',
                'over_floor': f'{times["ours"] / work.floor_seconds(rates):.1f}' if work else '',
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--device', choices=['cpu', 'cuda'], default='cpu', help='float32 on cpu, bfloat16 on cuda')
    parser.add_argument(
        '--only',
        default='',
        help="a regular expression for '<work> <shape>', such as '^scan'; the other rows of --out stay",
    )
    parser.add_argument('--toy', action='store_true', help='rehearse at sizes whose times mean nothing')
    parser.add_argument('--seconds', type=float, default=0.3, help='the least time that a case is timed for')
    parser.add_argument('--out', type=Path, default=Path('work_dirs/benchmark.csv'))
    arguments = parser.parse_args()
    device = arguments.device
    dtype = DTYPES[device]
    table = toy_cases() if arguments.toy else cases(device)
    chosen = [case for case in table if re.search(arguments.only, f'{case.work} {case.shape}')]
    if not chosen:
        parser.error(f'no case matches {arguments.only!r}')

    rates = measure_rates(device, dtype)
    print(*(f'{rate / 1e9:.1f} G {unit}/s' for unit, rate in rates._asdict().items()), sep='; ')
    rows = (row for case in chosen for row in run_case(case, device, dtype, rates, arguments.seconds))
    write_rows(arguments.out, rows, device, ('work', 'shape', 'mode', 'peer') if arguments.only else ())


if __name__ == '__main__':
    main()
