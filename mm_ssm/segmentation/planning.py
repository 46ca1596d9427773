"""Choosing the model, the size and the batch for a dataset, a device and a number of minutes. See docs/fit.md."""

import math
import os
from dataclasses import dataclass
from typing import NamedTuple

import torch

from mm_ssm.engine import RunError
from mm_ssm.layers import GEOSEMBA_ARCHS
from mm_ssm.medical import Fingerprint


class Rung(NamedTuple):
    minutes: float  # from which it is chosen; on a CPU, the minutes of two cores
    arch: str
    side: int  # of a square with the input's area


# Nothing is below 96 px: there, tiny's step takes only a fifth less time.
CPU_LADDER = (Rung(0, 'tiny', 96), Rung(3, 'tiny', 128), Rung(90, 'tiny', 192), Rung(480, 'small', 192))
GPU_LADDER = (Rung(0, 'tiny', 256), Rung(10, 'small', 256), Rung(60, 'small', 384), Rung(240, 'small', 512))
OPTIMISERS = {
    'tiny': ('MuonAdamW', 2e-2),
    'small': ('MuonAdamW', 1e-2),
    'base': ('AdamW', 5e-4),
    'tiny-0.2': ('AdamW', 4e-3),
    'small-0.2': ('AdamW', 1e-3),
}
WEIGHT_DECAY, LONG_MUON_DECAY, LONG_DROP_PATH = 0.05, 0.1, 0.1
FINE_TUNING = 0.5  # of the learning rate, for a model that starts from trained weights
# base takes 9.6 GB for 8 x 512 x 512 in bfloat16. That is doubled for float32, and scaled by the others' widths.
TRAINING_BYTES_A_PIXEL = {'tiny': 2300, 'small': 4600, 'base': 9200}
# Muon's step costs the same for any batch. AdamW's models are slow, and need all the steps that they can get.
BATCHES, LEAST_BATCH = {'MuonAdamW': 16, 'AdamW': 8}, 2
STEP, LEAST_SIDE, MOST_SIDE = 16, 32, 2048
MOST_ASPECT = 4
# The first stage has a cell for 4 x 4 pixels, so small images gain from being enlarged to this.
ENLARGED_SIDE = 64
# Thin structures are trained on in crops, and shrunk only where they stay this many pixels wide.
CROPPED_THICKNESS = 8
# In the network's pixels: narrower structures are cropped for if the image is small, and get the decoder's detail path.
RESIZED_THICKNESS, COARSE_THICKNESS = 5, 8.5
CACHE_BYTES = 2e9


@dataclass(frozen=True)
class Device:
    cores: int
    gpu_bytes: int = 0

    @classmethod
    def find(cls) -> 'Device':
        if not torch.cuda.is_available():
            return cls(torch.get_num_threads())
        return cls(os.cpu_count() or 1, torch.cuda.mem_get_info()[0])


@dataclass(frozen=True)
class Plan:
    arch: str
    size: tuple[int, int]  # (width, height) of the network's input
    crop_scale: float | None  # crops of the image at this magnification; None resizes all of it
    max_side: int | None  # to which training and validation images are shrunk once
    detail: bool
    batch: int
    optimiser: str
    learning_rate: float
    weight_decay: float
    drop_path: float
    minutes: float
    steps: int | None
    epochs: int
    channels: int
    mean: list[float]
    std: list[float]
    enlarges: bool
    flips: tuple[str, ...]
    turns: bool  # by any angle
    strong: bool  # wider ranges for the warp and the intensities
    colour: bool
    empty_slices: float
    batch_dice: bool
    chosen_by: str  # the validation score
    cache: bool
    workers: int
    val_batch: int


def check_choices(minutes: float, arch: str | None, side: int | None, steps: int | None) -> None:
    if not 0 < minutes < math.inf or (steps is not None and steps < 1):
        raise RunError('--minutes and --steps must be numbers above 0.')
    if side is not None and not LEAST_SIDE <= side <= MOST_SIDE:
        raise RunError(f'--size {side} must be from {LEAST_SIDE} to {MOST_SIDE}.')
    if arch not in (None, *OPTIMISERS):
        raise RunError(f'--arch {arch} must be one of {", ".join(OPTIMISERS)}.')


