"""Score a checkpoint on the test set of a config."""

import argparse

from .common import add_run_arguments, read_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument('checkpoint', help="checkpoint file, zoo name, or a run's folder for its best checkpoint")
    parser.add_argument('--out', help='save predictions: a folder for mmseg, a .pkl file for the other hosts')
    parser.add_argument('--out-item', choices=['pred', 'metrics'], default='pred', help='what --out saves')
    parser.add_argument('--show', action='store_true', help='show predictions in a window')
    parser.add_argument('--show-dir', help='folder for pictures of the predictions')
    parser.add_argument('--wait-time', type=float, default=2.0, help='seconds that --show gives each picture')
    parser.add_argument('--interval', type=int, default=1, help='draw every n-th case')
    parser.add_argument('--tta', action='store_true', help='test-time augmentation')


def run(args: argparse.Namespace) -> None:
    from mm_ssm.engine import TestOptions, run_test

    run_test(*read_run(args, TestOptions))
