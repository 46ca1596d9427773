"""`torch.load` for tensors and plain data alone, on every version of torch."""

import codecs
import io
import pickle
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import torch
from mmengine.utils import digit_version
from torch import serialization
from torch._weights_only_unpickler import _get_allowed_globals

from .stand_ins import STAND_INS, Array, Discarded, DType


class LoadError(Exception):
    """Its cause is what torch raised. The forks would answer an UnpicklingError with an unsafe second try."""


@contextmanager
def safe_loading() -> Iterator[None]:
    """Put `load_data` in the place of `torch.load` within the block, for the hosts' loaders of files and URLs."""
    before, torch.load = torch.load, load_data
    try:
        yield
    finally:
        torch.load = before


def load_data(f: Any, map_location: Any = None, *ignored: Any, **also_ignored: Any) -> Any:
    """Load a path or an open file, whatever the caller, the environment or the process's allow-list would permit."""
    load = _load_by_torch if digit_version(torch.__version__) >= digit_version('2.6.0') else _load_by_hand
    try:
        return load(f, map_location)
    except FileNotFoundError:
        raise
    except Exception as error:  # a damaged file fails in many ways
        raise LoadError(str(error)) from error


def _load_by_torch(file: Any, map_location: Any) -> Any:
    # The forks allow the real getattr, and so do many users.
    others = serialization.get_safe_globals()
    serialization.clear_safe_globals()
    try:
        with serialization.safe_globals([(stand_in, name) for name, stand_in in STAND_INS.items()]):
            return serialization.load(file, map_location, weights_only=True)
    finally:
        serialization.add_safe_globals(others)


def _load_by_hand(file: Any, map_location: Any) -> Any:
    """Before 2.6, `weights_only` takes no stand-ins, and still runs TorchScript archives and the old TAR format."""
    module = SimpleNamespace(Unpickler=_Unpickler, load=lambda data, **settings: _Unpickler(data, **settings).load())
    with serialization._open_file_like(file, 'rb') as opened:
        if not serialization._is_zipfile(opened):
            # torch tries the TAR format only on a real file.
            return serialization._legacy_load(io.BytesIO(opened.read()), map_location, module, encoding='utf-8')
        with serialization._open_zipfile_reader(opened) as archive:
            return serialization._load(archive, map_location, module, encoding='utf-8')


class _Unpickler(pickle._Unpickler):
    stack: list[Any]
    known = {
        **_get_allowed_globals(),
        **{str(value): value for value in vars(torch).values() if type(value) is torch.dtype},
        **{f'{kind.__module__}.{kind.__name__}': kind for kind in (set, complex, Counter, torch.device, codecs.encode)},
        **STAND_INS,
    }

    def find_class(self, module: str, name: str) -> Any:
        path = f'{"builtins" if module == "__builtin__" else module}.{name}'
        if path not in self.known:
            raise pickle.UnpicklingError(f'GLOBAL {path} is not allowed')
        return self.known[path]

    def load_build(self) -> None:
        """Pickle would also set attributes of the known classes and functions themselves."""
        if type(self.stack[-2]) not in (OrderedDict, Array, Discarded, DType):
            raise pickle.UnpicklingError(f'cannot set the state of a {type(self.stack[-2]).__name__}')
        pickle._Unpickler.dispatch[pickle.BUILD[0]](self)  # type: ignore[arg-type]

    dispatch = {**pickle._Unpickler.dispatch, pickle.BUILD[0]: load_build}  # type: ignore[dict-item]
