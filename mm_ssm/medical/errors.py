"""The one error that a user's data can raise."""

from collections.abc import Sequence

MAX_LISTED = 10


class DataError(ValueError):
    """The data cannot be used as it is. The message names the file and the cause."""

    blames = 'data'  # the command line prints such an error as one message


def raise_problems(problems: Sequence[str]) -> None:
    """Raise one error for all the problems, so that they can be mended in one go."""
    if len(problems) > MAX_LISTED:
        problems = [*problems[:MAX_LISTED], f'and {len(problems) - MAX_LISTED} more problems']
    if problems:
        raise DataError('\n'.join(problems))
