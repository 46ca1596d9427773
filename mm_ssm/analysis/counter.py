"""Counting one forward pass on the meta device, where tensors have shapes and no values, so no kernel runs."""

import copy
import functools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from mmengine.model import revert_sync_batchnorm
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten

from ..layers import SASS, CPMBlock
from .formulas import FORMULAS, MOVES, attention_macs, sass_macs
from .passes import run_network


@dataclass(frozen=True)
class Cost:
    """A model's size, and the multiply-accumulates of one pass in eval mode."""

    shape: tuple[int, ...]  # of the input
    parameters: int
    macs: int
    kinds: dict[str, int]  # MACs by kind of operator
    parts: dict[str, dict[str, int]]  # the parameters and MACs of each top-level module
    uncounted: dict[str, int]  # calls of each operator that is not in `macs`
    unused: list[str]  # modules whose parameters are counted, but which the pass never reached


def count_model(model: nn.Module, shape: Sequence[int]) -> Cost:
    """Count a backbone, a host's model or any module of one tensor, such as (1, 3, 224, 224). It is left as it was."""
    with torch.inference_mode(False), torch.no_grad():  # inference mode would hide the products inside `linear`
        model = revert_sync_batchnorm(copy.deepcopy(model).to('meta'))
        model.eval()
        tally = _Tally(model)
        with _Attention(tally), tally:
            skipped = run_network(model, torch.empty(*shape, device='meta'))
    parts = {
        name: dict(parameters=_size(part), macs=tally.parts[name])
        for name, part in model.named_children()
        if _size(part) or tally.parts[name]
    }
    return Cost(
        shape=tuple(shape),
        parameters=_size(model),
        macs=tally.kinds.total(),
        kinds=dict(tally.kinds.most_common()),
        parts=parts,
        uncounted=dict((tally.uncounted + Counter(skipped)).most_common()),
        unused=list(_unused(model, tally.reached)),
    )


class _Tally(TorchDispatchMode):
    """Sees every operator. It takes over `model`, whose modules it changes to report to it."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.kinds: Counter[str] = Counter()
        self.parts: Counter[str] = Counter()
        self.uncounted: Counter[str] = Counter()
        self.reached: set[int] = set()  # ids of parameters
        self.part = ''
        # `forward` is replaced and not hooked, since the hosts call some heads' `forward` directly.
        for name, module in model.named_modules():
            if isinstance(module, CPMBlock):
                module.scan_backend = 'auto'  # the others do not go through the operator
            forward = functools.partial(self._sass, module) if isinstance(module, SASS) else module.forward
            module.forward = functools.partial(self._within, name.partition('.')[0], forward)

    def add(self, kind: str, macs: int) -> None:
        self.kinds[kind] += macs
        self.parts[self.part] += macs

    def _within(self, part: str, forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        outer, self.part = self.part, part
        result = forward(*args, **kwargs)
        self.part = outer
        return result

    def _sass(self, sass: SASS, x: Tensor) -> Tensor:
        for kind, macs in sass_macs(sass, x).items():
            self.add(kind, macs)
        self.uncounted['SASS gating'] += (sass.w_g is not None) + (sass.w_2 is not None)
        self.reached.update(map(id, sass.parameters()))
        return torch.empty_like(x)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        out, name = func(*args, **kwargs or {}), func.overloadpacket.__name__
        self.reached.update(id(item) for item in tree_flatten((args, kwargs))[0] if isinstance(item, nn.Parameter))
        if name in FORMULAS:
            kind, formula = FORMULAS[name]
            self.add(kind, formula(out, *args))
        elif not func.is_view and name not in MOVES:
            self.uncounted[name.strip('_').removeprefix('native_')] += 1
        return out


class _Attention(TorchFunctionMode):
    """Catches attention before torch breaks it into plain products."""

    def __init__(self, tally: _Tally) -> None:
        super().__init__()
        self.tally = tally

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self._attend if func is F.scaled_dot_product_attention else func)(*args, **kwargs or {})

    def _attend(self, query: Tensor, key: Tensor, value: Tensor, *_: Any, **__: Any) -> Tensor:
        self.tally.add('attention', attention_macs(query, key, value))
        self.tally.uncounted['softmax'] += 1
        return query.new_empty(*query.shape[:-1], value.shape[-1])


def _size(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def _unused(module: nn.Module, reached: set[int], prefix: str = '') -> Iterator[str]:
    for name, child in module.named_children():
        if reached.intersection(map(id, child.parameters())):
            yield from _unused(child, reached, f'{prefix}{name}.')
        elif _size(child):
            yield prefix + name
