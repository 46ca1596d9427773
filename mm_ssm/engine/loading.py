"""From a run's folder, a checkpoint or a zoo name to a model that is ready to predict."""

import copy
import importlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dataset import Compose
from mmengine.model import revert_sync_batchnorm
from mmengine.registry import MODELS, DefaultScope, init_default_scope
from mmengine.runner.checkpoint import _load_checkpoint_to_model
from torch import nn
from torch.nn.modules.module import register_module_parameter_registration_hook

from .allowed import refusals
from .checkpoints import read_checkpoint
from .checks import summarise_misfit
from .config import load_config
from .description import describe, warn_of_changed_archs
from .errors import CheckpointError, ConfigError
from .folders import find_checkpoint
from .hosts import HOSTS, choose_host
from .migrations import with_saved_archs
from .unpickling import safe_loading

FIELDS = dict(scope=str, model=dict, test_pipeline=list, inference=dict)


@dataclass(frozen=True)
class LoadedModel:
    model: Any  # the host's model, in eval mode
    description: dict[str, Any]
    dataset_meta: dict[str, Any]
    meta: dict[str, Any]
    path: str

    def pipeline(self, skip: Collection[str] = ()) -> Compose:
        """The test pipeline, without the steps whose types are in `skip`."""
        steps = [step for step in self.description['test_pipeline'] if step['type'].rpartition('.')[2] not in skip]
        with DefaultScope.overwrite_default_scope(self.description['scope']):
            return Compose(copy.deepcopy(steps))

    def reading(self, parse: Callable[..., Any] = dict) -> Any:
        """How scans were read, as `parse(**settings)`. Without a record, it is as pictures, in the config's window."""
        window = ((self.model.cfg.get('test_dataloader') or {}).get('dataset') or {}).get('window')
        try:
            return parse(**self.dataset_meta.get('reading', {'window': window} if window else {}))
        except TypeError as error:
            raise CheckpointError(f'{self.path}: its record of how scans are read is not valid ({error}).') from error


def load_model(
    source: str | Path, device: str | torch.device = 'cpu', config: str | Path | Config | None = None
) -> LoadedModel:
    """Build the model that a checkpoint describes, from allowed types only, and fill in every weight.

    A `config` is the user's own code: it takes the description's place, and may name any type.
    """
    path = find_checkpoint(source)
    checkpoint = read_checkpoint(path)
    weights = checkpoint['state_dict']
    if config is None:
        description = read_description(path, checkpoint['meta'])
        model = _build_described(path, description, weights)
    else:
        model = _build_configured(config if isinstance(config, Config) else load_config(config), path)
        description = describe(model.cfg, model)
        warn_of_changed_archs(path, checkpoint['meta'], model)
    try:
        # mmengine's loader, since the hosts' modules and ours rename or add keys as they load.
        _load_checkpoint_to_model(model, checkpoint, strict=True)
    except RuntimeError as error:
        raise CheckpointError(f'{path}: its weights do not fit the model: {summarise_misfit(error)}') from error
    dataset_meta = checkpoint['meta'].get('dataset_meta')
    model.dataset_meta = dataset_meta if isinstance(dataset_meta, dict) else {}  # for the hosts' inference functions
    model = revert_sync_batchnorm(model).to(device).eval()
    return LoadedModel(model, description, model.dataset_meta, checkpoint['meta'], path)


def read_description(path: str, meta: Mapping[str, Any]) -> dict[str, Any]:
    description = meta.get('description')
    if not (isinstance(description, dict) and 'version' in description):
        raise CheckpointError(
            f'{path}: does not describe its model. Give its config with --config CONFIG; '
            'mm-ssm publish takes that too, and writes a copy that needs none.'
        )
    wrong = [name for name, kind in FIELDS.items() if not isinstance(description.get(name), kind)]
    if wrong or not all(isinstance(step, dict) and 'type' in step for step in description['test_pipeline']):
        raise CheckpointError(f'{path}: its description has no valid {wrong[0] if wrong else "test_pipeline"}.')
    return description


def _build_described(path: str, description: dict[str, Any], weights: Mapping[str, Any]) -> Any:
    _import_host(path, description['scope'])
    if refused := next(refusals([description['model'], description['test_pipeline']]), None):
        raise CheckpointError(
            f'{path}: its description has {refused}, and mm_ssm builds only known parts from a checkpoint. '
            'If the model is yours, give its config: --config CONFIG.'
        )
    cfg = Config(copy.deepcopy({name: description[name] for name in ('model', 'test_pipeline')}))
    cfg.default_scope, cfg.test_dataloader = description['scope'], dict(dataset=dict(pipeline=cfg.test_pipeline))
    # Layers may replace a parameter as they set it up, so the bound is loose.
    room = 4 * sum(value.numel() for value in weights.values() if torch.is_tensor(value))

    def count(module: nn.Module, name: str, parameter: nn.Parameter) -> None:
        nonlocal room
        if (room := room - parameter.numel()) < 0:
            raise ValueError('it is a far larger model than the file has weights for')

    try:
        with register_module_parameter_registration_hook(count):
            return _build(cfg, cfg.default_scope)
    except Exception as error:  # the hosts report a wrong setting with any kind of error
        raise CheckpointError(f'{path}: its description cannot be built: {type(error).__name__}: {error}') from error


def _build_configured(cfg: Config, path: str) -> Any:
    scope, cfg = choose_host(cfg).scope, copy.deepcopy(cfg)
    try:
        cfg.model = with_saved_archs(cfg.model, path)
        return _build(cfg, scope)
    except Exception as error:
        raise ConfigError(f'{cfg.filename}: {type(error).__name__}: {error}') from error


def _import_host(path: str, scope: str) -> None:
    if scope not in HOSTS:
        raise CheckpointError(f'{path}: is for {scope!r}; mm_ssm builds models for {", ".join(HOSTS)}.')
    try:
        for package in HOSTS[scope].parts or (scope,):
            importlib.import_module(package)
    except ImportError as error:
        raise CheckpointError(f'{path}: needs {scope}, which does not import ({error}). Run mm-ssm doctor.') from error


def _build(cfg: Config, scope: str) -> Any:
    settings = copy.deepcopy(cfg.model)
    if cfg.get('data_preprocessor') is not None:
        settings.setdefault('data_preprocessor', cfg.data_preprocessor)
    init_default_scope(scope)
    with safe_loading():
        model = MODELS.build(settings)
    model.cfg = cfg
    return model
