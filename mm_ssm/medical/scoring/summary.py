"""The scores of many cases: means, intervals, and a table of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..scores import overlap_measures
from .case import EMPTY_RULE, MEASURES, TOLERANCE, CaseScore

RESAMPLES, AT_ONCE = 2000, 50


class View(NamedTuple):
    """What a picture of a case needs. The image is 8-bit grey or RGB. Volumes have their slices first."""

    image: np.ndarray | None
    prediction: np.ndarray
    truth: np.ndarray
    spacing: Sequence[float] | None = None


@dataclass(frozen=True)
class Scores:
    """`classes` has no background. `notes` say what was scored and how it was read. `view` loads a case by name."""

    cases: Sequence[CaseScore]
    classes: Sequence[str]
    tolerance: float = TOLERANCE
    notes: Sequence[str] = ()
    view: Callable[[str], View] | None = None

    @property
    def unit(self) -> str | None:
        """Of distances: 'mm', 'px', or None if only some cases have a spacing."""
        units = {case.unit for case in self.cases}
        return units.pop() if len(units) == 1 else None

    @property
    def measures(self) -> dict[str, str]:
        """The key and heading of each measure that has a mean: millimetres and pixels have none in common."""
        if self.unit is None or self.cases[0].surfaces is None:
            return dict(list(MEASURES.items())[:4])
        return MEASURES | {'hd95': f'HD95 ({self.unit})'}

    def summary(self, intervals: bool = True) -> dict[str, Any]:
        """Plain data. Scores are in percent, and None where there is no case to take a mean of."""
        means = partial(self._means, with_intervals=intervals)
        pooled = np.sum([case.counts for case in self.cases], axis=0)
        pooled_dice = overlap_measures(pooled)[:, 0]
        classes = {
            name: means([case.by_class[index] for case in self.cases if case.marked[index]])
            | {'pooled_dice': float(pooled_dice[index]) if pooled[:, index].any() else None}
            for index, name in enumerate(self.classes)
        }
        return means([case.mean() for case in self.cases]) | {
            'pooled_dice': float(CaseScore('', pooled).mean()[0]),
            'lesion': means([case.mean(labelled_only=True) for case in self.cases if case.counts[2].any()]),
            'classes': classes,
            'empty_truths': sum(not case.counts[2].any() for case in self.cases),
            'empty_predictions': sum(not case.counts[1].any() for case in self.cases),
            'unit': self.unit,
            'tolerance': self.tolerance,
            'empty_rule': EMPTY_RULE,
            'notes': list(self.notes),
        }

    def groups(self, summary: dict[str, Any]) -> list[tuple[str, dict[str, Any]]]:
        """The parts of `summary` that differ from each other, each under a heading."""
        groups = [('All cases', summary)]
        if summary['empty_truths']:
            groups.append(('With foreground', summary['lesion']))
        if len(self.classes) > 1:
            groups += summary['classes'].items()
        return [(heading, group) for heading, group in groups if group['cases']]

    def method(self, summary: dict[str, Any]) -> list[str]:
        """The sentences that belong under a table of `summary`."""
        lines = [
            f'Means over cases, in percent, with 95% bootstrap intervals. Pooled Dice {summary["pooled_dice"]:.2f}.'
        ]
        if self.unit is None:
            lines.append('Only some cases have a spacing, so HD95 and surface Dice are given for each case alone.')
        elif 'hd95' in self.measures:
            lines.append(f'Surface Dice counts the boundary within {self.tolerance:g} {self.unit} of the other.')
        empty = 'Empty masks: {empty_truths} in the truth, {empty_predictions} predicted. '.format(**summary)
        return [*lines, empty + EMPTY_RULE, *self.notes]

    def __str__(self) -> str:
        summary = self.summary()
        rows = [['', 'Cases', *self.measures.values()]]
        for heading, group in self.groups(summary):
            rows.append([heading, str(group['cases']), *(f'{group[key]:.2f}' for key in self.measures)])
            if group['intervals']:
                rows.append(['', '', *('{:.1f}-{:.1f}'.format(*ends) for ends in group['intervals'].values())])
        first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
        table = ['  '.join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]
        return '\n'.join([*table, '', *self.method(summary)])

    def _means(self, rows: list[np.ndarray], with_intervals: bool) -> dict[str, Any]:
        keys = self.measures
        values = np.array([row[: len(keys)] for row in rows])
        means = values.mean(axis=0).tolist() if rows else [None] * len(keys)
        intervals = None
        if with_intervals and len(rows) > 1:
            intervals = dict(zip(keys, bootstrap(values).tolist(), strict=True))
        return {'cases': len(rows), **dict(zip(keys, means, strict=True)), 'intervals': intervals}


def bootstrap(values: np.ndarray) -> np.ndarray:
    """The 95% percentile interval of each column's mean, as (columns, 2). The rows' order does not matter."""
    columns = np.sort(values.T, axis=1)
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(values), size=(AT_ONCE, len(values))) for _ in range(RESAMPLES // AT_ONCE))
    means = np.hstack([columns.take(drawn, axis=1).mean(axis=2) for drawn in draws])
    return np.percentile(means, [2.5, 97.5], axis=1).T
