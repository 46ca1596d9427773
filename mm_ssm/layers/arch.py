"""Reading an `arch` argument, and GeoSemba's sizes, which its backbone and decoder share."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

Arch = TypeVar('Arch')

_CHOICES = {'stem': ('patch', 'conv', 'narrow'), 'resample': ('patch', 'conv'), 'skip': ('z', 'u')}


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
    stem: str = 'patch'  # one 4×4 convolution; 'conv': two 3×3 of stride 2; 'narrow': the first with `stem_width`
    skip: str = 'z'  # what D multiplies: the block's normalised input, or CAR's output
    project: bool = False  # LayerNorm and a linear layer on the scan's output
    convs: Sequence[int] = (0, 0, 0, 0)  # residual 3×3 convolutions, before a stage's CPM blocks
    decoder_convs: Sequence[int] = (0, 0, 0, 0)
    resample: str = 'patch'  # linear layers on patches; 'conv': 3×3 convolutions going down, and copies going up

    def __post_init__(self) -> None:
        check_positive(self, 'width', 'states', 'groups', 'support', 'key_size', 'prototypes', 'head_width')
        for name in ('depths', 'decoder_depths', 'convs', 'decoder_convs'):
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
    def stem_width(self) -> int:
        """Channels of the narrow stem's map at stride 2."""
        return -(-2 * self.width // 3)

    @property
    def keep(self) -> int:
        # The margin stops a product such as 0.29 × 100 from rounding down to 28.
        return int(self.keep_ratio * self.key_size**2 + 1e-9)

    @classmethod
    def parse(cls, arch: 'str | Mapping[str, Any] | GeoSembaArch') -> 'GeoSembaArch':
        return parse_arch(arch, cls, GEOSEMBA_ARCHS)


# Checkpoints of 0.1 and 0.2 hold these, which have CPM blocks in every stage.
_SMALL_0_2 = GeoSembaArch(width=48, groups=6, support=16, head_width=16, stem='conv', skip='u', project=True)
_TINY_SIZES: dict[str, Any] = dict(width=24, states=8, groups=3, support=8, mlp_ratio=2, head_width=8)
_SMALL = dataclasses.replace(
    _SMALL_0_2,
    depths=(0, 0, 2, 1),
    convs=(1, 1, 1, 0),
    decoder_depths=(0, 0, 0, 0),
    decoder_convs=(2, 2, 2, 0),
    stem='narrow',
    resample='conv',
)
GEOSEMBA_ARCHS = {
    'tiny': dataclasses.replace(_SMALL, **_TINY_SIZES, depths=(0, 0, 1, 1)),
    'small': _SMALL,
    'base': GeoSembaArch(),
    'tiny-0.2': dataclasses.replace(_SMALL_0_2, **_TINY_SIZES, depths=(1, 1, 1, 1), decoder_depths=(1, 1, 1, 1)),
    'small-0.2': _SMALL_0_2,
}
EARLIER_ARCHS = {'tiny': 'tiny-0.2', 'small': 'small-0.2'}


def has_earlier_layout(names: Collection[str]) -> bool:
    """Whether these weights are of a GeoSemba with the stem 'conv' and a CPM block first, as those two have."""
    return all(any(name.endswith(end) for name in names) for end in ('stem.convs.3.bias', 'stages.0.0.A_log'))
