"""A CSV file of series, as people save it. docs/forecasting.md lists what it may look like."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .errors import TableError
from .layout import Layout
from .numerals import MARKS, find_decimal_mark, read_numbers
from .steps import Step
from .times import ORDERS, read_times

MAX_BYTES, MAX_LINES = 2**30, 5_000_000
# In Windows-1252, the bytes above ASCII come singly, or as a pair within a word.
CHINESE = re.compile(rb'[\x80-\xff]{4}|(?<![A-Za-z])[\xa1-\xff]{2}(?![A-Za-z])')


@dataclass(frozen=True)
class Table:
    times: np.ndarray  # datetime64[us], ascending
    values: np.ndarray  # float64, (rows, series)
    names: list[str]
    time_name: str
    step: Step
    zone: str  # such as '+01:00', or '' if the file names none
    left_out: list[str]  # the columns of text or serial numbers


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
        text = _decode(path.read_bytes())
    except OSError as error:
        raise TableError(f'cannot be read ({error.strerror}).') from error
    if max(map(text.count, '\r\n')) > MAX_LINES:
        raise TableError(f'has more than {MAX_LINES:,} lines, the most that are read. Keep its latest rows.')
    # Bytes split at CR and LF alone, as spreadsheets do, and take a quarter of a StringIO's memory.
    return [f'{line.decode()}\n' for line in text.encode().splitlines()]


def _decode(data: bytes) -> str:
    """A table has too few words for charset-normalizer: it takes 'été' in UTF-8 and '°C' in Windows-1252 for GBK."""
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ['utf_16'] if wide else ['utf_8', 'gb18030', 'cp1252']:
        with suppress(UnicodeDecodeError):
            if (encoding != 'gb18030' or CHINESE.search(data)) and '\0' not in (text := data.decode(encoding)):
                return text.replace('\ufeff', '')  # joined files have a mark each
    raise TableError('is not text in a known encoding. Save it as CSV in UTF-8.')
