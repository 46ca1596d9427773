"""Where the rows of a table are in a CSV file, among titles, blank lines and totals."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from .errors import TableError, quoted
from .numerals import is_number
from .times import CLOCK, is_time, is_unix

DELIMITERS = ';\t|,'
SAMPLED_ROWS, SAMPLED_COLUMNS = 100, 8  # in which the times are looked for
MOST_ID_STEP = 30  # Unix time by the minute stays the time: a local clock beside it may repeat an hour
SUMMARY = re.compile(r'(grand |sub)?totals?|sum(me)?|gesamt|average|mean|min|max|合计|总计', re.IGNORECASE)

Row = tuple[int, list[str]]  # its number, as a spreadsheet shows it, and its cells


class Layout:
    """The columns, and the rows that hold values. Each pass splits the lines anew: all cells would fill the memory."""

    def __init__(self, lines: Sequence[str]) -> None:
        self._lines = lines
        samples: dict[str, list[Row]] = {delimiter: [] for delimiter in DELIMITERS}
        failure = None
        for delimiter, sample in samples.items():
            try:
                sample.extend(islice(self._split(delimiter), SAMPLED_ROWS))
            except TableError as error:  # under a wrong delimiter, a wide row is one overlong cell
                failure = error
        votes = Counter(
            (delimiter, column)
            for delimiter, sample in samples.items()
            for _, cells in sample
            for column, cell in enumerate(cells[:SAMPLED_COLUMNS])
            if len(cells) > 1 and delimiter not in cell.replace(',', '') and _is_time_cell(cell, column)
        )
        if failure and not votes:
            raise failure
        if max(map(len, samples.values())) < 2:
            raise TableError('has too few rows: it is empty, or has one line only.')
        if not votes:
            raise TableError(
                f'has no column of times, such as 2024-01-31 13:00, among its first {SAMPLED_COLUMNS} columns and '
                f'{SAMPLED_ROWS} rows, beside columns of values. '
                'Save dates as dates, not as day numbers, with commas, semicolons, tabs or bars between the columns.'
            )
        (self.delimiter, self._time), _ = votes.most_common(1)[0]
        sample = samples[self.delimiter]
        behind_ids = None if self._time else self._times_behind_ids(sample)
        self._time = behind_ids or self._time
        timed = [cells for _, cells in sample if is_time(self._cell(cells, self._time))]
        self._has_clock = 2 * sum(bool(CLOCK.fullmatch(self._cell(c, self._time + 1))) for c in timed) > len(timed)
        filled = Counter(column for cells in timed for column, cell in enumerate(cells) if cell)
        usual = [column for column, count in filled.items() if 2 * count >= len(timed) and not self._is_stamp(column)]
        self._first = self._find_first(sample, usual)
        self._header = self._find_header([cells for row, cells in sample if row < self._first], usual)
        self._width = len(self._header) or max(filled) + 1
        # An unnamed first column of whole numbers is the index that pandas and R write.
        indexed = not self._cell(self._header, 0) and 2 * sum(cells[0].isdigit() for cells in timed) > len(timed)
        kept = [column for column in range(indexed, self._width) if not self._is_stamp(column)]
        self.columns = self._numeric([column for column in kept if column or not behind_ids])
        if not self.columns:
            raise TableError('has no column of numbers beside its times.')
        self.time_name = self._cell(self._header, self._time) or 'time'
        self.names = [self._name(column) for column in self.columns]
        unused = sorted(set(kept) - set(self.columns))
        self.left_out = [name for column in unused if (name := self._cell(self._header, column))]

    def stamps(self) -> Iterator[tuple[int, str]]:
        for row, cells in self._records():
            yield row, ' '.join(cells[self._time : self._time + 1 + self._has_clock]).strip()

    def values(self) -> Iterator[Row]:
        for row, cells in self._records():
            yield row, [cells[column] for column in self.columns]

    def _times_behind_ids(self, sample: list[Row]) -> int | None:
        """Long serial numbers pass for Unix seconds. Where the first column only counts, other times come first."""
        rows = [cells for _, cells in sample if is_unix(cells[0])]
        for column in range(1, SAMPLED_COLUMNS):
            pairs = ((self._cell(cells, column), self._cell(cells, column + 1)) for cells in rows)
            times = {(day, clock * bool(CLOCK.fullmatch(clock))) for day, clock in pairs if _is_time_cell(day, column)}
            if 2 * len(times) > len(rows):
                ids = sorted(int(cells[0]) for _, cells in self._split(self.delimiter) if is_unix(cells[0]))
                return column if 2 * sum(b - a <= MOST_ID_STEP for a, b in pairwise(ids)) > len(ids) else None
        return None

    def _split(self, delimiter: str) -> Iterator[Row]:
        row = 0
        try:
            for row, cells in enumerate(csv.reader(self._lines, delimiter=delimiter, skipinitialspace=True), 1):
                if any(cells := list(map(str.strip, cells))) and not (cells[0].startswith('#') and len(cells) == 1):
                    yield row, cells
        except csv.Error as error:
            raise TableError(f'row {row + 1}: is not CSV ({error}). Is a quotation mark left open?') from error

    def _records(self) -> Iterator[Row]:
        for row, cells in self._split(self.delimiter):
            if row < self._first:
                continue
            swallowed = (line.split(self.delimiter) for line in cells[-1].splitlines()[1:])
            if any(is_time(self._cell(parts, self._time)) for parts in swallowed):
                raise TableError(f'row {row}: a quotation mark is left open in {quoted(cells[-1])}.')
            stamp = self._cell(cells, self._time)
            if stamp and stamp == self._cell(self._header, self._time):
                if list(filter(None, cells)) != list(filter(None, self._header)):
                    raise TableError(f'row {row}: is a header with other columns than the first, or in another order.')
                continue
            if not (stamp[:1].isdigit() or is_time(stamp) or self._holds_values(cells)):
                continue
            if any(cells[self._width :]):
                advice = ' With decimal commas, columns need semicolons.' * (self.delimiter == ',')
                raise TableError(f'row {row}: has more cells than the table has columns, {self._width}.{advice}')
            yield row, cells + [''] * (self._width - len(cells))

    def _holds_values(self, cells: list[str]) -> bool:
        """For a row without a time: whether it lacks one, and is no note, total or repeated header."""
        labels = (cell.rstrip(':') for cell in cells[: self._time + 1])
        remark = cells[0].startswith('#') or cells == self._header or any(map(SUMMARY.fullmatch, labels))
        numbers = sum(map(is_number, cells))
        return not remark and numbers > 0 and (not self._cell(cells, self._time) or len(cells) >= self._width)

    def _find_first(self, sample: list[Row], usual: list[int]) -> int:
        """The first row of values. One with a mistyped time or number must not pass for the header."""
        stamps = [self._cell(cells, self._time) for _, cells in sample]
        values = [[self._cell(cells, column) for column in usual] for _, cells in sample]
        first = next((at for at, stamp in enumerate(stamps) if is_time(stamp) and any(map(is_number, values[at]))), 0)
        for at in reversed(range(first)):
            # Columns may have numbers for names, but not below a row of other names.
            below_names = at > 0 and all(values[at - 1])
            if not (
                is_time(stamps[at]) or all(map(is_number, values[at])) and (below_names or stamps[at][:1].isdigit())
            ):
                break
            first = at
        return sample[first][0]

    def _find_header(self, above: list[list[str]], usual: list[int]) -> list[str]:
        """The last of the fullest rows above the values, unless that one gives their units."""

        def rank(cells: list[str]) -> tuple[int, bool]:
            names = [name for column in (self._time, *usual) if (name := self._cell(cells, column))]
            return len(names), not all(name[0] in '[(' for name in names[1:])

        header = max(reversed(above), key=rank, default=[])
        return header if header and (rank(header)[0] > 1 or self._cell(header, max(usual, default=0))) else []

    def _numeric(self, columns: list[int]) -> list[int]:
        """Those with a number in any row. One that is missing or mistyped there is then an error, not a text column."""
        waiting = set(columns)
        for _, cells in self._records():
            if not (waiting := {column for column in waiting if not is_number(cells[column])}):
                break
        return [column for column in columns if column not in waiting]

    def _is_stamp(self, column: int) -> bool:
        return self._time <= column <= self._time + self._has_clock

    def _name(self, column: int) -> str:
        return self._cell(self._header, column) or f'column {column + 1}'

    @staticmethod
    def _cell(cells: list[str], column: int) -> str:
        return cells[column] if column < len(cells) else ''


def _is_time_cell(cell: str, column: int) -> bool:
    """Bare digits, as in 20240131 or Unix time, count in the first column only."""
    return (column == 0 or not is_number(cell)) and is_time(cell)
