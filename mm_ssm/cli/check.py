"""Check a folder of images and masks, and say how it will be read."""

import argparse
import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mm_ssm.medical import Collection

SHOWN = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('data', metavar='DATA', help='the dataset, as downloaded')
    parser.add_argument('--json', action='store_true', help='print one JSON object, with every case name')
    add_data_arguments(parser)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group('reading the data', 'All of these are inferred unless given.')
    group.add_argument('--images', metavar='DIR', help='the image folder, below the dataset')
    group.add_argument('--masks', metavar='DIR', help='the mask folder, below the dataset')
    group.add_argument('--classes', nargs='+', metavar='NAME', help='the names of the classes, background first')
    group.add_argument(
        '--mask-values',
        nargs='+',
        type=mask_value,
        metavar='VALUE',
        help="each class's level or R,G,B colour, background first; or 'threshold' or 'nonzero' for two classes",
    )
    group.add_argument('--window', nargs=2, type=float, metavar=('LOW', 'HIGH'), help='the intensities to keep')
    group.add_argument('--slice-axis', choices=('axial', 'coronal', 'sagittal'), help='how volumes are sliced')
    group.add_argument(
        '--group-by', metavar='REGEX', help="finds the patient in a case's name; 'duplicates' groups only those"
    )
    group.add_argument(
        '--mask-frame', choices=('upright', 'stored'), help='what a mask fits where only its image has an EXIF rotation'
    )


def mask_value(text: str) -> str | list[int]:
    return text if text in ('threshold', 'nonzero') else [int(part) for part in text.split(',')]


def data_options(args: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `open_collection`."""
    values = args.mask_values
    if values and len(values) == 1:  # a word, or 0,1,2,4
        values = values[0]
    elif values:
        values = [value[0] if len(value) == 1 else value for value in values]
    same = {name: getattr(args, name) for name in ('classes', 'window', 'slice_axis', 'group_by', 'mask_frame')}
    return dict(image_dir=args.images, mask_dir=args.masks, mask_values=values, **same)


def run(args: argparse.Namespace) -> None:
    from mm_ssm.medical import DataError, open_collection
    from mm_ssm.medical.summary import summarise_collection

    try:
        data = open_collection(args.data, **data_options(args))
        data.check_learnable()
    except DataError as error:
        if args.json:
            print(json.dumps(dict(root=args.data, problems=error.problems)))
        # A training run shows the first few; this shows all.
        count = [f'{args.data}: {len(error.problems)} problems.'] if len(error.problems) > 1 else []
        raise DataError('\n'.join([*count, *error.problems])) from None
    if args.json:
        print(json.dumps({**summarise_collection(data), 'problems': []}))
    else:
        print_summary(data)


def print_summary(data: 'Collection') -> None:
    from mm_ssm.medical.summary import summarise_collection

    found = summarise_collection(data)
    official = f' (official: {", ".join(found["official_splits"])})' if len(found['official_splits']) > 1 else ''
    near = found['near_duplicates']
    rows = [
        ('Cases', f'{found["cases"]}: ' + ', '.join(f'{n} {split}' for split, n in found['splits'].items()) + official),
        ('Sizes', _spread(found['sizes'])),
        ('Spacing', found['spacing'] and f'{_spread(found["spacing"])} mm'),
        ('Pixels', ', '.join(f'{kind} ({count})' for kind, count in found['pixel_types'].items())),
        ('Classes', ', '.join('{name} (value {value}, {percent:.3g}%)'.format(**row) for row in found['classes'])),
        ('Foreground', f'{found["foreground"]:.3g}% of the pixels'),
        ('Empty masks', _some(found['empty'])),
        ('Duplicates', _some([' = '.join(group) for group in found['identical']])),
        ('Near-duplicates', f'{sum(map(len, near))} cases in {len(near)} groups' if near else '0'),
        ('Across splits', official and _some([' ~ '.join(group) for group in found['across_official_splits']])),
    ]
    lines = [f'{found["root"]}: {found["layout"]}', *(f'  {name:<17}{text}' for name, text in rows if text)]
    print('\n'.join([*lines, *found['notes']]).encode(errors='replace').decode())


def _spread(sizes: dict[str, list[float]]) -> str:
    low, median, high = (
        ' x '.join(f'{size:.4g}' if size < 10**4 else str(size) for size in row) for row in sizes.values()
    )
    return median if low == high else f'{low} to {high}, median {median}'


def _some(names: list[str]) -> str:
    return f'{len(names)}: {", ".join(names[:SHOWN])}{", ..." if len(names) > SHOWN else ""}' if names else '0'
