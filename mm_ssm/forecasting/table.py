"""A CSV file of series, as people save it. docs/forecasting.md lists what it may look like."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from charset_normalizer import from_bytes

from .errors import TableError
from .layout import Layout
from .numerals import MARKS, find_decimal_mark, read_numbers
from .steps import Step
from .times import ORDERS, read_times

MAX_BYTES = 2**30
ENCODINGS = ['utf_8', 'utf_16', 'cp1252', 'gb18030']


@dataclass(frozen=True)
class Table:
    times: np.ndarray  # datetime64[us], ascending
    values: np.ndarray  # float64, (rows, series)
    names: list[str]
    time_name: str
    step: Step
    zone: str  # such as '+01:00', or '' if the file names none
    left_out: list[str]  # the columns without a number


def read_table(
    path: str | Path, date_order: str | None = None, decimal: str | None = None, regular: bool = True
) -> Table:
    """Read a file with a column of times and a column for each series.

    Args:
        date_order: 'dmy', 'mdy' or 'ymd', for a file that leaves it open.
        decimal: '.' or ',', likewise.
        regular: Refuse gaps and duplicate times. Otherwise the sorted rows count as evenly spaced.
    """
    if date_order not in (None, *ORDERS) or decimal not in (None, *MARKS):
        raise ValueError(f"date_order is 'dmy', 'mdy' or 'ymd', and decimal '.' or ','; got {date_order}, {decimal}")
    try:
        layout = Layout(_read_lines(Path(path).expanduser()))
        rows, stamps = zip(*layout.stamps(), strict=True)
        if len(rows) < 2:
            raise TableError(f'has too few rows: row {rows[0]} is the only one with values.')
        times = read_times(stamps, rows, date_order, regular)
        mark = decimal or find_decimal_mark(layout.values(), layout.delimiter)
        values = read_numbers(layout.values(), layout.names, mark)[times.order]
    except TableError as error:
        raise TableError(f'{path}: {error}') from error.__cause__
    return Table(times.values, values, layout.names, layout.time_name, times.step, times.zone, layout.left_out)


def _read_lines(path: Path) -> list[str]:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise TableError(f'is larger than {MAX_BYTES >> 30} GiB, the most that is read. Keep its latest rows.')
        text = from_bytes(path.read_bytes(), cp_isolation=ENCODINGS).best()
    except OSError as error:
        raise TableError(f'cannot be read ({error.strerror}).') from error
    if text is None or '\0' in str(text):
        raise TableError('is not text in a known encoding. Save it as CSV in UTF-8.')
    # Bytes split at CR and LF alone, as spreadsheets do, and take a quarter of a StringIO's memory.
    return [f'{line.decode()}\n' for line in str(text).encode().splitlines()]
