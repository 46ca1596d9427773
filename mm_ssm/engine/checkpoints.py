"""A checkpoint is data: it is written as tensors and plain values, and nothing in it is ever run."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.runner import CheckpointLoader

from mm_ssm import __version__

from .errors import CheckpointError
from .folders import PUBLISHED
from .stand_ins import Array, Discarded
from .unpickling import LoadError, safe_loading

FORMAT_VERSION = 1  # of meta['description']
LOADABLE = (type(None), bool, int, float, complex, str, bytes, torch.dtype, torch.device)


def read_checkpoint(filename: str | os.PathLike[str]) -> dict[str, Any]:
    """Load a file or URL onto the CPU. The result has a `state_dict` and a `meta`, and holds no config text."""
    filename = os.fspath(filename)
    try:
        with safe_loading():
            loaded = CheckpointLoader._get_checkpoint_loader(filename)(filename, 'cpu', **_cache_for(filename))
    except FileNotFoundError as error:
        raise CheckpointError(f'{filename}: no such checkpoint.') from error
    except Exception as error:  # a download fails in many ways too
        raise CheckpointError(f'{filename}: {explain_load_failure(error)}') from error

    checkpoint = loaded if isinstance(loaded, Mapping) and 'state_dict' in loaded else {'state_dict': loaded}
    weights, meta = checkpoint['state_dict'], checkpoint.get('meta', {})
    if not (isinstance(weights, Mapping) and isinstance(meta, Mapping) and any(map(torch.is_tensor, weights.values()))):
        raise CheckpointError(f"{filename}: holds no weights, neither at the top nor under 'state_dict'.")
    if not all(isinstance(name, str) for name in weights):
        raise CheckpointError(f'{filename}: holds tensors, but not under the names of weights.')
    _check_version(filename, meta.get('description'))
    try:
        checkpoint = plain_checkpoint({**checkpoint, 'meta': meta})
    except (RecursionError, TypeError) as error:
        raise CheckpointError(f'{filename}: is not laid out as a checkpoint.') from error
    # Runner.resume executes meta['config'], and the inferencers either 'cfg'.
    hub = checkpoint.get('message_hub')
    for holder in (checkpoint['meta'], hub['runtime_info'] if isinstance(hub, dict) else {}):
        holder.pop('config', None)
        holder.pop('cfg', None)
    return checkpoint


def _cache_for(filename: str) -> dict[str, str]:
    """torch knows a download by its file name alone, and would give one run's epoch_12.pth for another's."""
    if not filename.startswith(('http://', 'https://')) or PUBLISHED.search(Path(filename).stem):
        return {}
    return dict(model_dir=str(Path(torch.hub.get_dir(), 'mm_ssm', hashlib.sha256(filename.encode()).hexdigest()[:16])))


def _check_version(filename: str, description: Any) -> None:
    version = description.get('version', 0) if isinstance(description, Mapping) else 0
    if isinstance(version, int | float) and version > FORMAT_VERSION:
        raise CheckpointError(
            f'{filename}: has format {version}, from a newer mm_ssm. This one ({__version__}) reads up to format '
            f'{FORMAT_VERSION}: upgrade it.'
        )


def explain_load_failure(error: Exception) -> str:
    """Say why a load failed, without torch's advice to switch safe loading off."""
    if not isinstance(error, LoadError):
        return f'cannot be read ({type(error).__name__}: {error}).'
    if found := re.search(r'GLOBAL (\S+)', str(error)):
        return f'refused, because loading it would run {found[1]}. A checkpoint may hold only tensors and plain data.'
    # torch reports some truncated files as EINVAL.
    if isinstance(cause := error.__cause__, OSError) and cause.errno != 22:
        return f'cannot be read ({error}).'
    return 'is truncated, or is not a PyTorch checkpoint of tensors and plain data.'


def plain_checkpoint(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Reduce all but the weights to builtin types. The log history is left out: the log files have it."""
    rest = {key: value for key, value in checkpoint.items() if key != 'state_dict'}
    if isinstance(hub := rest.get('message_hub'), Mapping):
        info = {**hub.get('runtime_info', {})}
        rest['message_hub'] = {'log_scalars': {}, 'runtime_info': info, 'resumed_keys': dict.fromkeys(info, True)}
    return {**plain(rest), 'state_dict': checkpoint['state_dict']}


def plain(value: Any) -> Any:
    """A copy that safe loading accepts. An object of any other kind becomes text, or the file could not be resumed."""
    if type(value) in LOADABLE or torch.is_tensor(value):
        return value
    if isinstance(value, Mapping):
        # A scheduler's state holds some of its methods; it still has them when the rest is loaded.
        kept = ((key, item) for key, item in value.items() if not (callable(item) or isinstance(item, Discarded)))
        return {plain(key): plain(item) for key, item in kept}
    if isinstance(value, list | tuple | range | set | frozenset | deque):
        return (tuple if isinstance(value, tuple) else list)(map(plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    return value.items if isinstance(value, Array) else str(value)
