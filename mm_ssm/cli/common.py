"""The flags that `train` and `test` share."""

import argparse
import dataclasses
import os
from typing import Any

from mmengine.config import Config, DictAction


def add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', help='config file, for mmseg, mmdet, mmpretrain or mmengine alone')
    parser.add_argument('--work-dir', help='folder for logs and checkpoints (default: work_dirs/<config name>)')
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        metavar='KEY=VALUE',
        help='override settings of the config; data_root=FOLDER moves all its datasets',
    )
    parser.add_argument('--amp', action='store_true', help='mixed precision: float16 on a GPU, bfloat16 on a CPU')
    parser.add_argument('--no-pin-memory', action='store_true', help='do not pin batches in memory')
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none', help='job launcher')
    parser.add_argument('--local-rank', '--local_rank', type=int, default=0, help='set by torch.distributed.launch')


def read_run(args: argparse.Namespace, options_class: Any) -> tuple[Config, Any]:
    """The config, and the flags as `options_class`, whose fields are named after them."""
    from mm_ssm.engine import load_config

    os.environ.setdefault('LOCAL_RANK', str(args.local_rank))
    options = options_class(**{field.name: getattr(args, field.name) for field in dataclasses.fields(options_class)})
    return load_config(args.config, args.cfg_options, args.work_dir), options
