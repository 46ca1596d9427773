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


def _stand_ins() -> list[Any]:
    table: dict[str, Any] = {
        'mmengine.logging.history_buffer.HistoryBuffer': Discarded,
        'mmengine.optim.scheduler.param_scheduler.OneCycleParamScheduler': Discarded,
        'builtins.getattr': Discarded,
        'numpy.ndarray': Array,
        'numpy.dtype': DType,
    }
    for core in ('numpy.core', 'numpy._core'):  # numpy 1, numpy 2
        table |= {f'{core}.multiarray._reconstruct': Array, f'{core}.multiarray.scalar': scalar}
    return [(stand_in, name) for name, stand_in in table.items()]


STAND_INS = _stand_ins()
