"""Several processes, on GPUs or on CPUs. mmengine's launchers and its DDP wrapper assume CUDA."""

import atexit
import datetime
import os
import subprocess
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast

import torch.distributed
from mmengine.dist import broadcast, broadcast_object_list, is_distributed, is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from .errors import ConfigError, RunError

Result = TypeVar('Result')

RANK_VARIABLES = {
    'pytorch': ('RANK', 'WORLD_SIZE'),
    'slurm': ('SLURM_PROCID', 'SLURM_NTASKS'),
    'mpi': ('OMPI_COMM_WORLD_RANK', 'OMPI_COMM_WORLD_SIZE'),
}


def check_launcher(launcher: str) -> None:
    if missing := [name for name in RANK_VARIABLES.get(launcher, ()) if name not in os.environ]:
        raise ConfigError(
            f'--launcher {launcher} needs {missing[0]}, which that launcher sets. '
            'Start the run with tools/dist_train.sh or tools/slurm_train.sh, or their _test twins.'
        )


def start_cpu_group(launcher: str, dist_cfg: Mapping[str, Any]) -> None:
    """Join the other processes through gloo, whichever back end the config names for GPUs."""
    rank, size = (int(os.environ[name]) for name in RANK_VARIABLES[launcher])
    if launcher == 'slurm' and 'MASTER_ADDR' not in os.environ:
        nodes = subprocess.check_output(['scontrol', 'show', 'hostname', os.environ['SLURM_NODELIST']], text=True)
        os.environ['MASTER_ADDR'] = nodes.split()[0]
    os.environ['MASTER_PORT'] = str(dist_cfg.get('port') or os.environ.get('MASTER_PORT', 29500))
    timeout = datetime.timedelta(seconds=dist_cfg.get('timeout') or 1800)
    torch.distributed.init_process_group('gloo', rank=rank, world_size=size, timeout=timeout)
    atexit.register(_leave_group)


def _leave_group() -> None:
    if is_distributed():  # gloo's threads can abort a process that ends while they run
        torch.distributed.destroy_process_group()


def together(action: Callable[[], Result]) -> Result:
    """Run `action` on every rank, and give all the first one's result or `RunError`, so that they stop together."""
    if not is_distributed():
        return action()
    outcome: list[Any]
    try:
        outcome = [action()]
    except RunError as error:
        if not is_main_process():
            raise
        outcome = [error]
    broadcast_object_list(outcome)
    if isinstance(outcome[0], RunError):
        raise outcome[0]
    return outcome[0]


def on_main_rank(action: Callable[[], Result]) -> Result:
    return cast(Result, together(lambda: action() if is_main_process() else None))


class SameBuffersHook(Hook):
    """Gives all ranks the first one's BatchNorm statistics, so that they score the model that is saved."""

    priority = 'LOW'  # after EMAHook has swapped its averages in

    def before_val_epoch(self, runner: Runner) -> None:
        parameters = set(runner.model.parameters())
        for value in runner.model.state_dict(keep_vars=True).values():
            if torch.is_tensor(value) and value not in parameters:
                broadcast(value)

    after_train = before_val_epoch
