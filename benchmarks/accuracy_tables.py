"""The accuracy runs as Markdown. Intervals are 95% bootstraps over the test cases, paired for a difference."""

from collections.abc import Iterable, Sequence

import numpy as np

RESAMPLES = 2000

Row = dict[str, str]


def _scores(row: Row) -> np.ndarray:
    return np.array(row['dice_by_case'].split(), float)


def with_interval(datasets: Sequence[np.ndarray], sign: str = '') -> str:
    """The mean over datasets of the mean over cases. Each dataset is resampled on its own."""
    random = np.random.default_rng(0)
    means = np.mean([random.choice(cases, (RESAMPLES, len(cases))).mean(1) for cases in datasets], axis=0)
    values = np.mean([cases.mean() for cases in datasets]), *np.percentile(means, (2.5, 97.5))
    return '{} ({} to {})'.format(*(f'{value:{sign}.1f}' for value in values))


def _markdown(heading: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    return '\n'.join(f'| {" | ".join(map(str, line))} |' for line in (heading, ['---'] * len(heading), *lines))


def comparison(rows: list[Row]) -> str:
    datasets = list(dict.fromkeys(row['dataset'] for row in rows))
    lines = []
    for name, chosen in *((name, [name]) for name in datasets), ('Mean', datasets):
        columns = zip(*([row for row in rows if row['dataset'] == dataset] for dataset in chosen), strict=True)
        peer, ours, half = ([_scores(row) for row in column] for column in columns)
        gains = (with_interval([a - b for a, b in zip(own, peer, strict=True)], '+') for own in (ours, half))
        lines.append([name, with_interval(peer), with_interval(ours), *gains])
    return _markdown(['Dataset', 'DynUNet', 'GeoSemba-tiny', 'Gain', 'Gain in half the time'], lines)


def variants(rows: list[Row]) -> str:
    """Each model beside the first. A case's score is its mean over the seeds, so intervals leave out their noise."""
    models = {row['model']: [other for other in rows if other['model'] == row['model']] for row in rows}
    cases = {model: np.mean([_scores(row) for row in own], axis=0) for model, own in models.items()}
    first = rows[0]['model']
    lines = (
        [
            model,
            ', '.join(f'{float(row["dice"]):.1f}' for row in own),
            with_interval([cases[model]]),
            '' if model == first else with_interval([cases[model] - cases[first]], '+'),
        ]
        for model, own in models.items()
    )
    return _markdown(['Model', 'Dice by seed', 'Mean', 'Change'], lines)


TABLES = {'comparison': comparison, 'ablation': variants, 'distillation': variants}
