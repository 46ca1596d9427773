"""What every backbone shares: outputs, freezing, pretrained weights and layer-wise decay."""

from collections.abc import Collection, Sequence
from typing import Any

from mmengine.logging import print_log
from mmengine.model import BaseModule
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from ..layers.maps import to_nchw, to_nhwc
from .pretrained import load_pretrained


def check_indices(name: str, indices: int | Sequence[int], count: int) -> tuple[int, ...]:
    """Stage numbers, of which negative ones count from the end, in rising order."""
    listed = [indices] if isinstance(indices, int) else list(indices)
    if not all(isinstance(index, int) and -count <= index < count for index in listed):
        raise ValueError(f'{name} must be numbers from 0 to {count - 1}, got {indices!r}')
    return tuple(sorted({index % count for index in listed}))


class BaseBackbone(BaseModule):
    """A stem, then stages with a downsampling layer between each two. All of them work on channels-last maps.

    The options mean what they do for mmpretrain's Swin.
    """

    init_cfg: Any
    is_init: bool
    trained_on: Sequence[str] = ()  # checksums of the images behind its `Pretrained` weights
    norms_feed_stages = False  # whether the next stage reads a stage's output after its norm, or before

    def __init__(
        self,
        stem: nn.Module,
        stages: Sequence[nn.ModuleList],
        downsamples: Sequence[nn.Module],
        widths: Sequence[int],
        in_channels: int,
        out_indices: int | Sequence[int],
        frozen_stages: int,
        norm_eval: bool,
        init_cfg: dict[str, Any] | list[dict[str, Any]] | None,
    ) -> None:
        super().__init__(init_cfg)
        count = len(stages)
        self.out_indices = check_indices('out_indices', out_indices, count)
        if not self.out_indices:
            raise ValueError('out_indices must name at least one stage')
        if not -1 <= frozen_stages < count:
            raise ValueError(f'frozen_stages must be from -1 to {count - 1}, got {frozen_stages}')
        self.out_channels = [widths[index] for index in self.out_indices]
        self.in_channels, self.frozen_stages, self.norm_eval = in_channels, frozen_stages, norm_eval
        self.stem, self.stages, self.downsamples = stem, nn.ModuleList(stages), nn.ModuleList(downsamples)
        # Every stage has its norm whatever `out_indices` is, so one checkpoint serves them all.
        self.norms = nn.ModuleList(nn.LayerNorm(width) for width in widths)
        self.depths = [len(stage) for stage in stages]

        # DDP fails on a trainable parameter that gets no gradient.
        last = self.out_indices[-1]
        used = range(last + 1) if self.norms_feed_stages else self.out_indices
        unused = [norm for index, norm in enumerate(self.norms) if index not in used]
        for module in (*unused, *stages[last + 1 :], *downsamples[last:], *self._frozen_modules()):
            module.requires_grad_(False)
        self.train()

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        return self.encode(self.embed(images))

    def embed(self, images: Tensor) -> Tensor:
        """The stem's channels-last map, in which MixToken swaps tokens."""
        return self.stem(self._channels_last(images))

    def _channels_last(self, images: Tensor) -> Tensor:
        if images.ndim != 4 or images.shape[1] != self.in_channels:
            raise ValueError(
                f'images must have shape (batch, in_channels = {self.in_channels}, H, W), got {tuple(images.shape)}'
            )
        return to_nhwc(images)

    def encode(self, x: Tensor) -> tuple[Tensor, ...]:
        maps = []
        for index in range(self.out_indices[-1] + 1):
            x = self.stages[index](self.downsamples[index - 1](x) if index else x)
            if self.norms_feed_stages:
                x = self.norms[index](x)
            if index in self.out_indices:
                # Hosts' necks and heads call `view` on these, so they are contiguous in NCHW.
                maps.append(to_nchw(x if self.norms_feed_stages else self.norms[index](x)).contiguous())
        return tuple(maps)

    def train(self, mode: bool = True) -> 'BaseBackbone':
        super().train(mode)
        for module in self._frozen_modules():
            module.eval()
        if self.norm_eval:
            for module in self.modules():
                if isinstance(module, _BatchNorm):
                    module.eval()
        return self

    def _frozen_modules(self) -> list[nn.Module]:
        count = self.frozen_stages + 1
        return [self.stem, *self.stages[:count], *self.downsamples[:count], *self.norms[:count]] if count else []

    def check_layout(self, names: Collection[str], source: str) -> None:
        """Refuse weights with these names, if an earlier release saved them for another network of the same name."""

    def init_weights(self) -> None:
        """Apply `init_cfg`. The layers initialise themselves, so without one there is nothing to do."""
        if self.is_init:
            return
        configs = [self.init_cfg] if isinstance(self.init_cfg, dict) else self.init_cfg or []
        pretrained = [config for config in configs if config.get('type', 'Pretrained') == 'Pretrained']
        if not pretrained:
            name = type(self).__name__
            print_log(f'{name} has no Pretrained init_cfg: it is random until a checkpoint is loaded', logger='current')
        # mmengine's own loader only warns when no weight fits, and training then starts from scratch.
        init_cfg, self.init_cfg = self.init_cfg, [config for config in configs if config not in pretrained]
        super().init_weights()
        self.init_cfg, self.is_init = init_cfg, False
        for config in pretrained:
            load_pretrained(self, **{key: value for key, value in config.items() if key != 'type'})
        self.is_init = True

    def get_layer_depth(self, param_name: str, prefix: str = '') -> tuple[int, int]:
        """A parameter's depth and the number of depths: 0 is the stem, and the last is all that follows the blocks."""
        count = sum(self.depths) + 2
        part, *rest = param_name.removeprefix(prefix).split('.') if param_name.startswith(prefix) else ['']
        if part == 'stem':
            return 0, count
        if part == 'stages':
            return sum(self.depths[: int(rest[0])]) + int(rest[1]) + 1, count
        if part == 'downsamples' or (part == 'norms' and self.norms_feed_stages):
            return sum(self.depths[: int(rest[0]) + 1]), count
        return count - 1, count
