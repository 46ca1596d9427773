"""Write a small checkpoint to give away: the weights, the classes and a description of the model."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('model', help="checkpoint file, or a run's folder for its best checkpoint")
    parser.add_argument('out', nargs='?', help='folder or file name, which gets a hash (default: the current folder)')
    parser.add_argument('--config', help='the config of a checkpoint that does not describe its model')


def run(args: argparse.Namespace) -> None:
    from mm_ssm.engine import publish

    print(publish(args.model, args.out, args.config))
