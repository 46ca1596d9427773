"""Token labeling (Jiang et al. 2021): every token learns what a teacher saw at its place."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.registry import MODELS
from mmpretrain.models import ImageClassifier
from mmpretrain.structures import DataSample
from torch import Tensor

from .head import TokenLabelingHead
from .label_maps import LabelMapError
from .mix_token import draw_box, swap_box


@MODELS.register_module()
class TokenLabelingClassifier(ImageClassifier):
    """An `ImageClassifier` that trains on the image's label and on the tokens' from `WithLabelMap`.

    Args:
        mix_token: α of MixToken's Beta(α, α); 0 for no mixing, which any backbone allows.
        Others: As for `ImageClassifier`, with a `TokenLabelingHead`, no neck and no batch augments.
    """

    def __init__(self, backbone: dict[str, Any], mix_token: float = 1.0, **arguments: Any) -> None:
        super().__init__(backbone, **arguments)
        if self.with_neck or not isinstance(self.head, TokenLabelingHead):
            raise ValueError('TokenLabelingClassifier needs a TokenLabelingHead and no neck')
        if self.data_preprocessor.batch_augments is not None:
            raise ValueError('Mixup and CutMix would mix the images but not their label maps; set model.train_cfg=None')
        if mix_token and not hasattr(self.backbone, 'embed'):
            raise ValueError(f'MixToken cannot reach the stem of {type(self.backbone).__name__}; set mix_token=0')
        self.mix_token = mix_token

    def loss(self, inputs: Tensor, data_samples: list[DataSample]) -> dict[str, Tensor]:
        token_target = self._token_targets(data_samples, inputs.device)
        labels = torch.cat([sample.gt_label for sample in data_samples])
        target = F.one_hot(labels, self.head.num_classes).float()
        if self.mix_token:
            box = draw_box(token_target.shape[1], token_target.shape[2], self.mix_token)
            image, tokens = self.head.split_logits(self.backbone.encode(swap_box(self.backbone.embed(inputs), box)))
            tokens, target = swap_box(tokens, box), target.lerp(target.flip(0), box.float().mean().item())
        else:
            image, tokens = self.head.split_logits(self.backbone(inputs))
        if tokens.shape != token_target.shape:
            raise LabelMapError(
                f'The backbone gives {tuple(tokens.shape[1:3])} tokens and the label maps have '
                f"{tuple(token_target.shape[1:3])}. Set WithLabelMap's stride to that of the backbone's last map."
            )
        token_loss = self.head.loss_module(tokens.flatten(0, 2), token_target.flatten(0, 2))
        return dict(loss_class=self.head.loss_module(image, target), loss_tokens=self.head.token_weight * token_loss)

    def _token_targets(self, samples: list[DataSample], device: torch.device) -> Tensor:
        """Probabilities as (batch, H, W, classes). Only the classes that the maps name travel to the device."""
        if 'token_labels' not in samples[0]:
            raise LabelMapError(
                "Token labeling needs WithLabelMap in the pipeline, then PackInputs(algorithm_keys=['token_labels'])."
            )
        count = self.head.num_classes
        ids, logits = zip(*(sample.token_labels for sample in samples), strict=True)
        for sample, named in zip(samples, ids, strict=True):
            if named.max() >= count:
                raise LabelMapError(
                    f'{sample.get("img_path")}: its label map names class {named.max()}, but the head has {count}.'
                )
        rows = torch.from_numpy(np.concatenate([named + index * count for index, named in enumerate(ids)]))
        dense = torch.zeros(len(samples) * count, *logits[0].shape[1:], device=device)
        dense[rows.to(device)] = torch.from_numpy(np.concatenate(logits)).to(device)
        return dense.unflatten(0, (-1, count)).permute(0, 2, 3, 1).softmax(3)
