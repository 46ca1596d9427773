"""Count the parameters and multiply-accumulates of a config's model."""

import argparse
import contextlib
import dataclasses
import json
import sys
import textwrap

from mmengine.config import DictAction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', help='config file, for mmseg, mmdet or mmpretrain')
    parser.add_argument(
        '--shape', type=int, nargs='+', metavar='SIDE', help="one side, or height and width (default: the config's)"
    )
    parser.add_argument('--json', action='store_true', help='print exact counts as JSON')
    parser.add_argument(
        '--cfg-options', nargs='+', action=DictAction, metavar='KEY=VALUE', help='override settings of the config'
    )


def run(args: argparse.Namespace) -> None:
    from mm_ssm.analysis import count_config
    from mm_ssm.engine import load_config

    with contextlib.redirect_stdout(sys.stderr):  # the hosts log to stdout, which would spoil the JSON
        cost = count_config(load_config(args.config, args.cfg_options), args.shape)
    if args.json:
        print(json.dumps(dataclasses.asdict(cost), indent=2))
        return
    title = f'Input {" x ".join(map(str, cost.shape[1:]))}'
    print(f'{title:24}{"Parameters":>12}{"MACs":>12}')
    for name, part in {**cost.parts, 'total': dict(parameters=cost.parameters, macs=cost.macs)}.items():
        print(f'{name:24}{_figure(part["parameters"]):>12}{_figure(part["macs"]):>12}')
    print('\nBy kind')
    for kind, macs in cost.kinds.items():
        print(f'{kind:36}{_figure(macs):>12}')
    calls = ', '.join(f'{name} ({count})' for name, count in cost.uncounted.items())
    notes = {'Uncounted operators, with their calls': calls, 'In the parameters, but not run': ', '.join(cost.unused)}
    for heading, names in notes.items():
        print(f'\n{heading}\n{textwrap.fill(names or "none", 100)}')


def _figure(count: int) -> str:
    for unit, size in (('G', 10**9), ('M', 10**6), ('k', 10**3)):
        if count >= size:
            return f'{count / size:.2f} {unit}'
    return f'{count}  '
