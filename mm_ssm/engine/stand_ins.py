"""Inert stand-ins for the objects that stock mmengine pickles into a checkpoint.

Allowing the real ones would hand a checkpoint `getattr`, numpy's object arrays and a class-wide table of log functions.
"""

from typing import Any

import numpy as np


class Discarded:
    """Takes the place of the log history and of bound methods, which no run needs back."""

    def __init__(self, *args: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class DType:
    def __init__(self, code: str, *flags: object) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = state[1] + self.code  # byte order


class Array:
    """An array's numbers as nested lists. `frombuffer` refuses to make objects."""

    def __init__(self, *args: object) -> None:
        self.items: Any = []

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, data = state
        self.items = np.frombuffer(data, dtype.code).reshape(shape, order='F' if fortran else 'C').tolist()


def scalar(dtype: DType, data: bytes) -> Any:
    return np.frombuffer(data, dtype.code).item()


STAND_INS: dict[str, Any] = {
    'mmengine.logging.history_buffer.HistoryBuffer': Discarded,
    'mmengine.optim.scheduler.param_scheduler.OneCycleParamScheduler': Discarded,
    'builtins.getattr': Discarded,
    'numpy.ndarray': Array,
    'numpy.dtype': DType,
    'numpy.core.multiarray._reconstruct': Array,  # numpy 1
    'numpy.core.multiarray.scalar': scalar,
    'numpy._core.multiarray._reconstruct': Array,  # numpy 2
    'numpy._core.multiarray.scalar': scalar,
}
