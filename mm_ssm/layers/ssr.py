"""SSR, the Semantic-guided State Refiner: it gives the scan its Δ, B and C."""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..ops.tokenwise import tokenwise
from .prototypes import PrototypeGrouping

GAMMA = 0.5
# These bounds make the supplement's eq. 20 hold for any weights and input.
DELTA_MIN, DELTA_MAX = 1e-4, 10.0


def _hidden_width(width: int) -> int:
    return max(width // 16, 8)


def _gate(logits: Tensor) -> Tensor:
    # tanh keeps a gate within e^±2. Without it they multiply y by up to width · N², and base's activations reach 10³.
    return logits.tanh().softmax(-1) * logits.shape[-1]


class NexusAttention(nn.Module):
    """Step 2: let the prototype nodes exchange what they mean and where they are. Empty groups take no part."""

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = _hidden_width(width)
        self.semantic = nn.Sequential(nn.Linear(width, hidden), nn.GELU(), nn.Linear(hidden, width))
        self.fuse = nn.Linear(width, width)

    def forward(self, nodes: Tensor, centroids: Tensor, present: Tensor) -> Tensor:
        mean = (nodes * present[..., None]).sum(1, keepdim=True) / present.sum(1)[:, None, None]
        distance = (centroids[:, :, None] - centroids[:, None]).abs().sum(-1) * nodes.shape[1]  # (batch, M, M)
        closeness = torch.where(present[:, None], GAMMA**distance, -math.inf).softmax(-1)
        return self.fuse(nodes * self.semantic(mean) + closeness.to(nodes.dtype) @ nodes)


class ContextGates(nn.Module):
    """Step 3: softmax(MLP([z, F of its group])) over channels and over states, scaled so that uniform is 1."""

    def __init__(self, width: int, states: int) -> None:
        super().__init__()
        hidden = _hidden_width(width)
        # The MLP's first layer in two parts, so that the L × 2·width concatenation is never built.
        self.token = nn.Linear(width, hidden)
        self.prototype = nn.Linear(width, hidden, bias=False)
        self.channels = nn.Linear(hidden, width)
        self.states = nn.Linear(hidden, states)

    def forward(self, tokens: Tensor, members: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
        hidden = F.gelu(self.token(tokens) + members @ self.prototype(context))
        return _gate(self.channels(hidden)), _gate(self.states(hidden))


class SSR(nn.Module):
    """Map z to Δ (batch, L, width), B and C (batch, L, N). With `refine=False` they are Mamba's own."""

    def __init__(self, width: int, states: int, prototypes: int, refine: bool = True) -> None:
        super().__init__()
        rank = math.ceil(width / 16)
        self.sizes = [states, states, rank]
        self.project = nn.Linear(width, sum(self.sizes), bias=False)
        # Bare parameters, because a config's blanket init for Linear layers would zero the bias that sets Δ.
        self.delta_weight = nn.Parameter(torch.empty(width, rank).uniform_(-(rank**-0.5), rank**-0.5))
        delta = torch.empty(width).uniform_(math.log(0.001), math.log(0.1)).exp()
        self.delta_bias = nn.Parameter(delta.expm1().log())  # softplus⁻¹
        self.refine = refine
        if refine:
            self.grouping = PrototypeGrouping(width, prototypes)
            self.nexus = NexusAttention(width)
            self.gates = ContextGates(width, states)

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        members = context = None
        if self.refine:
            members, nodes, centroids, present = self.grouping(z)
            context = self.nexus(nodes, centroids, present)
        layers = (self.project, self.gates) if self.refine else (self.project,)
        return tokenwise(partial(self._modulate, members, context), layers, z.flatten(1, 2))

    def _modulate(
        self, members: Tensor | None, context: Tensor | None, tokens: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        B, C, low_rank = self.project(tokens).split(self.sizes, dim=-1)
        delta = F.softplus(F.linear(low_rank, self.delta_weight, self.delta_bias))
        if self.refine:
            channel_gate, state_gate = self.gates(tokens, members, context)
            delta, B, C = delta * channel_gate, B * state_gate, C * state_gate
        return delta.clamp(DELTA_MIN, DELTA_MAX), B, C
