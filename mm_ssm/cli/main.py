"""Choosing the verb, and turning a user's mistake into one message."""

import argparse
import sys
from collections.abc import Callable, Sequence

from mm_ssm import __version__

from . import test, train

VERBS = {'train': train, 'test': test}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog='mm-ssm', description='State-space models for OpenMMLab.')
    parser.add_argument('--version', action='version', version=__version__)
    verbs = parser.add_subparsers(required=True, metavar='VERB')
    for name, module in VERBS.items():
        verb = verbs.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(verb)
        verb.add_argument('--traceback', action='store_true', help='show where an error came from')
        verb.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    return report_mistakes(lambda: args.run(args), traceback=args.traceback)


def report_mistakes(action: Callable[[], object], traceback: bool = False) -> int:
    """Run `action` and return the exit code: 2, after one message, if the user can mend what went wrong."""
    try:
        action()
    except Exception as error:
        from mm_ssm.engine import RunError
        from mm_ssm.medical import DataError

        if traceback or not isinstance(error, RunError | DataError):
            raise
        # The engine blames the config for what it does not know, but a DataError names a better file.
        print(f'error: {error.__cause__ if isinstance(error.__cause__, DataError) else error}', file=sys.stderr)
        return 2
    return 0
