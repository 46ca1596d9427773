"""Reading an `arch` argument, and GeoSemba's sizes, which its backbone and decoder share."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

Arch = TypeVar('Arch')

_CHOICES = {'stem': ('patch', 'conv'), 'skip': ('z', 'u')}


def parse_arch(arch: str | Mapping[str, Any] | Arch, kind: type[Arch], named: Mapping[str, Arch]) -> Arch:
    """A name from `named`, a dict of the fields of the dataclass `kind`, or an instance of it."""
    if isinstance(arch, kind):
        return arch
    if isinstance(arch, Mapping):
        keys = list(kind.__annotations__)
        if unknown := [key for key in arch if key not in keys]:
            raise ValueError(f'arch has unknown keys {unknown}; the keys are {", ".join(keys)}')
        return kind(**arch)
    if not isinstance(arch, str) or arch not in named:
        raise ValueError(f'arch must be one of {", ".join(named)} or a dict, got {arch!r}')
    return named[arch]


def check_positive(arch: object, *names: str) -> None:
    for name in names:
        if not isinstance(getattr(arch, name), int) or getattr(arch, name) < 1:
            raise ValueError(f'arch: {name} must be a positive int, got {getattr(arch, name)!r}')


@dataclasses.dataclass(frozen=True)
class GeoSembaArch:
    """The keys of a dict `arch`. The defaults are `base`, which keeps to the paper's equations."""

    width: int = 96  # C: the stages have C, 2C, 4C and 8C channels
    depths: Sequence[int] = (2, 2, 2, 2)
    decoder_depths: Sequence[int] = (2, 2, 2, 2)  # finest stage first, like `depths`
    states: int = 16  # N
    groups: int = 12  # G
    support: int = 32  # R
    key_size: int = 7  # S
    keep_ratio: float = 2 / 3  # K
    prototypes: int = 7  # M
    mlp_ratio: float = 4
    head_width: int = 24  # channels after the decoder's ×4 expansion
    stem: str = 'patch'  # 'patch': one 4×4 convolution; 'conv': two 3×3 convolutions of stride 2
    skip: str = 'z'  # what D multiplies: the block's normalised input, or CAR's output
    project: bool = False  # LayerNorm and a linear layer on the scan's output

    def __post_init__(self) -> None:
        check_positive(self, 'width', 'states', 'groups', 'support', 'key_size', 'prototypes', 'head_width')
        for name in ('depths', 'decoder_depths'):
            depths = getattr(self, name)
            if not isinstance(depths, Sequence) or len(depths) != 4 or min(depths) < 0:
                raise ValueError(f'arch: {name} must be four block counts, got {depths!r}')
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f'arch: {name} must be one of {choices}, got {getattr(self, name)!r}')
        if self.width % self.groups:
            raise ValueError(f'arch: width {self.width} must be a multiple of groups {self.groups}')
        if not 1 <= self.keep <= self.key_size**2:
            raise ValueError(f'arch: keep_ratio {self.keep_ratio} keeps {self.keep} of {self.key_size**2} scores')

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(self.width << stage for stage in range(4))

    @property
    def keep(self) -> int:
        # The margin stops a product such as 0.29 × 100 from rounding down to 28.
        return int(self.keep_ratio * self.key_size**2 + 1e-9)

    @classmethod
    def parse(cls, arch: 'str | Mapping[str, Any] | GeoSembaArch') -> 'GeoSembaArch':
        return parse_arch(arch, cls, GEOSEMBA_ARCHS)


_SMALL = GeoSembaArch(width=48, groups=6, support=16, head_width=16, stem='conv', skip='u', project=True)
GEOSEMBA_ARCHS = {
    'tiny': dataclasses.replace(
        _SMALL,
        width=24,
        depths=(1, 1, 1, 1),
        decoder_depths=(1, 1, 1, 1),
        states=8,
        groups=3,
        support=8,
        mlp_ratio=2,
        head_width=8,
    ),
    'small': _SMALL,
    'base': GeoSembaArch(),
}
