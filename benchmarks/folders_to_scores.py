"""Run `mm-ssm fit`, `predict` and `score` on seven datasets with no option but --minutes, and write a CSV.

    python -m benchmarks.folders_to_scores DATA --minutes 2

Started again, it keeps the finished rows and does the others anew, so that every time is that of a whole command.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DATASETS = ('busi', 'isic2016', 'dsb2018', 'kvasir', 'drive', 'covid_ct', 'hippocampus')


def timed(*arguments: object) -> tuple[str, float]:
    start = time.perf_counter()
    command = [sys.executable, '-m', 'mm_ssm.cli', *map(str, arguments)]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return printed, round(time.perf_counter() - start, 1)


def measure(data: Path, minutes: float, folder: Path) -> dict[str, object]:
    run, masks = folder / 'run', folder / 'masks'
    printed, fit_seconds = timed('fit', data, '--minutes', minutes, '--out', run)
    (folder / 'fit.txt').write_text(printed)
    _, predict_seconds = timed('predict', run, data, '--out', masks)
    printed_scores, score_seconds = timed('score', masks, run, '--json')
    scores, own = json.loads(printed_scores), json.loads((run / 'scores.json').read_text())
    if abs(scores['dice'] - own['dice']) > 0.01:
        raise SystemExit(f'{data}: fit reported Dice {own["dice"]}, but predict and score give {scores["dice"]}')
    low, high = (scores['intervals'] or {}).get('dice', (scores['dice'],) * 2)
    figures = dict(dice=scores['dice'], dice_low=low, dice_high=high, lesion_dice=scores['lesion']['dice'])
    figures |= {name: scores[name] for name in ('iou', 'hd95', 'surface_dice')}
    return {
        'dataset': data.name,
        'minutes': minutes,
        'cores': len(os.sched_getaffinity(0)),
        'input': next(line.split(None, 1)[1] for line in printed.splitlines() if line.startswith('  Input ')),
        'steps': own['steps'],
        'test_cases': scores['cases'],
        **{name: round(value, 1) for name, value in figures.items()},
        'unit': scores['unit'],
        'fit_seconds': fit_seconds,
        'predict_seconds': predict_seconds,
        'score_seconds': score_seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('data', type=Path, help='the folder that holds the datasets')
    parser.add_argument('--minutes', type=float, default=2)
    parser.add_argument('--only', nargs='+', default=DATASETS, metavar='NAME')
    parser.add_argument('--csv', type=Path, default=Path(__file__).parent / 'results/folders_to_scores.csv')
    parser.add_argument('--work-dir', type=Path, default=Path('work_dirs/folders_to_scores'), help='keeps the runs')
    args = parser.parse_args()
    for folder in (args.work_dir, args.csv.parent):
        folder.mkdir(parents=True, exist_ok=True)
    for name in args.only:
        rows = list(csv.DictReader(args.csv.read_text().splitlines())) if args.csv.exists() else []
        if any(row['dataset'] == name and float(row['minutes']) == args.minutes for row in rows):
            continue
        row = measure(args.data / name, args.minutes, Path(tempfile.mkdtemp(prefix=f'{name}_', dir=args.work_dir)))
        print(row, flush=True)
        with args.csv.open('w', newline='') as file:
            writer = csv.DictWriter(file, list(row), lineterminator='\n')
            writer.writeheader()
            writer.writerows([*rows, row])


if __name__ == '__main__':
    main()
