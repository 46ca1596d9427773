"""The flags of the hosts' train and test scripts, as changes to a config."""

from dataclasses import dataclass
from pathlib import Path

from mmengine.config import Config

from .errors import ConfigError
from .folders import find_checkpoint, latest_checkpoint
from .hosts import Host

FLIPS = [dict(type='RandomFlip', prob=1.0), dict(type='RandomFlip', prob=0.0)]


@dataclass(frozen=True)
class TrainOptions:
    resume: str | None = None  # a checkpoint, or 'auto' for the work folder's latest
    amp: bool = False
    auto_scale_lr: bool = False
    no_validate: bool = False
    no_pin_memory: bool = False
    no_persistent_workers: bool = False
    launcher: str = 'none'

    def apply(self, cfg: Config, host: Host) -> None:
        _prepare(cfg, host, 'train', self.launcher, self.no_pin_memory)
        for loader in _loaders(cfg):
            if self.no_persistent_workers:
                loader.persistent_workers = False
            elif host.loader_defaults and loader.get('num_workers'):
                loader.setdefault('persistent_workers', True)
        if self.no_validate:
            cfg.val_cfg = cfg.val_dataloader = cfg.val_evaluator = None
        if self.amp:
            cfg.optim_wrapper.update(type='AmpOptimWrapper', loss_scale=cfg.optim_wrapper.get('loss_scale', 'dynamic'))
        if self.auto_scale_lr:
            if 'base_batch_size' not in (cfg.get('auto_scale_lr') or {}):
                raise ConfigError(f'{cfg.filename}: --auto-scale-lr needs auto_scale_lr=dict(base_batch_size=...).')
            cfg.auto_scale_lr.enable = True
        # With nothing to resume yet, the run starts as usual, so one command line serves a job that may be restarted.
        # A run's folder stands for its latest checkpoint here, not for its best.
        folder = cfg.work_dir if self.resume == 'auto' else self.resume
        if checkpoint := latest_checkpoint(folder) if folder and Path(folder).is_dir() else None:
            cfg.resume, cfg.load_from = True, str(checkpoint)
        elif self.resume not in (None, 'auto'):
            cfg.resume, cfg.load_from = True, self.resume


@dataclass(frozen=True)
class TestOptions:
    __test__ = False  # not one for pytest

    checkpoint: str  # a file, a URL, a zoo name, or a run's folder for its best checkpoint
    out: str | None = None
    out_item: str = 'pred'
    show: bool = False
    show_dir: str | None = None
    wait_time: float = 2.0
    interval: int = 1
    tta: bool = False
    amp: bool = False
    no_pin_memory: bool = False
    launcher: str = 'none'

    def apply(self, cfg: Config, host: Host) -> None:
        _prepare(cfg, host, 'test', self.launcher, self.no_pin_memory)
        cfg.resume, cfg.load_from = False, find_checkpoint(self.checkpoint)
        if self.amp:
            cfg.test_cfg.fp16 = True
        if self.show or self.show_dir:
            self._draw(cfg, host)
        if self.tta:
            _augment(cfg, host)
        if self.out and self.out_item == 'pred':
            metrics = cfg.test_evaluator if isinstance(cfg.test_evaluator, list | tuple) else [cfg.test_evaluator]
            if host.dump_metric:
                cfg.test_evaluator = [*metrics, dict(type=host.dump_metric, out_file_path=self.out)]
            else:
                metrics[0].output_dir = self.out

    def _draw(self, cfg: Config, host: Host) -> None:
        if not host.drawing_hook:
            raise ConfigError(f'{cfg.filename}: --show and --show-dir need a config for mmseg, mmdet or mmpretrain.')
        hooks = cfg.setdefault('default_hooks', {})
        own = hooks.get('visualization') or {}
        hook = {**own, **host.drawing_hook, 'show': self.show, 'wait_time': self.wait_time, 'interval': self.interval}
        hook['type'] = own.get('type', hook['type'])
        if self.show_dir and host.show_dir_argument:
            hook[host.show_dir_argument] = str(Path(self.show_dir).absolute())
        elif self.show_dir:
            cfg.visualizer.save_dir = self.show_dir
        cfg.default_hooks.visualization = hook


def _prepare(cfg: Config, host: Host, stage: str, launcher: str, no_pin_memory: bool) -> None:
    if cfg.get(f'{stage}_dataloader') is None:
        raise ConfigError(f'{cfg.filename}: defines no {stage}_dataloader.')
    cfg.launcher = launcher
    for loader in _loaders(cfg):
        for key, value in host.loader_defaults.items():
            loader.setdefault(key, value)
        if no_pin_memory:
            loader.pin_memory = False


def _loaders(cfg: Config) -> list[Config]:
    return [loader for stage in ('train', 'val', 'test') if (loader := cfg.get(f'{stage}_dataloader'))]


def _augment(cfg: Config, host: Host) -> None:
    """Use the config's own test-time augmentation, or else average with the horizontal flip."""
    tta_model = cfg.get('tta_model') or host.tta_model
    if tta_model is None:
        raise ConfigError(f'{cfg.filename}: --tta needs a tta_model.')
    dataset = cfg.test_dataloader.dataset
    while 'dataset' in dataset:
        dataset = dataset.dataset
    if cfg.get('tta_pipeline') and not (dataset.get('type') == 'MedicalSegDataset' and _only_flips(cfg.tta_pipeline)):
        dataset.pipeline = cfg.tta_pipeline
    else:
        # The truth is loaded after the flip, since predictions are flipped back.
        truth = [step for step in dataset.pipeline if host.scope == 'mmseg' and step['type'] == 'LoadAnnotations']
        *steps, pack = [step for step in dataset.pipeline if step not in truth]
        branches = [FLIPS, *([step] for step in truth), [{**pack, **host.tta_packing}]]
        dataset.pipeline = [*steps, dict(type='TestTimeAug', transforms=branches)]
    cfg.model = {**tta_model, 'module': cfg.model}


def _only_flips(pipeline: list[dict]) -> bool:
    """Whether this is the medical configs' own, which goes stale in a child config that changes the test size."""
    return pipeline[-1].get('transforms') == [FLIPS, [dict(type='LoadAnnotations')], [dict(type='PackSegInputs')]]
