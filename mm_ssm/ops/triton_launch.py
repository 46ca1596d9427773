"""What the Triton back ends share."""

from typing import Any

import torch


def launch(kernel: Any, programs: int, /, *arguments: Any, **constants: Any) -> None:
    """Run `kernel` on the card that holds its first argument; Triton alone would use the current one.

    Grids have one axis, because the other two end at 65,535.
    """
    with torch.cuda.device(arguments[0].get_device()):
        kernel[(programs,)](*arguments, **constants)


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def power_of_two(size: int) -> int:
    """The smallest power of two that holds `size`."""
    return 1 << (size - 1).bit_length()
