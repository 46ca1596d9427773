"""HAMSA's sizes."""

import dataclasses
from collections.abc import Sequence

from .arch import check_positive


@dataclasses.dataclass(frozen=True)
class HAMSAArch:
    """The keys of a pyramid's dict `arch`. The defaults are `s`."""

    stem_width: int = 32
    widths: Sequence[int] = (64, 128, 320, 448)
    depths: Sequence[int] = (3, 4, 6, 3)
    heads: Sequence[int] = (2, 4, 10, 14)  # of the stages that use attention
    ffn_ratios: Sequence[float] = (8, 8, 4, 4)

    def __post_init__(self) -> None:
        check_positive(self, 'stem_width')
        for name, least in ('widths', 1), ('depths', 0), ('heads', 1), ('ffn_ratios', 1):
            values = getattr(self, name)
            if not isinstance(values, Sequence) or len(values) != 4 or min(values) < least:
                raise ValueError(f'arch: {name} must be four numbers from {least} up, got {values!r}')


@dataclasses.dataclass(frozen=True)
class PlainHAMSAArch:
    """The keys of a plain model's dict `arch`. The defaults are `s`."""

    width: int = 384
    layers: int = 19
    heads: int = 6  # of the layers that use attention
    ffn_ratio: float = 4
    patch_size: int = 16

    def __post_init__(self) -> None:
        check_positive(self, 'width', 'layers', 'heads', 'patch_size')
        if self.ffn_ratio < 1:
            raise ValueError(f'arch: ffn_ratio must be at least 1, got {self.ffn_ratio!r}')


HAMSA_ARCHS = {
    's': HAMSAArch(),
    'b': HAMSAArch(64, (64, 128, 320, 512), (3, 4, 12, 3), (2, 4, 10, 16)),
    'l': HAMSAArch(64, (96, 192, 384, 512), (3, 6, 18, 3), (3, 6, 12, 16)),
}
PLAIN_HAMSA_ARCHS = {
    'ti': PlainHAMSAArch(256, 12, 4),
    'xs': PlainHAMSAArch(384, 12, 6),
    's': PlainHAMSAArch(),
    'b': PlainHAMSAArch(512, 19, 8),
}
