"""Train GeoSemba's backbone and decoder on a folder of images and masks, on a host that cannot import mmseg.

The split and the score are those of `MedicalSegDataset` and `MedicalSegMetric`. The checkpoint is chosen on the
validation cases, and scored once on the test cases if `--test` is given.
"""

import argparse
import copy
import json
import math
import time
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from mm_ssm.layers import dice_bce
from mm_ssm.medical import Collection, open_collection, overlap_counts, read_image, summarise, to_byte_range

from .measure import captured
from .network import Network

BATCH = 8


class Split(NamedTuple):
    pairs: Tensor  # (cases, 4, size, size): an RGB image in [0, 1] and its mask
    truths: list[np.ndarray]  # at the original size


def load(collection: Collection, name: str, size: int, device: str) -> Split:
    """The cases with a lesion, which are the ones that the paper scores."""
    cases = collection.split(name, skip_empty=True)
    truths, pairs = [collection.read_labels(case) for case in cases], []
    for case, truth in zip(cases, truths, strict=True):
        image = np.broadcast_to(np.atleast_3d(to_byte_range(read_image(case.image))) / 255, (*truth.shape, 3))
        pair = torch.from_numpy(np.dstack([image, truth == 1])).float().permute(2, 0, 1)
        pairs.append(F.interpolate(pair[None], (size, size), mode='bilinear', antialias=True))
    return Split(torch.cat(pairs).to(device), truths)


def augment(pairs: Tensor) -> tuple[Tensor, Tensor]:
    """A random mirror, turn, zoom, stretch and shift, then gamma, contrast and brightness."""
    turn, zoom, stretch, x, y, mirror, gamma, contrast, light = torch.rand(9, len(pairs), device=pairs.device) * 2 - 1
    cos, sin = (turn * math.radians(15)).cos(), (turn * math.radians(15)).sin()
    across, down = 1.3**zoom * 1.12**stretch * mirror.sign(), 1.3**zoom / 1.12**stretch
    theta = torch.stack([cos * across, -sin * down, 0.2 * x, sin * across, cos * down, 0.2 * y], dim=1)
    # affine_grid copies from the host, which a CUDA graph cannot record.
    axis = torch.linspace(1 / pairs.shape[-1] - 1, 1 - 1 / pairs.shape[-1], pairs.shape[-1], device=pairs.device)
    theta = theta.view(-1, 1, 1, 2, 3)
    grid = theta[..., 0] * axis[:, None] + theta[..., 1] * axis[:, None, None] + theta[..., 2]
    warped = F.grid_sample(pairs, grid, align_corners=False)
    gamma, contrast, light = (value[:, None, None, None] for value in (gamma, contrast, light))
    return (warped[:, :3] ** 1.3**gamma - 0.5) * 1.25**contrast + 0.5 + 0.08 * light, (warped[:, 3] > 0.5).long()


def predict(network: Network, images: Tensor) -> Tensor:
    with torch.autocast(images.device.type, torch.bfloat16, enabled=images.is_cuda, cache_enabled=False):
        return network(images * 4 - 2).float()


@torch.no_grad()
def score(network: Network, split: Split) -> float:
    network.eval()
    logits = torch.cat([predict(network, pairs[:, :3]) for pairs in split.pairs.split(64)])
    network.train()
    counts = []
    for one, truth in zip(logits, split.truths, strict=True):
        mask = F.interpolate(one[None], truth.shape, mode='bilinear')[0].argmax(0)
        counts.append(overlap_counts(mask.cpu().numpy(), truth, 2))
    return summarise(counts)['lesion_Dice']


class Trainer:
    """AdamW with a linear warm-up and a cosine decay. On a GPU, a whole step is one CUDA graph."""

    def __init__(self, network: Network, pairs: Tensor, steps: int, lr: float, weight_decay: float = 0.05) -> None:
        self.network, self.pairs, self.steps, self.lr = network, pairs, steps, lr
        self.done, self.rate = torch.zeros((), device=pairs.device), torch.zeros((), device=pairs.device)
        decayed = {name: p.ndim > 1 and 'A_log' not in name for name, p in network.named_parameters()}
        groups = [
            {'params': [p for name, p in network.named_parameters() if decayed[name] == decay], 'weight_decay': rate}
            for decay, rate in ((True, weight_decay), (False, 0.0))
        ]
        self.optimizer = torch.optim.AdamW(groups, self.rate, fused=True, capturable=pairs.is_cuda)
        self.step = captured(self._step) if pairs.is_cuda else self._step

    def _step(self) -> Tensor:
        self.done += 1
        progress = self.done / self.steps
        self.rate.copy_(self.lr * torch.minimum(progress / 0.05, 0.505 + 0.495 * torch.cos(math.pi * progress)))
        images, masks = augment(self.pairs[torch.randint(len(self.pairs), (BATCH,), device=self.pairs.device)])
        loss = dice_bce(predict(self.network, images), masks)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('data')
    parser.add_argument('--arch', default='base')
    parser.add_argument('--device', choices=['cpu', 'cuda'], default='cuda')
    parser.add_argument('--size', type=int, default=256)
    parser.add_argument('--steps', type=int, default=4000)
    parser.add_argument('--lr', type=float, default=5e-4)
    parser.add_argument('--test', action='store_true')
    arguments = parser.parse_args()

    torch.manual_seed(0)
    collection, start = open_collection(arguments.data), time.perf_counter()
    train, val = (load(collection, name, arguments.size, arguments.device) for name in ('train', 'val'))
    network = Network(arguments.arch, drop_path_rate=0.1).to(arguments.device)
    trainer = Trainer(network, train.pairs, arguments.steps, arguments.lr)
    best, weights = -1.0, {}
    for step in range(1, arguments.steps + 1):
        loss = trainer.step()
        if step % max(arguments.steps // 10, 1) == 0:
            dice = score(network, val)
            print(f'step {step}: loss {loss.item():.3f}, validation Dice {dice:.1f}', flush=True)
            if dice > best:
                best, weights = dice, copy.deepcopy(network.state_dict())
    result = {'validation_dice': round(best, 1), 'seconds': round(time.perf_counter() - start)}
    if arguments.test:
        network.load_state_dict(weights)
        test = load(collection, 'test', arguments.size, arguments.device)
        result |= {'test_dice': round(score(network, test), 1), 'test_cases': len(test.truths)}
    print(json.dumps(vars(arguments) | result))


if __name__ == '__main__':
    main()
