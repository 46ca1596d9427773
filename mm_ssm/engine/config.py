"""Reading a config file and applying `--cfg-options`."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mmengine.config import Config
from mmengine.utils import import_modules_from_strings

from .errors import ConfigError

DATA_SECTIONS = ('train_dataloader', 'val_dataloader', 'test_dataloader', 'val_evaluator', 'test_evaluator')


class FormattedOnce(Config):
    """mmengine formats a run's config with yapf five times at the start, and again for every checkpoint."""

    @classmethod
    def copy_of(cls, cfg: Config) -> Config:
        other = copy.deepcopy(cfg)
        object.__setattr__(other, '__class__', cls)
        return other

    @property
    def pretty_text(self) -> str:
        settings = repr(self._cfg_dict)
        if vars(self).get('_formatted', [None])[0] != settings:
            object.__setattr__(self, '_formatted', (settings, super().pretty_text))
        return self._formatted[1]


def load_config(path: str | Path, options: Mapping[str, Any] | None = None, work_dir: str | None = None) -> Config:
    """Read a config. Overriding its top-level `data_root` also moves every data path that was built from it.

    A setting that it lists under `linked` may be changed in any one place, and the others follow.
    """
    if not Path(path).is_file():
        raise ConfigError(f'{path}: no such config file.')
    if Path(path).suffix not in ('.py', '.json', '.yml', '.yaml'):
        raise ConfigError(f'{path}: is not a config file (.py, .json or .yaml). The config is the first argument.')
    options = dict(options or {})
    try:
        cfg = Config.fromfile(path, import_custom_modules=False)
        if 'data_root' in options:
            _move_data(cfg, str(options['data_root']))
        _follow_links(cfg)
        cfg.merge_from_dict(options)
        _follow_links(cfg)
    except ConfigError:
        raise
    except Exception as error:  # a config is Python, so anything can go wrong in it
        raise ConfigError(f'{path}: {type(error).__name__}: {error}') from error
    if 'model' not in cfg:
        raise ConfigError(f'{path}: defines no model.')
    try:
        import_modules_from_strings(**cfg.get('custom_imports', {'imports': []}))
    except Exception as error:
        # mmengine's own message hides which package is missing.
        raise ConfigError(f'{path}: custom_imports failed: {error.__context__ or error}') from error
    cfg.work_dir = work_dir or cfg.get('work_dir') or str(Path('work_dirs', Path(path).stem))
    return cfg


def _follow_links(cfg: Config) -> None:
    """`linked` maps settings that the top level, the model and the datasets share to the value they last agreed on."""
    datasets = ((cfg.get(name) or {}).get('dataset') for name in DATA_SECTIONS if name.endswith('dataloader'))
    parts = [cfg, cfg.get('model'), *datasets] if 'linked' in cfg else []
    for name, agreed in cfg.get('linked', {}).items():
        holders = [part for part in parts if part is not None and name in part]
        changes = [holder[name] for holder in holders if holder[name] != agreed]
        if other := [change for change in changes if change != changes[0]]:
            raise ConfigError(f'{cfg.filename}: sets {name} to both {changes[0]} and {other[0]}. Set it in one place.')
        for holder in [*holders, cfg.linked] if changes else ():
            holder[name] = changes[0]


def _move_data(cfg: Config, new_root: str) -> None:
    old_root = cfg.get('data_root')
    if not isinstance(old_root, str):
        raise ConfigError(f'{cfg.filename}: has no top-level data_root to override. Set it on each dataset.')
    sections, old_root = {name: cfg[name] for name in DATA_SECTIONS if name in cfg}, old_root.rstrip('/')
    if _moved(sections, old_root, f'{old_root}/elsewhere') == sections:
        raise ConfigError(f'{cfg.filename}: no dataset lies under its data_root, {old_root}. Set it on each dataset.')
    cfg.update(_moved(sections, old_root, new_root.rstrip('/') or '/'))


def _moved(node: Any, old: str, new: str, key: str = '') -> Any:
    if isinstance(node, Mapping):
        # data_prefix, and the ann_file of a dataset, are relative to the data_root beside them.
        relative = ('data_prefix', 'ann_file') if node.get('data_root') else ()
        return {name: item if name in relative else _moved(item, old, new, name) for name, item in node.items()}
    if isinstance(node, list | tuple):
        return type(node)(_moved(item, old, new) for item in node)
    if key in ('data_root', 'ann_file') and isinstance(node, str) and f'{node}/'.startswith(f'{old}/'):
        return new + node[len(old) :]
    return node
