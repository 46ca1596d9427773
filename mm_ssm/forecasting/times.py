"""Times as people write them. Where day, month and year could be in another order, the whole column decides."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import NamedTuple

import numpy as np

from .errors import TableError, quoted
from .steps import Step, find_step, spell

CLOCK = re.compile(
    r'(?P<hour>\d\d?)(?::(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?|(?= ?[ap]\.?m))'
    r' ?(?:(?P<half>[ap])\.?m\.?)? ?(?P<zone>z|utc|gmt)?(?:(?P<sign>[+-])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?',
    re.IGNORECASE,
)
_STAMP = re.compile(rf'(?P<day>.+?)(?:(?:,? (?:at )?|[T_]){CLOCK.pattern})?', re.IGNORECASE)
_WEEKDAY = re.compile(r'^(mon|tue|wed|thu|fri|sat|sun)[a-z]*')
_FIELD = re.compile(r'(\d+)(?:st|nd|rd|th)?|([^\W\d年月日]{1,3})[^\W\d年月日]*')
_PLAIN = ('%Y %m %d', '%d %b %Y', '%b %d %Y', '%Y %b %d', '%b %d %y', '%Y %m', '%m %Y', '%b %Y', '%Y %b', '%b %y')
ORDERS = {
    'dmy': (*_PLAIN, '%d %m %Y', '%d %m %y', '%d %b %y'),
    'mdy': (*_PLAIN, '%m %d %Y', '%m %d %y', '%d %b %y'),
    'ymd': (*_PLAIN, '%y %m %d', '%y %b %d'),
}
_UNIX = re.compile(r'\d{9,10}|\d{12,13}')
_COMPACT = re.compile(r'((?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d)T?([01]\d|2[0-4])([0-5]\d)?([0-5]\d)?(Z?)')
_EPOCH = date(1970, 1, 1)
_LONGEST = 80


class _Stamp(NamedTuple):
    day: str  # its fields, with a space between them
    microseconds: int
    offset: int | None  # minutes east of UTC


@dataclass(frozen=True)
class Times:
    values: np.ndarray  # datetime64[us], ascending
    order: np.ndarray  # the index of each in the file
    step: Step
    faults: np.ndarray  # the indices of the values that do not follow by one step
    zone: str  # such as '+01:00', or '' if the file names none


def is_time(cell: str) -> bool:
    stamp = _split(cell)
    return stamp is not None and any(_days(stamp.day, order) is not None for order in ORDERS)


def is_unix(cell: str) -> bool:
    return bool(_UNIX.fullmatch(cell)) and not _COMPACT.fullmatch(cell)


def read_times(cells: Sequence[str], rows: Sequence[int], date_order: str | None, regular: bool) -> Times:
    """Sort the times in `cells`. If `regular`, refuse duplicates and gaps."""
    unix = 2 * sum(1 for cell in cells if _COMPACT.fullmatch(cell)) <= len(cells)  # 2024013113 could be either
    stamps = [_split(cell, unix) or _Stamp('', 0, None) for cell in cells]
    days = {}
    for order in [date_order] if date_order else ORDERS:
        known = {day: _days(day, order) for day in {stamp.day for stamp in stamps}}
        days[order] = [known[stamp.day] for stamp in stamps]
    if not (whole := [found for found in days.values() if None not in found]):
        order = min(days, key=lambda order: days[order].count(None))
        cell = cells[at := days[order].index(None)]
        cause = f'is no date in the order {order}, as the others are read' if is_time(cell) else 'is not a time'
        raise TableError(f'row {rows[at]}: {quoted(cell)} {cause}. Write it as in 2024-01-31 13:00.')
    zoned = [stamp.offset is not None for stamp in stamps]
    if any(zoned) and not all(zoned):
        at = zoned.index(not zoned[0])
        raise TableError(f'row {rows[at]}: {quoted(cells[at])}: give every time a time zone, or none.')

    clocks = np.array([stamp.microseconds for stamp in stamps], 'm8[us]')
    offsets = np.array([stamp.offset or 0 for stamp in stamps], 'm8[m]')
    local = [np.array(found, 'M8[D]') + clocks for found in dict.fromkeys(map(tuple, whole))]
    readings = sorted(((_sort(one, offsets, zoned[0]), one) for one in local), key=lambda pair: len(pair[0].faults))
    times = readings[0][0]
    # Without a gap, 01/02 to 12/02 can only be days. With one, the reading is not sure enough to blame a row by.
    if len(readings) > 1 and (len(readings[1][0].faults) == len(times.faults) or (len(times.faults) and not regular)):
        at = int((readings[0][1] != readings[1][1]).argmax())
        either = ' or '.join(spell(np.array([one[at] for _, one in readings[:2]]).astype('M8[D]')))
        raise TableError(
            f'row {rows[at]}: the day and month of {quoted(cells[at])} are ambiguous: it could be {either}. '
            "Give their order: --date-order dmy, mdy or ymd, or date_order='dmy' in a config."
        )
    if regular and len(times.faults):
        raise TableError(_explain_fault(times, cells, rows))
    return times


def _sort(local: np.ndarray, offsets: np.ndarray, zoned: bool) -> Times:
    """Across a change of the clocks, hourly rows are even in UTC, and daily ones on the local clock."""
    order = np.argsort(local - offsets, kind='stable')
    last = offsets[order[-1]]
    hours, minutes = divmod(abs(int(last.astype(int))), 60)
    zone = f'{"-" if last.astype(int) < 0 else "+"}{hours:02}:{minutes:02}' * zoned
    both = (local - offsets + last)[order], local[order]
    return min((Times(one, order, *find_step(one), zone) for one in both), key=lambda times: len(times.faults))


def _explain_fault(times: Times, cells: Sequence[str], rows: Sequence[int]) -> str:
    at = times.faults[0]
    before, here = times.order[at - 1 : at + 1]
    due = times.step.after(times.values[at - 1 : at])
    if times.values[at] == times.values[at - 1]:
        cause = f'is a duplicate of the time in row {rows[before]}. Keep one row for each time'
    else:
        kind = 'comes after a gap' if times.values[at] > due[0] else 'comes too early'
        cause = f'{kind}: rows are {times.step} apart, so {spell(due)[0]} should follow row {rows[before]}'
    more = f' ({len(times.faults)} such places in all)' * (len(times.faults) > 1)
    return f'row {rows[here]}: {quoted(cells[here])} {cause}{more}.'


def _split(cell: str, unix: bool = True) -> _Stamp | None:
    if unix and _UNIX.fullmatch(cell):
        days, rest = divmod(int(cell) * (10**6 if len(cell) < 12 else 10**3), 86400 * 10**6)
        return _Stamp(f'{_EPOCH + timedelta(days):%Y %m %d}', rest, 0)
    if compact := _COMPACT.fullmatch(cell):
        cell = '{} {}:{}:{}{}'.format(*compact.groups('00'))
    found = _STAMP.fullmatch(' '.join(cell.split())) if len(cell) <= _LONGEST else None
    if found is None or re.fullmatch(r'[#+-].*|\d+[.,]\d+', found['day']):  # 2024.01 is a number
        return None
    hour, minute, second = (float((found[name] or '0').replace(',', '.')) for name in ('hour', 'minute', 'second'))
    if hour > (12 if found['half'] else 24) or minute >= 60 or second >= 60:
        return None
    if found['half']:
        hour = hour % 12 + 12 * (found['half'] in 'pP')
    offset = 0 if found['zone'] else None
    if found['sign']:
        offset = int(f'{found["sign"]}1') * (60 * int(found['hours']) + int(found['minutes'] or 0))
    day = re.sub(r'^(\d{4})(\d\d)(\d\d)$', r'\1 \2 \3', _WEEKDAY.sub('', found['day'].lower()))
    fields = ' '.join(number or word for number, word in _FIELD.findall(day))
    return _Stamp(fields, round((3600 * hour + 60 * minute + second) * 1e6), offset)


def _days(day: str, order: str) -> int | None:
    """Since 1970."""
    for pattern in ORDERS[order]:
        if pattern.count(' ') == day.count(' '):
            try:
                return (datetime.strptime(day, pattern).date() - _EPOCH).days
            except ValueError:
                continue
    return None
