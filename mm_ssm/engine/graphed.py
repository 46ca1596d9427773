"""Low-latency inference on a GPU. At batch 1, launching GeoSemba's small kernels takes longer than running them."""

import copy
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from ..layers import CPMBlock


class GraphedModel:
    """A copy of `model` in eval mode, compiled and recorded as one CUDA graph for inputs like `example`.

    `model` takes one tensor and returns tensors. Later changes to its weights do not reach the copy.
    """

    def __init__(self, model: nn.Module, example: Tensor) -> None:
        if not example.is_cuda:
            raise ValueError(f'example must be on a CUDA device, got {example.device}')
        self._model, self._input = copy.deepcopy(model).eval(), example.detach().clone()
        self._graph = torch.cuda.CUDAGraph()
        main, side = torch.cuda.Stream(example.device), torch.cuda.Stream(example.device)
        for block in [module for module in self._model.modules() if isinstance(module, CPMBlock)]:
            # SSR and CAR do not depend on each other, and neither fills the card.
            block.add_module('ssr', _Fork(block.ssr, side))
            block.add_module('car', _Join(block.car, side))
            block.compile(dynamic=False)
        # Autocast's cached copies of the weights would be freed while the graph still reads them.
        autocast = torch.autocast('cuda', enabled=torch.is_autocast_enabled(), cache_enabled=False)
        # Each width and input layout compiles apart, which passes torch's limit of 8.
        with torch.no_grad(), autocast, torch._dynamo.config.patch(cache_size_limit=64), torch.cuda.device(main.device):
            main.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(main):
                self._model(self._input)
            with torch.cuda.graph(self._graph, stream=main):
                self._output = self._model(self._input)

    def __call__(self, images: Tensor) -> Any:
        if images.shape != self._input.shape:
            raise ValueError(
                f'images must have shape {tuple(self._input.shape)} as recorded, got {tuple(images.shape)}'
            )
        with torch.no_grad(), torch.cuda.device(self._input.device):
            self._input.copy_(images)
            self._graph.replay()
            return tree_map_only(Tensor, Tensor.clone, self._output)  # the next call overwrites the graph's own


class _Branch(nn.Module):
    def __init__(self, module: nn.Module, side: torch.cuda.Stream) -> None:
        super().__init__()
        self.module, self.side = torch.compile(module, dynamic=False), side


class _Fork(_Branch):
    """Start `module` on the side stream. Its results are ready only after a `_Join`."""

    @torch.compiler.disable
    def forward(self, z: Tensor) -> Any:
        self.side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self.side):
            return self.module(z)


class _Join(_Branch):
    """Run `module`, then wait for the side stream."""

    @torch.compiler.disable
    def forward(self, z: Tensor) -> Any:
        result = self.module(z)
        torch.cuda.current_stream().wait_stream(self.side)
        return result
