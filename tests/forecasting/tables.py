"""Small tables to write in any spelling."""

from datetime import datetime, timedelta

import numpy as np

START = datetime(2024, 2, 27)  # a leap day and a change of month follow


def hours(count, start=START):
    return [start + timedelta(hours=hour) for hour in range(count)]


def series(count, columns=2, seed=0):
    """A daily cycle, a level that drifts back, and noise, in thousands and in units."""
    random = np.random.default_rng(seed)
    drift = np.zeros((count, columns))
    for row in range(1, count):
        drift[row] = 0.95 * drift[row - 1] + random.normal(0, 0.3, columns)
    cycle = np.sin(2 * np.pi * np.arange(count)[:, None] / 24 + np.arange(columns))
    return ((cycle + drift) * np.resize([2000, 1], columns)).round(2)


def lines(times, values, names=('load', 'heat'), stamp='{:%Y-%m-%d %H:%M:%S}'.format, number=str, delimiter=','):
    rows = ([stamp(time), *map(number, row)] for time, row in zip(times, np.asarray(values).tolist(), strict=True))
    return [delimiter.join(row) for row in (['date', *names], *rows)]


def write(path, rows, encoding='utf-8', end='\n'):
    path.write_bytes((end.join(rows) + end).encode(encoding))
    return path
