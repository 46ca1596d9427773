"""A checkpoint to give away: the weights, the classes and the description, and nothing of the machine or the run."""

import hashlib
import io
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config

from mm_ssm import __version__

from .atomic import write_atomically
from .checkpoints import read_checkpoint
from .description import without_paths
from .errors import CheckpointError
from .folders import PUBLISHED, find_checkpoint
from .loading import load_model, read_description

KEPT = ('dataset_meta', 'trained_on', 'teacher')


def publish(source: str | Path, out: str | Path | None = None, config: str | Path | Config | None = None) -> Path:
    """Write `<out>-<first 8 digits of its SHA-256>.pth`. `out` may be a folder; `config` describes the model anew."""
    path = find_checkpoint(source)
    checkpoint = read_checkpoint(path)
    # A view would bring along the whole storage that it is part of.
    weights = {name.removeprefix('module.'): _own_copy(value) for name, value in checkpoint['state_dict'].items()}
    if spoilt := [name for name, value in weights.items() if torch.is_tensor(value) and value.isnan().any()]:
        raise CheckpointError(f'{path}: {spoilt[0]} holds NaN, so the model is of no use.')
    if config is None:
        description = read_description(path, checkpoint['meta'])
    else:
        description = load_model(path, config=config).description
    meta = without_paths({name: checkpoint['meta'][name] for name in KEPT if name in checkpoint['meta']})
    meta.update(description=description, mm_ssm_version=__version__)

    content = io.BytesIO()
    torch.save(dict(meta=meta, state_dict=weights), content)
    target = Path(out or '.')
    if target.is_dir() or str(out).endswith('/'):
        target /= PUBLISHED.sub('', Path(source).resolve().name.removesuffix('.pth'))
    digest = hashlib.sha256(content.getbuffer()).hexdigest()
    target = target.with_name(f'{target.name.removesuffix(".pth")}-{digest[:8]}.pth')
    try:
        with write_atomically(target) as file:
            file.write(content.getbuffer())
    except OSError as error:
        raise CheckpointError(f'{target}: cannot be written ({error.strerror}).') from error
    return target


def _own_copy(value: Any) -> Any:
    return value.detach().clone() if torch.is_tensor(value) else value
