"""A frozen timm model as the source of four feature maps."""

import difflib
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mm_ssm.engine import CheckpointError, ConfigError, RunError, safe_loading
from mm_ssm.engine.checkpoints import explain_load_failure
from mm_ssm.engine.unpickling import LoadError

STRIDES = (4, 8, 16, 32)


class Teacher:
    """Not a module, so that no checkpoint, optimiser, average or DDP wrapper of the student takes it in.

    Args:
        name: What `timm.create_model` takes, such as 'resnet18.a1_in1k'.
        weights: A local file in the place of the download.
        options: More arguments of `timm.create_model`, such as a Swin's `img_size`.
    """

    def __init__(self, name: str, weights: str | None = None, options: Mapping[str, Any] | None = None) -> None:
        try:
            import timm
        except ImportError as error:
            raise RunError(
                f"The teacher {name} needs timm, which does not import ({error}). Install mm_ssm's distil extra, or: "
                'pip install -c <(pip list --format=freeze --exclude mm_ssm) timm'
            ) from error
        self.name, self._timm = name, timm
        self._options = dict(options or {}, features_only=True)
        # Both are built from the same random numbers, so what is equal in the two was not loaded.
        blank = self._build_blank()
        self.net = self._build_trained(self._choose_stages(blank), weights)
        self._check_loaded(blank, weights)
        self.net.eval().requires_grad_(False)
        self.channels: list[int] = self.net.feature_info.channels()
        self._mean, self._std = (torch.tensor(self.net.pretrained_cfg[key]).view(-1, 1, 1) for key in ('mean', 'std'))

    def to(self, device: torch.device) -> None:
        self.net.to(device)
        self._mean, self._std = self._mean.to(device), self._std.to(device)

    @torch.no_grad()
    def __call__(self, images: Tensor) -> list[Tensor]:
        """From (batch, 3, H, W) RGB in [0, 255] to channels-last float32 maps."""
        maps = self.net((images / 255 - self._mean) / self._std)
        last = getattr(self.net, 'output_fmt', None) == 'NHWC'
        return [(item if last else item.permute(0, 2, 3, 1)).float() for item in maps]

    def _create(self, **arguments: Any) -> Any:
        with torch.random.fork_rng(devices=[]), safe_loading():
            return self._timm.create_model(self.name, **{**self._options, **arguments})

    def _build_blank(self) -> Any:
        try:
            return self._create()
        except Exception as error:  # timm reports a wrong name or option with any kind of error
            known = self._timm.list_pretrained()
            near = [] if self.name in known else difflib.get_close_matches(self.name, known)
            hint = f' Did you mean {" or ".join(near)}?' if near else ''
            raise ConfigError(
                f'timm cannot build the teacher {self.name} as a feature extractor ({_brief(error)}).{hint} '
                'timm.list_pretrained() has all names.'
            ) from error

    def _choose_stages(self, net: Any) -> tuple[int, ...]:
        last_at = {stage['reduction']: index for index, stage in enumerate(net.feature_info.info)}
        if not last_at.keys() >= set(STRIDES):
            raise ConfigError(
                f'The teacher {self.name} has maps at the strides {list(last_at)}, and {list(STRIDES)} are needed. '
                'Choose a pyramid, such as resnet50.a1_in1k or convnext_tiny.fb_in1k.'
            )
        return tuple(last_at[stride] for stride in STRIDES)

    def _build_trained(self, stages: tuple[int, ...], weights: str | None) -> Any:
        # timm would prefer the source in a name like 'hf-hub:x' to the given weights.
        overlay = None if weights is None else dict(state_dict=self._read(weights), source=None)
        try:
            return self._create(pretrained=True, out_indices=stages, pretrained_cfg_overlay=overlay)
        except Exception as error:  # a download fails in many ways
            if weights is not None:
                raise CheckpointError(f'{weights}: does not fit the teacher {self.name} ({_brief(error)}).') from error
            raise RunError(
                f'The weights of the teacher {self.name} cannot be fetched ({_brief(error)}). Without a network, '
                'bring its model.safetensors along and add --cfg-options model.teacher.weights=FILE.'
            ) from error

    def _read(self, weights: str) -> dict[str, Tensor]:
        if not (path := Path(weights).expanduser()).is_file():
            raise CheckpointError(f'{weights}: no such file of weights for the teacher.')
        try:
            with safe_loading():
                state = self._timm.models.load_state_dict(str(path))
        except Exception as error:
            cause = explain_load_failure(error) if isinstance(error, LoadError) else f'unreadable ({_brief(error)}).'
            raise CheckpointError(f'{weights}: {cause}') from error
        if not state:  # timm would download in its place
            raise CheckpointError(f'{weights}: holds no weights.')
        return state

    def _check_loaded(self, blank: Any, weights: str | None) -> None:
        """timm loads a feature extractor leniently: with another model's file, it would teach random maps."""
        drawn = {name: value for name, value in blank.named_parameters() if value.min() < value.max()}
        missed = [name for name, value in self.net.named_parameters() if name in drawn and value.equal(drawn[name])]
        if missed:
            raise CheckpointError(
                f'{weights or self.name}: does not fit the teacher {self.name}: {len(missed)} weights would stay '
                f'random, such as {missed[0]}. model.teacher.name must name the model that the file is of.'
            )


def _brief(error: Exception) -> str:
    return f'{type(error).__name__}: {textwrap.shorten(str(error), 200, placeholder=" ...")}'.rstrip('.')
