"""Running configs on any host, with checkpoints that are only data. Importing this registers its parts."""

from .atomic import write_atomically
from .checkpoints import read_checkpoint
from .config import load_config
from .devices import usable_device
from .errors import CheckpointError, ConfigError, RunError
from .folders import find_checkpoint
from .graphed import GraphedModel
from .launch import run_test, run_train
from .loading import LoadedModel, load_model
from .muon import MuonAdamW
from .optim import LayerDecayConstructor, MergedGroupsConstructor
from .options import TestOptions, TrainOptions
from .publishing import publish
from .runner import SafeRunner
from .unpickling import load_data, safe_loading

__all__ = [
    'CheckpointError',
    'ConfigError',
    'GraphedModel',
    'LayerDecayConstructor',
    'LoadedModel',
    'MergedGroupsConstructor',
    'MuonAdamW',
    'RunError',
    'SafeRunner',
    'TestOptions',
    'TrainOptions',
    'find_checkpoint',
    'load_config',
    'load_data',
    'load_model',
    'publish',
    'read_checkpoint',
    'run_test',
    'run_train',
    'safe_loading',
    'usable_device',
    'write_atomically',
]
