"""Trying things in another process, since a binary that was built for another torch may crash the one that loads it."""

import importlib
import importlib.util
import json
import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from .parts import HOSTS, PARTS


@dataclass(frozen=True)
class Result:
    state: str  # 'ok', 'absent', 'broken', or 'untried' where something that it needs is not ok
    text: str = ''
    value: Any = None  # what the step found, or the name of the module that it lacks


def probe(steps: Sequence[str]) -> Iterator[tuple[str, Result]]:
    """Run each step: a part's module, 'devices', 'mmcv on cuda', 'plan', or a back end's check from that plan."""
    done: dict[str, Result] = {}
    while left := [step for step in steps if step not in done]:
        failed = [step for step, result in done.items() if result.state != 'ok']
        code = f'import sys; sys.path[:] = {sys.path!r}; from {__name__} import serve; serve({left!r}, {failed!r})'
        with subprocess.Popen([sys.executable, '-c', code], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
            for step, line in zip(left, child.stdout or (), strict=False):
                done[step] = Result(**json.loads(line))
                yield step, done[step]
        if fatal := next((step for step in left if step not in done), None):
            done[fatal] = Result('broken', f'it crashed Python, with exit code {child.returncode}')
            yield fatal, done[fatal]


def serve(steps: list[str], failed: list[str]) -> None:
    answers = os.fdopen(os.dup(1), 'w')
    os.dup2(2, 1)  # what a package prints must not get among the answers
    for step in steps:
        try:
            result = _try_part(step, failed) if step in PARTS else _try_other(step)
        except Exception as error:  # a broken package raises anything
            lacks = error.name if isinstance(error, ModuleNotFoundError) else None
            result = Result('broken', ' '.join(f'{type(error).__name__}: {error}'.split()), lacks)
        if result.state != 'ok':
            failed.append(step)
        print(json.dumps(asdict(result)), file=answers, flush=True)


def _try_part(name: str, failed: list[str]) -> Result:
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:  # a removed package may leave an empty folder
        return Result('absent')
    if waits := [need for need in PARTS[name].needs if need in failed]:
        return Result('untried', f'it needs {waits[0]}')
    module = importlib.import_module(name)
    if name == 'torch':
        module.zeros(1).numpy()
    elif name == 'mmengine':
        importlib.import_module('mmengine.runner')
    elif name == 'mmcv':
        _run_mmcv_op('cpu')
    elif name == 'mamba_ssm':
        importlib.import_module('mm_ssm.ops.selective_scan.mamba_ssm_backend')
    elif name in HOSTS:
        importlib.import_module(f'{name}.apis')
        importlib.import_module(f'{name}.models')
    return Result('ok', value=str(getattr(module, '__version__', '')))


def _try_other(step: str) -> Result:
    from . import backends

    if step == 'devices':
        return Result('ok', value=backends.devices())
    if step == 'plan':
        return Result('ok', value=backends.plan())
    if step == 'mmcv on cuda':
        _run_mmcv_op('cuda')
        return Result('ok')
    return Result(*backends.check(*step.split()))


def _run_mmcv_op(device: str) -> None:
    import torch

    nms = importlib.import_module('mmcv.ops').nms
    nms(torch.tensor([[0.0, 0.0, 1.0, 1.0]], device=device), torch.ones(1, device=device), 0.5)
