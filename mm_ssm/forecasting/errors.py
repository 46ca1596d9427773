"""The error that a user's table can raise."""


class TableError(ValueError):
    """The table cannot be used as it is. The message names the file, the cause and, if there is one, the row."""

    blames = 'data'  # the command line prints such an error as one message


def quoted(cell: str) -> str:
    return repr(cell if len(cell) <= 40 else f'{cell[:40]}...')
