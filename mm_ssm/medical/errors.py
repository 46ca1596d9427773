"""The one error that a user's data can raise."""

from collections.abc import Sequence

MAX_LISTED = 10


class DataError(ValueError):
    """The data cannot be used as it is. The message names the file and the cause."""

    blames = 'data'  # the command line prints such an error as one message

    def __init__(self, *problems: str) -> None:
        """Several problems make one error, so that they can be mended in one go. The message has the first few."""
        more = [f'and {len(problems) - MAX_LISTED} more problems'] if len(problems) > MAX_LISTED else []
        super().__init__('\n'.join([*problems[:MAX_LISTED], *more]))
        self.problems = problems


def raise_problems(problems: Sequence[str]) -> None:
    if problems:
        raise DataError(*problems)
