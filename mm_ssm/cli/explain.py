"""Draw what a GeoSemba or HAMSA model computes for one image."""

import argparse
import warnings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('model', metavar='MODEL', help="a run's folder, a checkpoint or a zoo name")
    parser.add_argument('image', metavar='IMAGE', help='a picture, a volume or a DICOM series')
    parser.add_argument('--out', default='explanations', metavar='DIR', help='the folder (default: explanations)')
    parser.add_argument(
        '--point',
        type=int,
        nargs=2,
        metavar=('X', 'Y'),
        help='a pixel of the image, from its top left corner (default: inside what the model finds)',
    )
    parser.add_argument('--slice', type=int, dest='slice_index', metavar='N', help="a volume's slice, from 0")
    parser.add_argument(
        '--blocks', nargs='+', metavar='NAME', help="such as backbone.stages.2, or all (default: each stage's last)"
    )
    parser.add_argument(
        '--no-field', action='store_false', dest='fields', help='skip the receptive field, which is slow'
    )
    parser.add_argument('--format', choices=('png', 'pdf', 'svg'), default='png', help='of the figures')
    parser.add_argument('--config', help="the model's config, for a checkpoint that does not describe its model")
    parser.add_argument('--device', help='such as cpu or cuda:1 (default: a GPU, if there is one)')


def run(args: argparse.Namespace) -> None:
    from mm_ssm.analysis import explain

    warnings.filterwarnings('ignore', module='mmseg|mmdet|mmpretrain|mmengine')  # notices about their own internals
    options = {name: getattr(args, name) for name in ('config', 'point', 'slice_index', 'blocks', 'fields', 'device')}
    explanation = explain(args.model, args.image, **options)
    paths = explanation.save(args.out, args.format)
    where = '' if explanation.slice_index is None else f' --slice {explanation.slice_index}'
    print(f'Drawn for --point {explanation.point[0]} {explanation.point[1]}{where}', *paths.values(), sep='\n')