def make_plan(
    data: Fingerprint,
    device: Device,
    minutes: float,
    *,
    arch: str | None = None,
    side: int | None = None,
    steps: int | None = None,
    pretrained: bool = False,
) -> Plan:
    """The same arguments give the same plan: the machine's speed is left to the training loop."""
    # More threads help less and less, since the tensors are small.
    budget = minutes if device.gpu_bytes else minutes * math.sqrt(device.cores / 2)
    rung = [rung for rung in (GPU_LADDER if device.gpu_bytes else CPU_LADDER) if rung.minutes <= budget][-1]
    arch, (height, width) = arch or rung.arch, data.median_size
    native = math.sqrt(height * width)
    # A crop of a slice, or of a far larger image, would lose the anatomy around it.
    blurred = 0 < data.thickness * (side or rung.side) / native < RESIZED_THICKNESS
    cropped = data.thin or (blurred and not data.volume and native <= 3 * (side or rung.side))
    crop_scale = (round(min(CROPPED_THICKNESS / data.thickness, 1), 2) if data.thin else 1.0) if cropped else None
    side = side or round(min(rung.side, max(native * (crop_scale or 1), ENLARGED_SIDE)))
    if crop_scale and native * crop_scale <= side:
        crop_scale = None
    aspect = 1 if crop_scale else math.sqrt(min(max(width / height, 1 / MOST_ASPECT), MOST_ASPECT))
    size = (_rounded(side * aspect), _rounded(side / aspect))

    optimiser, learning_rate = OPTIMISERS[arch]
    batch = BATCHES[optimiser]
    if device.gpu_bytes:
        fitting = int(0.8 * device.gpu_bytes / (TRAINING_BYTES_A_PIXEL[arch.partition('-')[0]] * size[0] * size[1]))
        batch = max(min(batch, fitting), LEAST_BATCH)
    # Twice the input keeps the outlines finer than the network sees them.
    max_side = None if crop_scale or max(data.max_size) <= 4 * max(size) else 2 * max(size)
    kept_pixels = max_side**2 if max_side else math.prod(data.max_size)
    colour = data.channels == 3 and not data.deep
    # 8-bit grey is loaded as colour, as mmseg does, so that its functions see the same pixels in any file.
    channels = data.channels if data.deep else 3
    # With several classes, a mirror might turn the left one of a pair into the right one.
    flips = () if len(data.class_shares) > 2 else ('horizontal', 'vertical') if colour else ('horizontal',)
    turns = len(flips) == 2
    # Past the first rung, a run sees a few hundred pictures often enough to learn them by heart.
    long = rung != CPU_LADDER[0]
    marked_per_empty = data.positive_slices / max(data.slices - data.positive_slices, 1)
    return Plan(
        arch=arch,
        size=size,
        crop_scale=crop_scale,
        max_side=max_side,
        detail=GEOSEMBA_ARCHS[arch].stem == 'narrow'
        and bool(crop_scale or data.thickness * side / native < COARSE_THICKNESS),
        batch=batch,
        optimiser=optimiser,
        learning_rate=learning_rate * (FINE_TUNING if pretrained else 1),
        weight_decay=LONG_MUON_DECAY if long and optimiser == 'MuonAdamW' else WEIGHT_DECAY,
        drop_path=LONG_DROP_PATH if long else 0.0,
        minutes=minutes,
        steps=steps,
        epochs=max(min(round(4 * minutes), 20), round(minutes / 5), 2),
        channels=channels,
        mean=[round(value, 1) for value in data.mean],
        std=[max(round(value, 1), 1.0) for value in data.std],
        enlarges=not crop_scale and size[0] >= width and size[1] >= height,
        flips=flips,
        turns=turns,
        strong=long and not turns and not data.volume,
        colour=colour,
        empty_slices=min(max(round(marked_per_empty, 2), 0.01), 1.0) if data.volume else 1.0,
        batch_dice=data.volume,
        # In the mean over cases, a model that finds nothing scores 100 on each empty one.
        chosen_by='pooled_Dice' if data.empty else 'Dice',
        cache=data.slices * kept_pixels * (data.channels * (4 if data.deep else 1) + 1) < CACHE_BYTES,
        workers=min(device.cores - 1, 4) if device.gpu_bytes else 0,
        val_batch=1 if crop_scale else max(min(2**22 // kept_pixels, 2 * batch), 1),
    )


def _rounded(length: float) -> int:
    return max(round(length / STEP) * STEP, LEAST_SIDE)
