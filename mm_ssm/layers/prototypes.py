"""SSR's first step: semantic prototype grouping."""

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn

from ..ops.backends import without_autocast

EMA_DECAY = 0.999


class PrototypeGrouping(nn.Module):
    """Send each token to the most similar of M running centres, and describe each image's groups as nodes."""

    centres: Tensor
    updates: Tensor

    def __init__(self, width: int, prototypes: int) -> None:
        super().__init__()
        self.embedding = nn.Parameter(torch.randn(prototypes, width) * 0.02)
        self.node = nn.Linear(width + 2, width)
        self.register_buffer('centres', torch.randn(prototypes, width))
        self.register_buffer('updates', torch.zeros((), dtype=torch.int64))

    def forward(self, z: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the one-hot members (batch, L, M), nodes (batch, M, width), centroids and non-empty groups."""
        _, height, width, _ = z.shape
        # Counts and sums over many tokens overflow or round badly in half precision.
        tokens = z.to(torch.promote_types(z.dtype, torch.float32))
        with without_autocast(z):
            # A token's own norm does not change which cosine is highest.
            similarity = tokens.detach() @ F.normalize(self.centres.to(tokens.dtype), dim=-1).T
            groups = torch.arange(len(self.centres), device=z.device)
            members = (similarity.argmax(-1, keepdim=True) == groups).to(tokens.dtype)  # (batch, H, W, M)
            # Row by row, then over the rows: one product with L terms a sum would leave most of a GPU idle.
            sums = (members.transpose(2, 3) @ tokens).sum(1)
        by_row, by_column = members.sum(2), members.sum(1)
        counts = by_row.sum(1)[..., None]  # (batch, M, 1)
        positions = [(by_row * _cell_centres(height, tokens)).sum(1), (by_column * _cell_centres(width, tokens)).sum(1)]
        centroids = torch.stack(positions, dim=-1) / counts.clamp(min=1)
        means = sums / counts.clamp(min=1)
        if self.training:
            self._update(tokens.detach().flatten(0, 2), sums.detach().sum(0), counts.sum(0))
        nodes = self.node(torch.cat([means + self.embedding, centroids], dim=-1).to(z.dtype))
        return members.flatten(1, 2).to(z.dtype), nodes, centroids, counts[..., 0] > 0

    def _update(self, tokens: Tensor, sums: Tensor, counts: Tensor) -> None:
        """Supplement eq. 26. It branches on no tensor, so a GPU never waits for the host."""
        prototypes = len(self.centres)
        seeds = tokens[(torch.arange(prototypes, device=tokens.device) * 2 + 1) * len(tokens) // (2 * prototypes)]
        if dist.is_available() and dist.is_initialized():
            # mmengine's DDP does not broadcast buffers, so each rank must reach the same centres by itself.
            packed = torch.cat([sums, seeds / dist.get_world_size(), counts], dim=1)
            dist.all_reduce(packed)
            sums, seeds, counts = packed.split([sums.shape[1], sums.shape[1], 1], dim=1)
        centres = self.centres.to(sums.dtype)
        # The first batch replaces every random centre: by its group's mean, or by a token if it has no group.
        estimate = torch.where(counts > 0, sums / counts.clamp(min=1), torch.where(self.updates == 0, seeds, centres))
        decay = (self.updates / (self.updates + 1)).clamp(max=EMA_DECAY)
        finite = sums.isfinite().all()
        self.centres.copy_(torch.where(finite, torch.lerp(estimate, centres, decay.to(sums.dtype)), centres))
        self.updates += finite


def _cell_centres(cells: int, like: Tensor) -> Tensor:
    """Where each row or column lies in [0, 1], as a column vector."""
    return ((torch.arange(cells, dtype=like.dtype, device=like.device) + 0.5) / cells)[:, None]
