"""Running configs on any host, with checkpoints that are only data. Importing this registers its parts."""

from .checkpoints import read_checkpoint, safe_loading
from .config import load_config
from .errors import CheckpointError, ConfigError, RunError
from .graphed import GraphedModel
from .launch import run_test, run_train
from .optim import MergedGroupsConstructor
from .options import TestOptions, TrainOptions
from .runner import SafeRunner

__all__ = [
    'CheckpointError',
    'ConfigError',
    'MergedGroupsConstructor',
    'GraphedModel',
    'RunError',
    'SafeRunner',
    'TestOptions',
    'TrainOptions',
    'load_config',
    'read_checkpoint',
    'run_test',
    'run_train',
    'safe_loading',
]
