"""The table of what is timed, and the speed-up over each peer that we aim at."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from . import contenders, hamsa

TARGETS = {
    'cpu': {'mambapy': 50, 'loop': 50, 'eager': 4, 'plain': 4},
    'cuda': {'mamba-ssm': 2, 'eager': 8, 'sdpa': 2, 'plain': 4},
}

_EVERY_SIZE = (2, 64, 64), (1, 175, 263)  # for each backbone: a small batch, and an image that nobody tuned for


class Case(NamedTuple):
    build: Callable[..., contenders.Contest]
    shape: str
    arguments: tuple

    @property
    def work(self) -> str:
        return self.build.__name__


def _op(build: Callable[..., contenders.Contest], arch: str, batch: int, length: int, stage: int) -> Case:
    return Case(build, f'{arch} stage {stage + 1}, batch {batch}, L {length}', (arch, batch, length, stage))


def _model(build: Callable[..., contenders.Contest], arch: str, batch: int, height: int, width: int) -> Case:
    return Case(build, f'{arch}, batch {batch}, {height} x {width}', (arch, batch, (height, width)))


def toy_cases() -> Iterator[Case]:
    """One of each kind, to rehearse the runner."""
    yield from (_op(build, 'tiny', 2, 37, 0) for build in (contenders.scan, contenders.affinity))
    yield _op(hamsa.spectral, 's', 2, 37, 0)
    for build in (contenders.inference, contenders.training):
        yield _model(build, 'tiny', 2, 40, 33)


def cases(device: str) -> Iterator[Case]:
    gpu = device == 'cuda'
    for build in (contenders.scan, contenders.affinity):
        # At 512 px and batch 8 the eager affinity needs 20 GB, so that size is for GPUs.
        for pixels, batch in [(256, 1), (256, 8), (512, 1), *[(512, 8)] * gpu]:
            yield from (_op(build, 'base', batch, (pixels >> stage + 2) ** 2, stage) for stage in range(4))
        yield _op(build, 'tiny', 8, 32 * 32, 0)
        # Sizes that nobody tuned for: 584 × 565 px, 350 × 525 px, a prime and 2048 × 2048 px.
        yield _op(build, 'base', 1, 146 * 142, 0)
        yield _op(build, 'small', 3, 44 * 66, 1)
        yield _op(build, 'small', 1, 10007, 0)
        yield _op(build, 'base' if gpu else 'tiny', 1, 262144, 0)
    for (height, width), batch in ((224, 224), 1), ((224, 224), 128 if gpu else 16), ((800, 1344), 2 if gpu else 1):
        yield from (_op(hamsa.spectral, 's', batch, height * width >> 2 * stage + 4, stage) for stage in range(4))
    yield _op(hamsa.spectral, 's', 1, 146 * 142, 0)
    yield _op(hamsa.spectral, 's', 3, 44 * 66, 1)
    yield _op(hamsa.spectral, 's', 1, 10007, 0)
    for batch in 1, 128 if gpu else 16:
        yield _model(hamsa.hamsa_inference, 's', batch, 224, 224)
    yield _model(hamsa.hamsa_gradients, 's', 128 if gpu else 4, 224, 224)
    for build in () if gpu else (hamsa.hamsa_sizes_inference, hamsa.hamsa_sizes_training):
        for arch in 's', 'b', 'l', 'plain ti', 'plain xs', 'plain s', 'plain b':
            yield from (_model(build, arch, *size) for size in _EVERY_SIZE)
    for build in (contenders.inference, contenders.training):
        if gpu:
            yield _model(build, 'base', 1 if build is contenders.inference else 8, 512, 512)
        else:
            yield _model(build, 'tiny', 8, 128, 128)
            yield _model(build, 'tiny', 1, 584, 565)
            for arch in 'small', 'base':
                yield from (_model(build, arch, *size) for size in _EVERY_SIZE)
            yield _model(build, 'base', 1, 256, 256)
            yield _model(build, 'base', 1, 512, 512)
    if gpu:
        yield _model(contenders.graphed_inference, 'base', 1, 512, 512)
