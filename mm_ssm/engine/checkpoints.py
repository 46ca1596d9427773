"""A checkpoint is data: it is written as tensors and plain values, and nothing in it is ever run."""

import os
import pickle
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from mmengine.hooks import Hook
from mmengine.runner import CheckpointLoader, Runner
from mmengine.utils import digit_version

from .errors import CheckpointError
from .stand_ins import STAND_INS, Array, Discarded

FORCE_SAFE = 'TORCH_FORCE_WEIGHTS_ONLY_LOAD'
FORCE_UNSAFE = 'TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD'


@contextmanager
def safe_loading() -> Iterator[None]:
    """Make every `torch.load` in the block weights-only, the hosts' own calls too, and let stock checkpoints pass."""
    with ExitStack() as stack:
        if digit_version(torch.__version__) >= digit_version('2.6.0'):  # older versions have no allow-list by name
            stack.enter_context(torch.serialization.safe_globals(STAND_INS))
        before = {name: os.environ.pop(name) for name in (FORCE_SAFE, FORCE_UNSAFE) if name in os.environ}
        os.environ[FORCE_SAFE] = '1'
        try:
            yield
        finally:
            del os.environ[FORCE_SAFE]
            os.environ.update(before)


def read_checkpoint(filename: str) -> dict[str, Any]:
    """Load a file or URL onto the CPU. The result has a `state_dict` and a `meta`, and holds no config text."""
    try:
        with safe_loading():
            loaded = CheckpointLoader.load_checkpoint(filename, map_location='cpu')
    except FileNotFoundError as error:
        raise CheckpointError(f'{filename}: no such checkpoint.') from error
    except Exception as error:  # a damaged file fails in many ways
        raise CheckpointError(f'{filename}: {explain_load_failure(error)}') from error

    checkpoint = loaded if isinstance(loaded, Mapping) and 'state_dict' in loaded else {'state_dict': loaded}
    weights, meta = checkpoint['state_dict'], checkpoint.get('meta', {})
    if not (isinstance(weights, Mapping) and isinstance(meta, Mapping) and any(map(torch.is_tensor, weights.values()))):
        raise CheckpointError(f"{filename}: holds no weights, neither at the top nor under 'state_dict'.")
    # Runner.resume executes meta['config'], and the inferencers meta['cfg'].
    meta = {key: value for key, value in meta.items() if key not in ('config', 'cfg')}
    return plain_checkpoint({**checkpoint, 'meta': meta})


def explain_load_failure(error: Exception) -> str:
    """Say why a load failed, without torch's advice to switch safe loading off."""
    if isinstance(error, pickle.UnpicklingError) and (found := re.search(r'GLOBAL (\S+)', str(error))):
        return f'refused, because loading it would run {found[1]}. A checkpoint may hold only tensors and plain data.'
    if isinstance(error, OSError) and error.errno != 22:  # torch reports some truncated files as EINVAL
        return f'cannot be read ({error}).'
    return 'is truncated, or is not a PyTorch checkpoint of tensors and plain data.'


def plain_checkpoint(checkpoint: Mapping[str, Any]) -> dict[str, Any]:
    """Reduce all but the weights to builtin types. The log history is left out: the log files have it."""
    rest = {key: value for key, value in checkpoint.items() if key != 'state_dict'}
    if isinstance(hub := rest.get('message_hub'), Mapping):
        info = hub.get('runtime_info', {})
        rest['message_hub'] = {'log_scalars': {}, 'runtime_info': info, 'resumed_keys': dict.fromkeys(info, True)}
    return {**_plain(rest), 'state_dict': checkpoint['state_dict']}


def _plain(value: Any) -> Any:
    if isinstance(value, Counter):  # MultiStepLR's milestones
        return value
    if isinstance(value, Mapping):
        # A scheduler's state holds some of its methods; it still has them when the rest is loaded.
        return {key: _plain(item) for key, item in value.items() if not (callable(item) or isinstance(item, Discarded))}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_plain, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.items if isinstance(value, Array) else value


class PlainCheckpointHook(Hook):
    """Saves plain checkpoints, which the hosts' own tools can load under torch's safe loading."""

    priority = 'LOWEST'  # after the hooks that add to the checkpoint

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(plain_checkpoint(checkpoint))
