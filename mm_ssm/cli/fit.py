"""Check a folder of images and masks, plan, train and score a model on it."""

import argparse
import statistics
import sys
import time
import warnings

from .check import add_data_arguments, data_options, print_summary

INTERRUPTED = 130


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', metavar='DATA', help='the dataset, as downloaded')
    parser.add_argument('--minutes', type=float, default=10, help='time for the whole command (default: 10)')
    parser.add_argument('--out', '--work-dir', metavar='RUN', help='a new folder (default: work_dirs/<name of DATA>)')
    parser.add_argument(
        '--from', dest='start_from', metavar='MODEL', help="start from a zoo name, a run's folder or a checkpoint"
    )
    parser.add_argument('--resume', action='store_true', help="go on with RUN, or with DATA's last fit")
    parser.add_argument('--plan-only', action='store_true', help='write the config and the split, and stop')
    parser.add_argument('--folds', type=int, metavar='N', help='cross-validate; the folds share the minutes')
    parser.add_argument('--fold', type=int, metavar='K', help='train only this one of the folds, counted from 0')
    parser.add_argument('--seed', type=int, default=0, help='of the split and the training')
    group = parser.add_argument_group('the plan', 'All of these are chosen unless given.')
    group.add_argument('--arch', choices=('tiny', 'small', 'base'), help="GeoSemba's size")
    group.add_argument('--size', type=int, metavar='PX', help="the side of a square with the input's area")
    group.add_argument('--steps', type=int, help='stop after this many, if the minutes allow more')
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()  # the imports are part of the minutes
    from mm_ssm.segmentation import fit

    warnings.filterwarnings('ignore', module='mmseg|mmengine')  # notices about their own internals
    names = ('resume', 'plan_only', 'folds', 'fold', 'seed', 'arch', 'size', 'steps', 'start_from')
    options = {name: getattr(args, name) for name in names} | data_options(args)
    try:
        results = fit(args.data, args.minutes, args.out, started=started, on_checked=print_summary, **options)
    except KeyboardInterrupt:
        print('\nInterrupted. To go on, give the same command with --resume.', file=sys.stderr)
        return INTERRUPTED
    print()
    for result in results:
        if result.scores:
            print(f'Test Dice {result.scores["dice"]:.1f}. Model: {result.run}  Report: {result.run / "report.html"}')
        else:
            print(f'Planned {result.run}. To train, give the same command with --resume in the place of --plan-only.')
    if len(dice := [result.scores['dice'] for result in results if result.scores]) > 1:
        print(f'Over {len(dice)} folds: mean {statistics.mean(dice):.1f}, deviation {statistics.stdev(dice):.1f}.')
    return 0
