"""The step from one row's time to the next."""

from dataclasses import dataclass
from typing import Any

import numpy as np

SECONDS = {'day': 86400, 'hour': 3600, 'minute': 60, 'second': 1, 'millisecond': 1e-3, 'microsecond': 1e-6}
DAY = np.timedelta64(1, 'D')


@dataclass(frozen=True)
class Step:
    count: int
    unit: str  # one of SECONDS, 'weekday' or 'month'
    month_day: int = 31  # the day that the last of a month stands for, such as the 30th for 28 February

    def __str__(self) -> str:
        return f'{self.count} {self.unit}{"s" * (self.count != 1)}'

    def after(self, times: Any, steps: Any = 1) -> np.ndarray:
        """The times, datetime64[us], that many steps later."""
        count, days = self.count * steps, times.astype('M8[D]')
        if self.unit == 'weekday':
            return np.busday_offset(days, count, roll='backward') + (times - days)
        if self.unit == 'month':
            months = times.astype('M8[M]')
            last = (months + count + 1).astype('M8[D]') - DAY
            day = np.where(_ends_month(days), self.month_day, _day_of_month(days))
            return np.minimum((months + count).astype('M8[D]') + (day - 1) * DAY, last) + (times - days)
        return times + count * np.timedelta64(round(SECONDS[self.unit] * 1e6), 'us')


def find_step(times: np.ndarray) -> tuple[Step, np.ndarray]:
    """The step that best fits ascending times, and the index of each time that is not one step after the last."""
    lengths, counts = np.unique(np.diff(times).astype(np.int64), return_counts=True)
    usual = max(1, int(lengths[(counts * (lengths > 0)).argmax()]))
    unit, size = next((unit, size) for unit, seconds in SECONDS.items() if not usual % (size := round(seconds * 1e6)))
    steps, days = [Step(usual // size, unit)], times.astype('M8[D]')
    if steps[0] == Step(1, 'day') and np.is_busday(days).all():
        steps.append(Step(1, 'weekday'))
    elif unit == 'day' and steps[0].count >= 28:
        month_day = 31 if _ends_month(days).all() else int(_day_of_month(days).max())
        steps.insert(0, Step(round(steps[0].count / 30.44), 'month', month_day))
    fits = [(step, np.flatnonzero(step.after(times[:-1]) != times[1:]) + 1) for step in steps]
    return min(fits, key=lambda fit: len(fit[1]))


def spell(times: np.ndarray) -> list[str]:
    """ISO 8601 with a space, which spreadsheets read, and no finer than the times need."""
    unit: Any = next(unit for unit in ('D', 's', 'ms', 'us') if (times.astype(f'M8[{unit}]') == times).all())
    return [text.replace('T', ' ') for text in np.datetime_as_string(times, unit)]


def _day_of_month(days: np.ndarray) -> np.ndarray:
    return (days - days.astype('M8[M]')) // DAY + 1


def _ends_month(days: np.ndarray) -> np.ndarray:
    return _day_of_month(days + DAY) == 1
