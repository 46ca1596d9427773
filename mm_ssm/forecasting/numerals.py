"""Numbers as people write them. The whole file decides whether a point or a comma is the decimal mark."""

import math
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from .errors import TableError, quoted

_CELL = re.compile(
    r'(?P<sign>[-+(]?)(?P<before>[$€£¥₹]?) ?(?P<inner>-?)'
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]*\d)?[.,]?)(?P<power>[eE][-+]?\d+)?\s?(?P<after>[^\d\s.,()-]*)(?P<end>[-)]?)"
)
# Groups of two, as in India, may come before the last three digits.
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{other}'’\s]\d{{2,3}})*[{other}'’\s]\d{{3}})([{mark}]\d*)?")
    for mark, other in ('.,', ',.')
}
_PLAIN_SIGNS = str.maketrans('−－＋．，', '--+.,')
LARGEST = 1e300  # beyond it, differences and a plot's axes overflow
MARKS = {'.': 'point', ',': 'comma'}


def is_number(cell: str) -> bool:
    found = _match(cell)
    return found is not None and any(digits.fullmatch(found['digits']) for digits in _DIGITS.values())


def find_decimal_mark(rows: Iterable[tuple[int, Sequence[str]]], delimiter: str) -> str:
    """The first number that can be read in one way only decides. Without one, the delimiter may."""
    usual, doubt = {',': '.', ';': ','}.get(delimiter), None
    for row, cells in rows:
        for cell in cells:
            if ('.' in cell or ',' in cell or not cell.isascii()) and (found := _match(cell)):
                marks = [mark for mark, digits in _DIGITS.items() if digits.fullmatch(found['digits'])]
                if len(marks) == 1:
                    return marks[0]
                if marks and any(mark in found['digits'] for mark in MARKS if mark != usual):
                    doubt = doubt or (row, cell)
    if doubt:
        raise TableError(
            f'row {doubt[0]}: {quoted(doubt[1])} is ambiguous: its mark could set off decimals or thousands. '
            "Give the decimal mark: --decimal . or --decimal , or decimal='.' in a config."
        )
    return usual or '.'


def read_numbers(rows: Iterable[tuple[int, Sequence[str]]], names: Sequence[str], mark: str) -> np.ndarray:
    """(rows, columns). A unit such as % or $ is dropped, so all of a column must have the same."""
    values, units = [], None
    for row, cells in rows:
        units = units or [_unit(cell) for cell in cells]
        numbers = None
        if mark == '.' and not any(units):
            with suppress(ValueError):
                numbers = np.array(cells, float)
        if numbers is None:
            numbers = np.array([_parse(cell, mark, unit) for cell, unit in zip(cells, units, strict=True)])
        if not (usable := np.abs(numbers) <= LARGEST).all():
            at = int(usable.argmin())
            raise TableError(f'row {row}, column {quoted(names[at])}: {_explain(cells[at], mark, units[at])}.')
        values.append(numbers)
    return np.stack(values)


def _match(cell: str) -> re.Match[str] | None:
    return _CELL.fullmatch(cell if cell.isascii() else cell.translate(_PLAIN_SIGNS))


def _unit(cell: str) -> str:
    return found['before'] + found['after'] if (found := _match(cell)) else ''


def _parse(cell: str, mark: str, unit: str) -> float:
    found = _match(cell)
    if not (found and _DIGITS[mark].fullmatch(found['digits']) and found['before'] + found['after'] == unit):
        return math.nan
    sign = {'': 1, '+': 1, '-': -1, '()': -1}.get(found['sign'] + found['inner'] + found['end'], math.nan)
    return sign * float(re.sub(rf'[^\d{mark}]', '', found['digits']).replace(mark, '.') + (found['power'] or ''))


def _explain(cell: str, mark: str, unit: str) -> str:
    if not cell:
        return 'the value is missing. Fill the gap, or remove the column'
    if is_number(cell) and _unit(cell) != unit:
        return f'{quoted(cell)} has another unit than the first row, {quoted(unit) if unit else "which has none"}'
    if is_number(cell) and any(other in cell for other in MARKS if other != mark):
        return f'{quoted(cell)} is not a number with a decimal {MARKS[mark]}, as the others are read'
    return f'{quoted(cell)} is not a finite number of at most {LARGEST:g} in size'
