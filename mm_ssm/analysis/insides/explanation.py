"""What `explain` found, and writing it as figures."""

import io
import os
import warnings
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...engine import RunError
from ...medical.files import STAMP
from .frames import Box, Frame
from .subjects import Prediction

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMATS = ('png', 'pdf', 'svg')
# Each figure, and the arrays that it draws.
FIGURES = {
    'input': (),
    'groups': ('groups',),
    'steps': ('steps', 'scan'),
    'affinity': ('affinity', 'scores', 'gathered'),
    'filters': ('taps', 'response'),
    'gates': ('pulse_gate', 'sagu_gate', 'branch_gate'),
    'attention': ('attention',),
    'field': ('field',),
}


@dataclass(frozen=True)
class Block:
    stride: int  # pixels of the network's input to a token
    cell: tuple[int, int] | None  # the (row, column) of the point's token; None for what belongs to the whole image
    arrays: dict[str, np.ndarray]  # see docs/explain.md


@dataclass(frozen=True)
class Explanation:
    """Positions are in pixels of the upright picture, from its top left corner."""

    name: str  # the image's stem
    model: str  # in words
    picture: np.ndarray  # (H, W, 1 or 3), from 0 to 255
    aspect: float  # a pixel's height over its width
    slice_index: int | None  # of a volume
    point: tuple[int, int]  # (x, y)
    prediction: Prediction
    inputs: np.ndarray  # (C, h, w): what the network took, which is one window if it slides
    frame: Frame  # where the pixels of `inputs` lie in the picture
    blocks: dict[str, Block]  # by their names in the model, then 'output'

    @property
    def seen(self) -> Box:
        """The part of the picture that `inputs` shows."""
        return self.frame.box(self.inputs.shape[1:]).within(Frame().box(self.picture.shape))

    @property
    def figures(self) -> list[str]:
        """The names of those that this model has something for."""
        found = {key for block in self.blocks.values() for key in block.arrays}
        return [name for name, keys in FIGURES.items() if not keys or found.intersection(keys)]

    def grid(self, block: Block) -> tuple[int, int]:
        """The rows and columns of a block's tokens."""
        return -(-self.inputs.shape[1] // block.stride), -(-self.inputs.shape[2] // block.stride)

    def radii(self, field: np.ndarray) -> list[int]:
        """The distances from the point, in the picture's pixels, that hold 50 and 90 percent of a field's sum."""
        rows, columns = (np.arange(size)[:, None] + 0.5 for size in field.shape)
        x, y = (
            self.frame.to_picture(cells)[:, axis] - self.point[axis] - 0.5 for axis, cells in enumerate((columns, rows))
        )
        held = np.bincount(np.ceil(np.hypot(x, y[:, None])).astype(int).ravel(), field.ravel()).cumsum()
        return np.searchsorted(held, np.multiply((0.5, 0.9), held[-1])).tolist()

    def draw(self, name: str) -> 'Figure':
        from .figures import draw

        if name not in self.figures:
            raise RunError(f'There is no figure {name!r} for these blocks, only {", ".join(self.figures)}.')
        return draw(self, name)

    def save(self, out: str | Path, format: str = 'png') -> dict[str, Path]:
        """Write each figure to the folder `out`. If one's name is taken, all get a number: nothing is replaced."""
        if format not in FORMATS:
            raise RunError(f'--format must be one of {", ".join(FORMATS)}; got {format!r}.')
        out = Path(out).expanduser()
        stem = self.name if self.slice_index is None else f'{self.name}_slice{self.slice_index}'
        stems = (stem if number == 1 else f'{stem}-{number}' for number in count(1))
        stem = next(s for s in stems if not any(os.path.lexists(out / f'{s}_{name}.{format}') for name in FIGURES))
        paths = {name: out / f'{stem}_{name}.{format}' for name in self.figures}
        try:
            out.mkdir(parents=True, exist_ok=True)
            for name, path in paths.items():
                content = self._render(name, format)
                with path.open('xb') as file:
                    file.write(content)
        except OSError as error:
            raise RunError(f'{out}: the figures cannot be written there ({error.strerror}).') from error
        return paths

    def _render(self, name: str, format: str) -> bytes:
        # The stamp keeps a figure in a dataset's folder from being taken for a scan.
        file, stamp = io.BytesIO(), {'Software': STAMP} if format == 'png' else None
        with warnings.catch_warnings():
            warnings.filterwarnings('ignore', 'Glyph .* missing')  # of a name in another script
            self.draw(name).savefig(file, format=format, metadata=stamp)
        return file.getvalue()
