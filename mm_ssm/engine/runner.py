"""mmengine's Runner, with checkpoints that are safe to load and never lost, on GPUs and on CPUs."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any
from uuid import uuid4

from mmengine.config import Config
from mmengine.device import get_device
from mmengine.dist import is_distributed, is_main_process
from mmengine.hooks import CheckpointHook, EMAHook, Hook
from mmengine.model import is_model_wrapper, revert_sync_batchnorm
from mmengine.optim import AmpOptimWrapper
from mmengine.registry import MODEL_WRAPPERS, RUNNERS
from mmengine.runner import IterBasedTrainLoop, Runner
from mmengine.visualization import Visualizer
from torch import nn

from .amp import CpuAmpOptimWrapper, end_autocast
from .atomic import write_atomically
from .claims import check_unused, lock_folder
from .config import FormattedOnce
from .contents import PlainCheckpointHook
from .distributed import SameBuffersHook, check_launcher, on_main_rank, start_cpu_group
from .errors import CheckpointError
from .folders import latest_checkpoint
from .guards import FiniteHook
from .loops import PendingValidationHook, SkippingIterLoop
from .memory import keep_freed_memory
from .reading import ReadingRunner
from .saving import AtomicCheckpointHook, output_folder

STOCK_AVERAGES = ('ExponentialMovingAverage', 'MomentumAnnealingEMA', 'ExpMomentumEMA', 'StochasticWeightAverage')


def _names(settings: Any, stock: type) -> bool:
    return isinstance(settings, dict) and settings.get('type') in (stock, stock.__name__, f'mmengine.{stock.__name__}')


@RUNNERS.register_module()
class SafeRunner(ReadingRunner):
    """`mm-ssm train` and `test` always use it; `runner_type='SafeRunner'` gives it to the hosts' own scripts.

    Configs keep the stock names of hooks, loops and wrappers, and this builds its own in their place.
    """

    _load_from: Any

    @classmethod
    def from_cfg(cls, cfg: Any) -> Any:
        return super().from_cfg(FormattedOnce.copy_of(cfg) if isinstance(cfg, Config) else cfg)

    def setup_env(self, env_cfg: dict) -> None:
        if self.distributed and not is_distributed():
            check_launcher(self.launcher)
            if get_device() == 'cpu':
                start_cpu_group(self.launcher, env_cfg.get('dist_cfg', {}))
        if get_device() == 'cpu':
            keep_freed_memory()
        super().setup_env(env_cfg)

    def build_visualizer(self, visualizer: Any = None) -> Visualizer:
        # mmengine would give back the process's earlier one of that name, which writes to the earlier run's folder.
        if isinstance(visualizer, dict) and Visualizer.check_instance_created(visualizer.get('name', '')):
            visualizer = {**visualizer, 'name': f'{visualizer["name"]}-{uuid4()}'}
        return super().build_visualizer(visualizer)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        if get_device() != 'cpu' or is_model_wrapper(model):
            return super().wrap_model(model_wrapper_cfg, model)
        for part in model.modules():
            if any(kind.__name__ == 'BaseDetector' for kind in type(part).__mro__):
                last = getattr(part, 'neck', None) or getattr(part, 'backbone', nn.Identity())
                last.register_forward_hook(end_autocast)
        if not self.distributed:
            return super().wrap_model(model_wrapper_cfg, model)
        unused = self.cfg.get('find_unused_parameters', False)
        settings = model_wrapper_cfg or dict(broadcast_buffers=False, find_unused_parameters=unused)
        module = revert_sync_batchnorm(model)  # SyncBN needs a GPU
        return MODEL_WRAPPERS.build(settings, default_args=dict(type='MMDistributedDataParallel', module=module))

    @staticmethod
    def build_dataloader(dataloader: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(dataloader, dict) and not dataloader.get('num_workers'):
            dataloader = {**dataloader, 'persistent_workers': False}  # torch refuses to keep workers where none start
        return Runner.build_dataloader(dataloader, *args, **kwargs)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if get_device() == 'cpu' and _names(optim_wrapper, AmpOptimWrapper):
            optim_wrapper = {**optim_wrapper, 'type': CpuAmpOptimWrapper}
        return super().build_optim_wrapper(optim_wrapper)

    def build_train_loop(self, loop: Any) -> Any:
        by_iter = _names(loop, IterBasedTrainLoop) or (isinstance(loop, dict) and loop.get('by_epoch') is False)
        if by_iter and isinstance(self._train_dataloader, dict) and not {'type', 'by_epoch'} <= loop.keys():
            loop = {**{key: value for key, value in loop.items() if key != 'by_epoch'}, 'type': SkippingIterLoop}
        return super().build_train_loop(loop)

    def register_hook(self, hook: Any, priority: Any = None) -> None:
        super().register_hook(
            {**hook, 'type': AtomicCheckpointHook} if _names(hook, CheckpointHook) else hook, priority
        )

    def register_hooks(self, default_hooks: dict | None = None, custom_hooks: list | None = None) -> None:
        super().register_hooks(default_hooks, custom_hooks)
        own: list[Hook] = [FiniteHook(), PendingValidationHook(), PlainCheckpointHook()]
        for hook in [*own, SameBuffersHook()] if self.distributed else own:
            self.register_hook(hook)
        for hook in self.hooks:
            if isinstance(hook, EMAHook) and hook.ema_cfg['type'] in STOCK_AVERAGES:
                # Otherwise the averaged weights would run on the centres and statistics of the latest ones.
                hook.ema_cfg.setdefault('update_buffers', True)

    def dump_config(self) -> None:
        """Wait for `train`: a test, or a run that is refused, must not replace the record of an earlier run."""

    def train(self) -> nn.Module:
        with ExitStack() as stack:
            self._load_from, self._resume = on_main_rank(lambda: self._claim_folder(stack))
            return super().train()

    def _claim_folder(self, stack: ExitStack) -> tuple[str | None, bool]:
        """Make sure that no other run is harmed, and return what to load and whether that is to resume."""
        lock_folder(self.work_dir, stack)
        source = self._load_from
        if self._resume and source is None and (latest := latest_checkpoint(self.work_dir)):
            source = str(latest)
        if self._purpose != 'resume':  # a script may have called `resume` itself
            check_unused(self.work_dir, output_folder(self), source if self._resume else None)
        target = Path(self.work_dir, Path(self.cfg.filename or f'{self.timestamp}.py').name)
        if not (self.cfg.filename and target.resolve() == Path(self.cfg.filename).resolve()):
            with write_atomically(target) as file:
                file.write(self.cfg.dump().encode())
        return source, self._resume and source is not None

    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        if '://' in str(out_dir):  # an object store shows a file only when it is whole
            return super().save_checkpoint(out_dir, filename, *args, **kwargs)
        if is_main_process():
            try:
                with write_atomically(Path(out_dir, filename)) as file:
                    partial = Path(file.name)
                    Runner.save_checkpoint(self, str(partial.parent), partial.name, *args, **kwargs)
            except OSError as error:
                raise CheckpointError(
                    f'{Path(out_dir, filename)}: cannot be written ({error.strerror}). '
                    'Earlier checkpoints are intact: mend that, then add --resume.'
                ) from error
