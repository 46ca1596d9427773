"""Score predicted masks against the truth, and write a report."""

import argparse
import json
import sys
from pathlib import Path

from .check import add_data_arguments, data_options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('pred', metavar='PRED', help='a predicted mask, or a folder of them')
    parser.add_argument(
        'truth', metavar='TRUTH', help="a mask, a folder of masks, a dataset, or a run's folder for its test split"
    )
    # The command line keeps each verb's function under `run`.
    parser.add_argument('--run', dest='run_dir', metavar='RUN', help="take the split from this run's folder")
    parser.add_argument(
        '--split', choices=('train', 'val', 'test', 'all'), help='the cases to score (default: all, or test with a run)'
    )
    parser.add_argument('--tolerance', type=float, help='of surface Dice, in mm or else in pixels (default: 2)')
    parser.add_argument('--out', metavar='DIR', help='write report.html and the per-case scores.csv here')
    parser.add_argument('--json', action='store_true', help='print one JSON object')
    add_data_arguments(parser)


def run(args: argparse.Namespace) -> None:
    from mm_ssm.medical.report import check_report_folder, write_report
    from mm_ssm.medical.scoring import TOLERANCE, is_run, score_predictions

    if args.out:
        check_report_folder(args.out)
    tolerance = TOLERANCE if args.tolerance is None else args.tolerance
    scores = score_predictions(args.pred, args.truth, args.run_dir, args.split, tolerance, **data_options(args))
    print(json.dumps(scores.summary()) if args.json else str(scores).encode(errors='backslashreplace').decode())
    if args.out:
        pred, truth = (Path(path).resolve().name for path in (args.pred, args.truth))
        run_dir = args.run_dir or (args.truth if is_run(args.truth) else None)
        page = write_report(args.out, scores, f'{pred} against {truth}', run_dir)
        print(f'Report: {page}', file=sys.stderr if args.json else sys.stdout)
    elif not args.json:
        print('For a report with pictures and the scores of each case, add --out DIR.')
