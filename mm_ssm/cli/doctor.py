"""Check this environment and each back end, and print the command that mends each problem."""

import argparse
import platform
import sys
import textwrap
from typing import Any

from mm_ssm import __version__


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('--quick', action='store_true', help='skip the back ends, which compile on their first run')


def run(args: argparse.Namespace) -> int:
    from mm_ssm.doctor import PARTS, examine, how_to_get, problems

    print(f'mm_ssm {__version__}, Python {platform.python_version()} at {sys.executable}, {platform.platform()}\n')
    found = examine(_show, backends=not args.quick)
    listed = problems(found)
    absent = [name for name, part in PARTS.items() if part.only_for and found.results[name].state == 'absent']
    commands = {name: how_to_get(name, found) for name in absent if found.gpu or name not in ('triton', 'mamba_ssm')}
    for name, command in commands.items():
        if all(command != problem.command for problem in listed):
            print(f'\nOnly for {PARTS[name].only_for}:\n    {command}')
    for number, problem in enumerate(listed, 1):
        print(f'\nProblem {number}: {problem.cause}\n    {problem.command}')
    print('\nRun these in order, then mm-ssm doctor again.' if listed else '\nNo problems found.')
    return 1 if listed else 0


def _show(step: str, result: Any) -> None:
    from mm_ssm.doctor import PARTS

    if step == 'devices' and result.state == 'ok':
        print('', *(f'{device:36}{kind}' for device, kind in result.value.items()), '', sep='\n')
    elif step in PARTS:
        versions = ', '.join(f'{name} {version}' for name, version in PARTS[step].installed().items())
        print(f'{step:16}{result.state:9}{versions or (result.value if result.state == "ok" else "")}', flush=True)
    elif step != 'plan':
        print(f'{step:36}{result.state:9}{textwrap.shorten(result.text.partition(". ")[0], 120)}', flush=True)
