"""Time, memory and the machine's ceilings."""

import math
import statistics
import time
import tracemalloc
from collections.abc import Callable
from itertools import accumulate
from typing import Any, NamedTuple

import torch

Step = Callable[[], Any]


def sample_seconds(
    steps: dict[str, Step], device: str, budget: float, patience: float = math.inf
) -> dict[str, list[float]]:
    """Time warmed-up steps in turns, for at least three rounds and `budget` seconds.

    A step other than the first drops out once it has been timed for `patience` seconds, and for `budget`.
    """
    times: dict[str, list[float]] = {name: [] for name in steps}
    clock = _gpu_seconds if device == 'cuda' else _cpu_seconds
    deadline = time.perf_counter() + budget
    while len(next(iter(times.values()))) < 3 or time.perf_counter() < deadline:
        for index, (name, step) in enumerate(steps.items()):
            if index == 0 or sum(times[name]) < max(patience, budget):
                times[name].append(clock(step))
    return times


def median_seconds(steps: dict[str, Step], device: str, budget: float) -> dict[str, float]:
    return {name: statistics.median(values) for name, values in sample_seconds(steps, device, budget).items()}


def _cpu_seconds(step: Step) -> float:
    start = time.perf_counter()
    step()
    return time.perf_counter() - start


def _gpu_seconds(step: Step) -> float:
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.zeros(2**26, device='cuda')  # pushes the last round's inputs out of the L2 cache
    start.record()
    step()
    end.record()
    end.synchronize()
    return start.elapsed_time(end) / 1000


def captured(step: Step) -> Step:
    """The same step as a CUDA graph, which takes the host out of the timing."""
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        result = step()

    def replay() -> Any:
        graph.replay()
        return result

    return replay


def peak_bytes(step: Step, device: str) -> int:
    """The most memory that `step()` holds at once, from torch, NumPy and Numba."""
    if device == 'cuda':
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        step()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True, use_kineto=True) as profile:
        tracemalloc.start()
        step()
        outside_torch = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    events = [event for event in profile.kineto_results.events() if event.name() == '[memory]']
    events.sort(key=lambda event: event.start_ns() if hasattr(event, 'start_ns') else event.start_us())  # torch 2.1
    return outside_torch + max(accumulate(event.nbytes() for event in events))


class Work(NamedTuple):
    """What a job cannot do without; or what a machine does in a second."""

    bytes: float
    macs: float
    exps: float

    def floor_seconds(self, rates: 'Work') -> float:
        return max(amount / rate for amount, rate in zip(self, rates, strict=True))


def measure_rates(device: str, dtype: torch.dtype) -> Work:
    """A large copy, a large matrix product, and exp2 with no memory traffic."""
    side = 8192 if device == 'cuda' else 1024
    matrix, source = torch.randn(side, side, device=device, dtype=dtype), torch.rand(2**26, device=device)
    target = torch.empty_like(source)
    steps = {'bytes': lambda: target.copy_(source), 'macs': lambda: matrix @ matrix}
    if device == 'cuda':
        chain = torch.cuda.jiterator._create_jit_fn(
            'template <typename T> T chain(T x) {'
            ' for (int i = 0; i < 64; i++) asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(-x)); return x; }'
        )
        exps, steps['exps'] = 64 * source.numel(), lambda: chain(source)
    else:
        from .cpu_exp import EXPS, run_exps

        exps, steps['exps'] = EXPS * torch.get_num_threads(), run_exps
    for step in steps.values():
        step()
    seconds = median_seconds(steps, device, 0.3)
    return Work(2 * source.nbytes / seconds['bytes'], side**3 / seconds['macs'], exps / seconds['exps'])
