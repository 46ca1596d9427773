"""The order of the probes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import metadata

from packaging.requirements import InvalidRequirement, Requirement

from .parts import PARTS
from .probe import Result, probe
from .remedies import Findings


def examine(show: Callable[[str, Result], None], backends: bool = True) -> Findings:
    """Try every part, then every back end. `show` gets each result as it comes."""
    results: dict[str, Result] = {}

    def run(steps: Sequence[str]) -> None:
        for step, result in probe(steps):
            results[step] = result
            show(step, result)

    run(list(PARTS))
    if results['torch'].state == 'ok':
        run(['devices', 'plan'])
        steps = results['plan'].value if backends and results['plan'].state == 'ok' else []
        if len(results['devices'].value or ()) > 1 and results['mmdet'].state == 'ok':
            steps = ['mmcv on cuda', *steps]
        run(steps)
    return Findings(results, {name: part.installed() for name, part in PARTS.items()}, _need_numpy_2())


def _need_numpy_2() -> tuple[str, ...]:
    names = set()
    for distribution in metadata.distributions():
        with suppress(InvalidRequirement):
            for needed in (Requirement(text) for text in distribution.requires or () if text.startswith('numpy')):
                applies = needed.name == 'numpy' and (not needed.marker or needed.marker.evaluate({'extra': ''}))
                if applies and '1.26.4' not in needed.specifier:
                    names.add(distribution.name)
    return tuple(sorted(names))
