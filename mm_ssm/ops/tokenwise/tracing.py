"""Recording a function of channels-last maps as a program. Each call is traced anew, so no record can go stale."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from . import steps
from .steps import Step

# A product with more weights than this is faster in torch, which packs them: measured on a Zen 3 with 512 kB a core.
MOST_WEIGHTS = 150_000


class Unsupported(Exception):
    """The function does something that the kernels cannot."""


@dataclass
class Program:
    cells: torch.Size
    steps: list[Step] = field(default_factory=list)
    tensors: list[Tensor] = field(default_factory=list)  # the maps that are read, and the weights
    rows: int = 0
    single: bool = True  # whether the function returns a map, and not a tuple

    def add(self, kind: int, width: int, *operands: 'Rows', **settings: Any) -> 'Rows':
        self.steps.append(
            step := Step(kind, self.rows, width, *[n for x in operands for n in (x.row, x.width)], **settings)
        )
        self.rows += step.rows
        return Rows(self, step.row, width)

    def number(self, tensor: Any, *shape: int) -> int:
        """The kernels go by addresses, so this is where each tensor is checked."""
        if tensor is None:
            return -1
        plain = type(tensor) in (Tensor, torch.nn.Parameter) and tensor.is_cpu and tensor.dtype == torch.float32
        _require(plain and tensor.shape == shape and tensor.numel() > 0)
        self.tensors.append(tensor.contiguous())
        return len(self.tensors) - 1

    def read(self, x: Any) -> 'Rows':
        if isinstance(x, Rows):
            return x
        _require(isinstance(x, Tensor) and x.ndim == len(self.cells) + 1)
        _require(all(size in (1, cells) for size, cells in zip(x.shape, self.cells, strict=False)))
        whole = x if x.shape[:-1] == self.cells else x.expand(*self.cells, -1)
        return self.add(steps.READ, x.shape[-1], tensor=self.number(whole, *self.cells, x.shape[-1]))


class Rows:
    """Stands in for a map while the function is traced."""

    def __init__(self, program: Program, row: int, width: int) -> None:
        self.program, self.row, self.width = program, row, width
        self.shape, self.ndim = (*program.cells, width), len(program.cells) + 1

    def __len__(self) -> int:
        return self.shape[0]

    def __getattr__(self, name: str) -> Any:
        raise Unsupported

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> 'Rows':
        _require(function in _FUNCTIONS and isinstance(args[0], Rows))
        return _FUNCTIONS[function](*args, **kwargs or {})

    def new_empty(self, *shape: int) -> Tensor:
        return self.program.tensors[0].new_empty(shape)

    def split(self, sizes: Sequence[int], dim: int) -> list['Rows']:
        _require(dim == -1 and sum(sizes) == self.width)
        return [Rows(self.program, self.row + sum(sizes[:n]), size) for n, size in enumerate(sizes)]

    def __add__(self, other: Any) -> 'Rows':
        return self._with(steps.ADD, other)

    def __mul__(self, other: Any) -> 'Rows':
        if isinstance(other, int | float):
            return self._then(steps.SCALE, low=other)
        if isinstance(other, Tensor) and other.ndim == 1:
            return self._affine(other, None)
        return self._with(steps.MULTIPLY, other)

    def tanh(self) -> 'Rows':
        return self._then(steps.TANH)

    def clamp(self, low: float, high: float) -> 'Rows':
        return self._then(steps.CLAMP, low=float(low), high=float(high))

    def softmax(self, dim: int) -> 'Rows':
        _require(dim == -1)
        return self._then(steps.SOFTMAX)

    def _then(self, kind: int, **settings: Any) -> 'Rows':
        return self.program.add(kind, self.width, self, **settings)

    def _with(self, kind: int, other: Any) -> 'Rows':
        other = self.program.read(other)
        _require(other.width in (1, self.width))
        return self.program.add(kind, self.width, self, other)

    def _affine(self, weight: Tensor, bias: Tensor | None) -> 'Rows':
        _require(weight is not None)
        number = self.program.number
        return self._then(steps.AFFINE, tensor=number(weight, self.width), bias=number(bias, self.width))


def _require(condition: bool) -> None:
    if not condition:
        raise Unsupported


def _linear(x: Rows, weight: Tensor, bias: Tensor | None = None) -> Rows:
    _require(weight.numel() <= MOST_WEIGHTS)
    width, number = len(weight), x.program.number
    return x.program.add(steps.LINEAR, width, x, tensor=number(weight, width, x.width), bias=number(bias, width))


def _layer_norm(x: Rows, shape: Sequence[int], weight: Tensor, bias: Tensor | None, eps: float) -> Rows:
    return x._then(steps.NORMALISE, low=eps)._affine(weight, bias)


def _gelu(x: Rows, approximate: str = 'none') -> Rows:
    _require(approximate == 'none')
    return x._then(steps.GELU)


def _softplus(x: Rows, *settings: float) -> Rows:
    _require(not settings)
    return x._then(steps.SOFTPLUS)


_FUNCTIONS: dict[Any, Callable[..., Rows]] = {
    F.linear: _linear,
    F.layer_norm: _layer_norm,
    F.gelu: _gelu,
    F.softplus: _softplus,
    torch.addcmul: lambda x, a, b: x + a * b,
}


def trace(function: Callable[..., Any], maps: Sequence[Tensor]) -> Program:
    program = Program(maps[0].shape[:-1])
    traced = {id(x): x for x in maps}
    rows = {key: program.read(x) for key, x in traced.items()}
    try:
        result = function(*(rows[id(x)] for x in maps))
    except TypeError as error:  # an operator or an argument that `Rows` lacks
        raise Unsupported from error
    program.single = not isinstance(result, tuple)
    for number, out in enumerate([result] if program.single else result):
        _require(isinstance(out, Rows))
        program.add(steps.WRITE, out.width, out, tensor=len(program.tensors) + number)
    return program
