"""Write a trained model's masks for a file or a folder of scans, or a forecaster's coming rows for a CSV file."""

import argparse
import sys
import warnings
from functools import partial
from pathlib import Path

MASK_FLAGS, FORECAST_FLAGS = ('overlay', 'tta'), ('date_order', 'decimal')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('model', metavar='MODEL', help="a run's folder, a checkpoint or a zoo name")
    parser.add_argument(
        'input', metavar='INPUT', help='an image, a volume, a DICOM series or a folder of them; or a CSV file'
    )
    parser.add_argument('--out', required=True, metavar='DIR', help='the folder for the masks or the forecast')
    parser.add_argument('--config', help="the model's config, for a checkpoint that does not describe its model")
    parser.add_argument('--device', help='such as cpu or cuda:1 (default: a GPU, if there is one)')
    masks = parser.add_argument_group('masks')
    masks.add_argument('--overlay', '--overlays', action='store_true', help='also draw the masks, in DIR/overlays')
    masks.add_argument('--tta', '--flip', action='store_true', help='average with the mirror image')
    forecasts = parser.add_argument_group('forecasts, where the file leaves it open')
    forecasts.add_argument('--date-order', choices=('dmy', 'mdy', 'ymd'), help='of day, month and year')
    forecasts.add_argument('--decimal', choices=('.', ','), metavar='MARK', help='the decimal mark, . or ,')


def run(args: argparse.Namespace) -> int:
    from mm_ssm.engine import RunError, find_checkpoint, read_checkpoint

    # Asked before any host is imported, since a forecaster needs none.
    data = read_checkpoint(find_checkpoint(args.model))['meta'].get('dataset_meta')
    forecasts = isinstance(data, dict) and data.get('task') == 'forecasting'
    for flag in MASK_FLAGS if forecasts else FORECAST_FLAGS:
        if getattr(args, flag):
            kind = 'a forecaster' if forecasts else 'no forecaster'
            raise RunError(f'{args.model}: is {kind}, so --{flag.replace("_", "-")} does not apply.')
    return _write_forecast(args) if forecasts else _write_masks(args)


def _write_masks(args: argparse.Namespace) -> int:
    from rich.progress import track

    from mm_ssm.segmentation import predict

    warnings.filterwarnings('ignore', module='mmseg|mmengine')  # notices about their own internals
    bar = partial(track, description='Predicting', transient=True, disable=not sys.stdout.isatty())
    options = {name: getattr(args, name) for name in ('config', 'device', *MASK_FLAGS)}
    result = predict(args.model, args.input, args.out, track=bar, **options)
    for problem in result.failed.values():
        print(f'error: {problem}', file=sys.stderr)
    print(f'{len(result.masks)} of {len(result.masks) + len(result.failed)} masks written to {args.out}')
    return 2 if result.failed else 0


def _write_forecast(args: argparse.Namespace) -> int:
    from mm_ssm.forecasting import predict

    options = {name: getattr(args, name) for name in ('config', 'device', *FORECAST_FLAGS)}
    forecast = predict(args.model, args.input, **options)
    sheet, picture = forecast.save(args.out, Path(args.input).stem)
    future = forecast.future
    if future.left_out:
        print(f'Left out, as they hold no numbers: {", ".join(map(repr, future.left_out))}', file=sys.stderr)
    print(f'{len(future.times)} rows of {len(future.names)} series written to {sheet}, and drawn in {picture}')
    return 0
