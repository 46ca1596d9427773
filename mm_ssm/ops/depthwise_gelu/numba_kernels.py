"""A depthwise 3×3 convolution and GELU in one pass, vectorised along the channels.

Maps are matrices with a row a cell. `table` has a row for each of the nine taps, one of zeros, and the bias.
"""

from typing import Any

import numpy as np

from ..cpu.functions import normal
from ..cpu.jit import inlined, kernel
from ..cpu.simd import load, store
from ..cpu.threads import share_of

LANES = 16
ZEROS, BIAS, TABLE_ROWS = 9, 10, 11


@inlined
def _cells(part: int, parts: int, x: np.ndarray) -> Any:
    start, stop = share_of(part, parts, len(x))
    return range(start, stop)


@inlined
def _neighbour(cell: int, row: int, column: int, height: int, width: int, tap: int) -> tuple[int, int]:
    """The cell that a tap reads, and its row in the table. Outside the map it is the cell itself, times zero."""
    dy, dx = tap // 3 - 1, tap % 3 - 1
    inside = (row + dy >= 0) & (row + dy < height) & (column + dx >= 0) & (column + dx < width)
    return cell + inside * (dy * width + dx), ZEROS + inside * (tap - ZEROS)


@inlined
def _window(cell: int, height: int, width: int) -> Any:
    at = cell, cell // width % height, cell % width, height, width
    top = _neighbour(*at, 0), _neighbour(*at, 1), _neighbour(*at, 2)
    middle = _neighbour(*at, 3), _neighbour(*at, 4), _neighbour(*at, 5)
    return top + middle + (_neighbour(*at, 6), _neighbour(*at, 7), _neighbour(*at, 8))


@inlined
def _convolve(x: np.ndarray, table: np.ndarray, window: Any, c: int) -> Any:
    total = load(table, BIAS, c, LANES)
    for n in range(9):
        total += load(x, window[n][0], c, LANES) * load(table, window[n][1], c, LANES)
    return total


@kernel
def convolve(
    part: int, parts: int, x: np.ndarray, table: np.ndarray, height: int, width: int, gelu: bool, out: np.ndarray
) -> None:
    for cell in _cells(part, parts, x):
        window = _window(cell, height, width)
        # Two loops, because one has too long a chain for the processor to overlap its turns.
        for c in range(0, x.shape[1], LANES):
            store(out, cell, c, _convolve(x, table, window, c))
        for c in range(0, x.shape[1] if gelu else 0, LANES):
            z = load(out, cell, c, LANES)
            store(out, cell, c, z * normal(z)[0])


@kernel
def backward(
    part: int,
    parts: int,
    x: np.ndarray,
    table: np.ndarray,
    height: int,
    width: int,
    dout: np.ndarray,
    dz: np.ndarray,
    dtables: np.ndarray,
) -> None:
    """The gradient before GELU, and this part's share of the table's, which it adds to its own rows of `dtables`."""
    dtable = dtables[part * TABLE_ROWS : (part + 1) * TABLE_ROWS]
    for cell in _cells(part, parts, x):
        window = _window(cell, height, width)
        for c in range(0, x.shape[1], LANES):
            store(dz, cell, c, _convolve(x, table, window, c))
        for c in range(0, x.shape[1], LANES):
            z = load(dz, cell, c, LANES)
            below, density = normal(z)
            store(dz, cell, c, load(dout, cell, c, LANES) * (below + z * density))
        for c in range(0, x.shape[1], LANES):
            grad = load(dz, cell, c, LANES)
            store(dtable, BIAS, c, load(dtable, BIAS, c, LANES) + grad)
            for n in range(9):
                source, tap = window[n]
                store(dtable, tap, c, load(dtable, tap, c, LANES) + grad * load(x, source, c, LANES))
