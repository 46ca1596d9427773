"""GeoSemba and HAMSA for OpenMMLab. Importing this package registers their backbones and does not load torch."""

import importlib
from pathlib import Path
from typing import Any

__version__ = '0.3.1'


def config(name: str) -> str:
    """The path of a shipped config such as 'geosemba/x.py', for a user's `_base_`."""
    package = Path(__file__).resolve().parent
    # A wheel holds the configs inside the package; a checkout holds them beside it.
    root = package / 'configs' if (package / 'configs').is_dir() else package.parent / 'configs'
    if not (root / name).is_file():
        shipped = sorted(path.relative_to(root).as_posix() for path in root.glob('[!_]*/**/*.py'))
        raise FileNotFoundError(f'mm_ssm ships no config {name!r}; it has {", ".join(shipped)}')
    return str(root / name)


def _register_backbone(registry: Any, name: str) -> None:
    def build(**arguments: Any) -> Any:
        return getattr(importlib.import_module('mm_ssm.backbones'), name)(**arguments)

    build.__name__ = build.__qualname__ = name
    registry.register_module(name, module=build)


def __getattr__(name: str) -> Any:
    if name in ('ops', 'layers', 'backbones'):
        return importlib.import_module(f'mm_ssm.{name}')
    raise AttributeError(f'module {__name__!r} has no attribute {name!r}')


try:
    from mmengine.registry import MODELS
except (
    Exception
):  # `mm-ssm doctor` must start without it. Whatever builds a model imports it again, and gets the error.
    pass
else:
    for _name in ('GeoSemba', 'HAMSA', 'PlainHAMSA'):
        _register_backbone(MODELS, _name)
