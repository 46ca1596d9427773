"""mmengine's CheckpointHook in an order that loses nothing: write, point to it, and only then delete."""

from functools import partial
from pathlib import Path
from typing import Any

from mmengine.dist import is_main_process
from mmengine.fileio import LocalBackend
from mmengine.hooks import CheckpointHook
from mmengine.runner import Runner

from .atomic import PARTIAL, write_atomically
from .checkpoints import read_checkpoint
from .distributed import on_main_rank, together
from .errors import CheckpointError, ConfigError
from .folders import POINTER, saved_files
from .unpickling import safe_loading


class _LateRemoval(LocalBackend):
    """Notes the files that the stock hook would delete before it has written their successors."""

    def __init__(self) -> None:
        self.outdated: set[Path] = set()

    def remove(self, filepath: str | Path) -> None:
        self.outdated.add(Path(filepath))


class AtomicCheckpointHook(CheckpointHook):
    """`SafeRunner` builds this where a config says `CheckpointHook`, and writes each file atomically for it."""

    file_backend: Any
    last_ckpt: Any

    def before_train(self, runner: Runner) -> None:
        folder, hub = output_folder(runner), runner.message_hub
        records = on_main_rank(lambda: _settle_best(folder, hub.runtime_info)) if runner._resume else {}
        hub.update_info_dict(records)
        if is_main_process():
            for leftover in folder.glob(PARTIAL.format('*')):
                leftover.unlink()
        super().before_train(runner)
        if runner.iter:
            self.last_ckpt = hub.get_info('last_ckpt')
        if records:
            together(partial(self._save_as_it_stands, runner))

    def after_train(self, runner: Runner) -> None:
        with safe_loading():  # `published_keys` reads the files again, and a resumed run did not write them all
            super().after_train(runner)

    def _save_as_it_stands(self, runner: Runner) -> None:
        step = runner.epoch if self.by_epoch else runner.iter
        self._save_checkpoint_with_step(runner, step, dict(epoch=runner.epoch, iter=runner.iter))

    def _save_checkpoint(self, runner: Runner) -> None:
        together(partial(super()._save_checkpoint, runner))

    def after_val_epoch(self, runner: Runner, metrics: dict[str, Any]) -> None:
        if hasattr(self, 'file_backend'):  # set by `before_train`: a validation on its own has nothing to save
            together(partial(super().after_val_epoch, runner, metrics))

    def _save_checkpoint_with_step(self, runner: Runner, step: int, meta: dict[str, Any]) -> None:
        outdated = None
        if self.max_keep_ckpts > 0 and step not in self.keep_ckpt_ids:
            # The record is one too long, so that a run that dies before it deletes does so when it resumes.
            runner.message_hub.update_info('keep_ckpt_ids', steps := [*self.keep_ckpt_ids, step])
            self.keep_ckpt_ids.append(step)
            outdated = self._path(steps[0]) if len(steps) > self.max_keep_ckpts else None
        self.last_ckpt = self._path(step)
        runner.message_hub.update_info('last_ckpt', self.last_ckpt)
        runner.save_checkpoint(
            self.out_dir,
            self.filename_tmpl.format(step),
            self.file_client_args,
            save_optimizer=self.save_optimizer,
            save_param_scheduler=self.save_param_scheduler and runner.param_schedulers is not None,
            meta=dict(meta),
            by_epoch=self.by_epoch,
            backend_args=self.backend_args,
            **self.args,
        )
        if is_main_process():
            with write_atomically(Path(runner.work_dir, POINTER)) as file:
                file.write(self.last_ckpt.encode())
            if outdated and self.file_backend.isfile(outdated):
                self.file_backend.remove(outdated)

    def _save_best_checkpoint(self, runner: Runner, metrics: dict[str, Any]) -> None:
        if not self.save_best:
            return
        if missing := [key for key in self.key_indicators if key not in (*metrics, 'auto')]:
            raise ConfigError(
                f'{runner.cfg.filename}: save_best={missing[0]!r} is none of the metrics: {", ".join(metrics)}.'
            )
        if self.last_ckpt is None and self.interval > 0:  # a best checkpoint alone cannot be resumed
            runner.message_hub.pop_info('last_validated')  # not until the best one is there too
            self._save_as_it_stands(runner)
            runner.message_hub.update_info('last_validated', runner.iter)
        backend, late = self.file_backend, _LateRemoval()
        if isinstance(backend, LocalBackend):
            self.file_backend = late
        try:
            super()._save_best_checkpoint(runner, metrics)
        finally:
            self.file_backend = backend
        current = {Path(path) for key, path in runner.message_hub.runtime_info.items() if key.startswith('best_ckpt')}
        for file in late.outdated - current:
            file.unlink(missing_ok=True)

    def _path(self, step: int) -> str:
        return self.file_backend.join_path(self.out_dir, self.filename_tmpl.format(step))


def output_folder(runner: Runner) -> Path:
    """Where the run's checkpoints go, as long as its CheckpointHook has not started."""
    for hook in runner.hooks:
        if isinstance(hook, CheckpointHook) and hook.out_dir not in (None, runner.work_dir):
            return Path(hook.out_dir, Path(runner.work_dir).name)
    return Path(runner.work_dir)


def _settle_best(folder: Path, info: dict[str, Any]) -> dict[str, Any]:
    """Finish a change of the best checkpoint that a kill cut short, and return the records to put right.

    Each such file names itself and its score. A run saves a new best one only if it beats the last.
    """
    files: dict[str, list[tuple[Path, Any]]] = {}
    for file in saved_files(folder, 'best'):
        try:
            own = read_checkpoint(str(file)).get('message_hub', {}).get('runtime_info', {})
        except CheckpointError:
            continue
        for key, path in own.items():
            if key.startswith('best_ckpt') and Path(str(path)).name == file.name:
                files.setdefault(key, []).append((file, own.get(key.replace('ckpt', 'score', 1))))
    records: dict[str, Any] = {}
    for key, (*beaten, (best, score)) in files.items():
        if info.get(key) != str(best):
            records |= {key: str(best), key.replace('ckpt', 'score', 1): score}
        for file, _ in beaten:
            file.unlink()
    return records
