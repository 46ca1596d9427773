"""Train the model of a config."""

import argparse

from .common import add_run_arguments, read_run


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run_arguments(parser)
    parser.add_argument(
        '--resume',
        nargs='?',
        const='auto',
        metavar='CHECKPOINT',
        help='continue from this checkpoint, or from the latest in the work folder',
    )
    parser.add_argument('--auto-scale-lr', action='store_true', help='scale the learning rate with the total batch')
    parser.add_argument('--no-validate', action='store_true', help='do not validate during training')
    parser.add_argument('--no-persistent-workers', action='store_true', help='restart loader workers every epoch')


def run(args: argparse.Namespace) -> None:
    from mm_ssm.engine import TrainOptions, run_train

    run_train(*read_run(args, TrainOptions))
