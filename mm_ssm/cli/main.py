"""Choosing the verb, and turning a user's mistake into one message."""

import argparse
import importlib
import re
import sys
from collections.abc import Callable, Sequence

from mm_ssm import __version__

# Each is a module here with `add_arguments(parser)` and `run(args)`, which may return an exit code.
VERBS = ('check', 'fit', 'predict', 'score', 'train', 'test', 'flops', 'explain', 'export', 'publish', 'doctor')
# torch raises a loader worker's error anew, with that worker's whole traceback in front of the message.
WORKER_TRACEBACK = re.compile(r'Caught (\w+) in [^\n]*\nOriginal .*\n(?:\S+\.)?\1(?:: |$)', re.DOTALL)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog='mm-ssm', description='State-space models for OpenMMLab.')
    parser.add_argument('--version', action='version', version=__version__)
    verbs = parser.add_subparsers(required=True, metavar='VERB')
    argv = sys.argv[1:] if argv is None else argv
    # One verb needs no other's imports, so `doctor` runs where they fail.
    for name in argv[:1] if argv and argv[0] in VERBS else VERBS:
        module = importlib.import_module(f'mm_ssm.cli.{name}')
        verb = verbs.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(verb)
        verb.add_argument('--traceback', action='store_true', help='show where an error came from')
        verb.set_defaults(run=module.run)
    args = parser.parse_args(argv)
    return report_mistakes(lambda: args.run(args), traceback=args.traceback)


def report_mistakes(action: Callable[[], int | None], traceback: bool = False) -> int:
    """Run `action` and return the exit code: 2, after one message, if the user can mend what went wrong."""
    try:
        return action() or 0
    except ImportError as error:
        if traceback:
            raise
        print(f'error: {_message(error)}. Run mm-ssm doctor for the command that mends this.', file=sys.stderr)
        return 2
    except Exception as error:
        # Errors are known by an attribute, since importing their classes would load torch.
        if traceback or not hasattr(error, 'blames'):
            raise
        # The engine blames the config for what it does not know, but an error in the data names a better file.
        cause = error.__cause__
        print(f'error: {_message(cause if getattr(cause, "blames", None) == "data" else error)}', file=sys.stderr)
        return 2


def _message(error: object) -> str:
    return WORKER_TRACEBACK.sub('', str(error)).rstrip()
