"""A token-wise program. Its steps read and write rows of one matrix, which has a column for each token of a tile."""

from typing import NamedTuple

READ, WRITE, LINEAR, AFFINE, ADD, MULTIPLY, NORMALISE, SOFTMAX, GELU, TANH, SOFTPLUS, CLAMP, SCALE = range(13)
# What the backward pass does to get a step's result again.
SKIP, RECOMPUTE, RESTORE = range(3)


class Step(NamedTuple):
    kind: int
    row: int  # the first of the result's
    width: int
    a: int = 0  # the operands' first rows and their widths; a `b` of one row is broadcast
    a_width: int = 0
    b: int = 0
    b_width: int = 0
    tensor: int = -1  # the number of the map that is read or written, or of the weight
    bias: int = -1
    low: float = 0.0  # the bounds of CLAMP; `low` is also the factor of SCALE and the epsilon of NORMALISE
    high: float = 0.0

    @property
    def rows(self) -> int:
        """After the result, an activation keeps its slope, and NORMALISE the reciprocal of the deviation."""
        return (
            0 if self.kind == WRITE else 2 * self.width if self.kind >= GELU else self.width + (self.kind == NORMALISE)
        )
