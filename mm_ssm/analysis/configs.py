"""Counting the model of a config, without its data or weights."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

from mmengine.config import Config
from mmengine.registry import MODELS, DefaultScope

from ..engine import ConfigError, load_config
from ..engine.hosts import choose_host
from .counter import Cost, count_model

DETECTION_SHAPE = (800, 1280)  # the size that papers quote; a detector's own input differs from image to image


def count_config(config: str | Path | Config, shape: int | Sequence[int] | None = None) -> Cost:
    """Count one image of `shape`, a side or (height, width). By default that is the size the config works at."""
    cfg = config if isinstance(config, Config) else load_config(config)
    scope = choose_host(cfg).scope
    if 'lookback' in cfg.model:
        raise ConfigError(f'{cfg.filename}: is for a forecaster, and only models of images are counted.')
    if shape is None and (shape := _own_shape(cfg, scope)) is None:
        raise ConfigError(f'{cfg.filename}: fixes no image size. Give one with --shape.')
    sides = [shape] if isinstance(shape, int) else list(shape)
    if len(sides) not in (1, 2) or min(sides) < 1:
        raise ConfigError(f'--shape takes one positive side, or a height and a width; got {shape}.')
    try:
        with DefaultScope.overwrite_default_scope(scope):
            model = MODELS.build(cfg.model)
    except Exception as error:  # the hosts report a wrong config with any kind of error
        raise ConfigError(f'{cfg.filename}: {type(error).__name__}: {error}') from error
    step = (cfg.model.get('data_preprocessor') or {}).get('pad_size_divisor', 1)
    height, width = (side + -side % step for side in (sides[0], sides[-1]))
    channels = cfg.model.get('backbone', cfg.model).get('in_channels', 3)
    try:
        return count_model(model, (1, channels, height, width))
    except Exception as error:
        cause = textwrap.shorten(f'{type(error).__name__}: {error}', 200)
        raise ConfigError(
            f'{cfg.filename}: cannot follow a {channels} x {height} x {width} image through the model ({cause}). '
            "Either its parts do not fit each other or that size, or its path depends on a tensor's values."
        ) from error


def _own_shape(cfg: Config, scope: str) -> int | Sequence[int] | None:
    """The sliding window, else the size that the test pipeline fixes, else the training size."""
    if window := (cfg.model.get('test_cfg') or {}).get('crop_size'):
        return window
    dataset = (cfg.get('test_dataloader') or cfg.get('val_dataloader') or {}).get('dataset', {})
    while 'dataset' in dataset:
        dataset = dataset['dataset']
    for step in reversed(dataset.get('pipeline', ())):
        resized = step['type'] == 'Resize' and not step.get('keep_ratio') and step.get('scale')
        if size := step.get('crop_size') or resized:
            return size if isinstance(size, int) else size[::-1]  # these transforms take (width, height)
    if scope == 'mmdet':
        return DETECTION_SHAPE
    padded_to = (cfg.model.get('data_preprocessor') or {}).get('size')
    return padded_to or cfg.model.get('backbone', cfg.model).get('img_size')
