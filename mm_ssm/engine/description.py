"""The plain data from which a checkpoint's model is built again, without its config. See docs/checkpoints.md."""

import dataclasses
import inspect
import logging
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from mmengine.config import Config
from mmengine.logging import print_log
from mmengine.registry import MODELS
from torch import nn

from .checkpoints import FORMAT_VERSION, plain
from .hosts import HOSTS, choose_host

# These say where weights or files come from, or how this machine trains. None changes a prediction.
LEFT_OUT = frozenset(
    ('init_cfg', 'pretrained', 'backend_args', 'file_client_args', 'class_weight', 'batch_augments', 'sampler')
    + ('teacher', 'with_cp', 'scan_backend')
)
LOSSES = frozenset(('loss', 'loss_decode'))  # mmdet's have other names, and stay: they set the shape of a head
NAMES_A_FILE = re.compile(r'[/\\]|\w\.[A-Za-z_]\w*$')  # or a URL, or something to import
LOCAL_PATH = re.compile(r'(~|\.{1,2}|[A-Za-z]:)?[/\\].')


def describe(cfg: Config, model: nn.Module) -> dict[str, Any]:
    """Describe `model`, which was built from `cfg`. Types that cannot be built again are named all the same."""
    scope = choose_host(cfg).scope
    settings = dict(cfg.model.items())
    if cfg.get('data_preprocessor') is not None:
        settings.setdefault('data_preprocessor', cfg.data_preprocessor)
    # Without its loss, a model that was trained with a user's own can still be built.
    left_out = LEFT_OUT if any('loss' in name for name in model.state_dict()) else LEFT_OUT | LOSSES
    description = _reduce(settings, scope, left_out)
    for node, arch in _archs(description, model):
        node['arch'] = arch
    return dict(
        version=FORMAT_VERSION,
        scope=scope,
        model=description,
        test_pipeline=_reduce(_test_pipeline(cfg), scope, LEFT_OUT),
        inference=without_paths(plain(cfg.get('inference') or {})),
    )


def warn_of_changed_archs(filename: str, meta: Mapping[str, Any], model: nn.Module) -> None:
    """Log the fields of `arch` in which `model` differs from the one described. Some change no weight's shape."""
    description = meta.get('description')
    for node, arch in _archs(description.get('model') if isinstance(description, dict) else None, model):
        for name, saved in node['arch'].items() if isinstance(node.get('arch'), dict) else ():
            if arch.get(name, saved) != saved:
                change = f'{node.get("type")} was trained with {name}={saved!r}, not {arch[name]!r}'
                print_log(f'{filename}: {change}.', 'current', logging.WARNING)


def without_paths(node: Any) -> Any:
    if isinstance(node, dict):
        return {key: without_paths(value) for key, value in node.items() if not _holds(value, LOCAL_PATH.match)}
    return type(node)(map(without_paths, node)) if isinstance(node, list | tuple) else node


def _holds(value: Any, matches: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(_holds(item, matches) for item in value)
    return isinstance(value, os.PathLike) or (isinstance(value, str) and bool(matches(value)))


def _reduce(node: Any, scope: str, left_out: frozenset[str]) -> Any:
    if isinstance(node, Mapping):
        return {
            key: None if key == 'train_cfg' else _reduce(value, scope, left_out)  # mmdet's R-CNNs require the key
            for key, value in node.items()
            if key not in left_out and (key == 'type' or not _holds(value, NAMES_A_FILE.search))
        }
    if isinstance(node, list | tuple):
        return (list if isinstance(node, list) else tuple)(_reduce(item, scope, left_out) for item in node)
    return _type_name(node, scope) if callable(node) else plain(node)


def _type_name(kind: Any, scope: str) -> str:
    """mmengine's pure-Python configs hold classes in the place of names."""
    name, module = getattr(kind, '__name__', type(kind).__name__), getattr(kind, '__module__', '')
    package = module.partition('.')[0]
    if package in (scope, 'mm_ssm', 'mmcv'):
        return name
    # mmcv registers torch's layers, as 'BN' and so on. Its 'SyncBN' is a subclass of torch's.
    entries = {**MODELS.module_dict, 'SyncBN': nn.SyncBatchNorm}
    registered = (alias for alias, entry in entries.items() if entry is kind)
    return next(registered, f'{package if package in HOSTS else module}.{name}')


def _archs(node: Any, module: Any) -> Iterator[tuple[dict[str, Any], dict[str, Any]]]:
    """Each part of a model's config that takes an `arch`, with the expanded `arch` of the module built from it."""
    if isinstance(node, list | tuple) and isinstance(module, nn.ModuleList | nn.Sequential):
        for item, child in zip(node, module, strict=False):
            yield from _archs(item, child)
    elif isinstance(node, dict) and isinstance(module, nn.Module):
        for key, value in list(node.items()):
            yield from _archs(value, getattr(module, str(key), None))
        arch: Any = getattr(module, 'arch', None) or getattr(getattr(module, 'decoder', None), 'arch', None)
        if hasattr(arch, '__dataclass_fields__') and 'arch' in inspect.signature(type(module)).parameters:
            fields = plain(dataclasses.asdict(arch))
            yield node, {name: tuple(value) if isinstance(value, list) else value for name, value in fields.items()}


def _test_pipeline(cfg: Config) -> list[Any]:
    for stage in ('test', 'val'):
        dataset = (cfg.get(f'{stage}_dataloader') or {}).get('dataset')
        while isinstance(dataset, Mapping) and 'pipeline' not in dataset:
            dataset = dataset.get('dataset') or next(iter(dataset.get('datasets', ())), None)
        if isinstance(dataset, Mapping):
            return list(dataset['pipeline'])
    return list(cfg.get('test_pipeline') or [])
