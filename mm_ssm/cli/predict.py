"""Write a trained model's masks for a file or a folder of scans."""

import argparse
import sys
import warnings
from functools import partial


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('model', metavar='MODEL', help="a run's folder, a checkpoint or a zoo name")
    parser.add_argument('input', metavar='INPUT', help='an image, a volume, a DICOM series or a folder of them')
    parser.add_argument('--out', required=True, metavar='DIR', help='the folder for the masks')
    parser.add_argument('--overlay', '--overlays', action='store_true', help='also draw the masks, in DIR/overlays')
    parser.add_argument('--tta', '--flip', action='store_true', help='average with the mirror image')
    parser.add_argument('--config', help="the model's config, for a checkpoint that does not describe its model")
    parser.add_argument('--device', help='such as cpu or cuda:1 (default: a GPU, if there is one)')


def run(args: argparse.Namespace) -> int:
    from rich.progress import track

    from mm_ssm.segmentation import predict

    warnings.filterwarnings('ignore', module='mmseg|mmengine')  # notices about their own internals
    bar = partial(track, description='Predicting', transient=True, disable=not sys.stdout.isatty())
    options = {name: getattr(args, name) for name in ('config', 'tta', 'overlay', 'device')}
    result = predict(args.model, args.input, args.out, track=bar, **options)
    for problem in result.failed.values():
        print(f'error: {problem}', file=sys.stderr)
    print(f'{len(result.masks)} of {len(result.masks) + len(result.failed)} masks written to {args.out}')
    return 2 if result.failed else 0
