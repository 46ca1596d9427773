import numpy as np
import pytest
import torch
import torch.nn.functional as F
from mmpretrain.registry import MODELS
from mmpretrain.structures import DataSample

from mm_ssm.classification.label_maps import LabelMapError
from mm_ssm.classification.mix_token import draw_box, swap_box
from tests.classification.helpers import TINY

BACKBONES = {
    'HAMSA': (dict(type='HAMSA', arch=TINY, out_indices=-1), 16, 32),
    'PlainHAMSA': (dict(type='PlainHAMSA', arch=dict(width=16, layers=1, heads=2)), 16, 16),
    'GeoSemba': (dict(type='GeoSemba', arch='tiny', out_indices=-1, scan_backend='torch'), 192, 32),
}


def build(name='HAMSA', **settings):
    backbone, width, _ = BACKBONES[name]
    loss = dict(type='LabelSmoothLoss', label_smooth_val=0.1)
    head = dict(type='TokenLabelingHead', num_classes=6, in_channels=width, loss=loss)
    return MODELS.build({'type': 'TokenLabelingClassifier', 'backbone': backbone, 'head': head, **settings})


def samples(logits, first=0):
    """Sample n has label n, and names all classes but the first."""
    ids = np.arange(1, 6) + first
    return [DataSample(token_labels=(ids, grid[1:].numpy())).set_gt_label(n) for n, grid in enumerate(logits)]


def test_boxes_are_boxes_of_every_size_anywhere():
    boxes = torch.stack([draw_box(7, 5) for _ in range(400)])
    assert boxes.equal(boxes.any(2, keepdim=True) & boxes.any(1, keepdim=True))
    areas = boxes.float().mean((1, 2))
    assert boxes.any(0).all() and areas.min() == 0 and areas.max() > 0.6 and 0.15 < areas.mean() < 0.35


def test_a_swap_takes_whole_cells_from_the_reversed_batch_and_undoes_itself():
    box = torch.tensor([[False, True, True], [False, False, False]])
    tokens = torch.randn(3, 16, 24, 2)
    expected = tokens.clone()
    expected[:, :8, 8:] = tokens.flip(0)[:, :8, 8:]
    assert swap_box(tokens, box).equal(expected) and swap_box(expected, box).equal(tokens)


@pytest.mark.parametrize('name', BACKBONES)
@pytest.mark.parametrize('alpha', [0.0, 1.0])
def test_the_loss_is_the_designed_one(name, alpha):
    model, cells = build(name, mix_token=alpha).eval(), 96 // BACKBONES[name][2]
    for layer in model.head.fc, model.head.token_fc:
        torch.nn.init.normal_(layer.weight)
    images, logits = torch.randn(4, 3, 96, 96), 4 * torch.rand(4, 6, cells, cells)
    logits[:, 0] = 0
    seed = next(seed for seed in range(99) if torch.manual_seed(seed) and draw_box(cells, cells).any())
    torch.manual_seed(seed)
    box = draw_box(cells, cells) if alpha else torch.zeros(cells, cells, dtype=torch.bool)
    torch.manual_seed(seed)
    losses = model(images, samples(logits), mode='loss')

    stem = model.backbone.embed(images)
    fine = box.repeat_interleave(stem.shape[1] // cells, 0).repeat_interleave(stem.shape[2] // cells, 1)
    mixed = stem.clone()
    mixed[:, fine] = stem.flip(0)[:, fine]
    image, tokens = model.head.split_logits(model.backbone.encode(mixed))
    # Moving the targets with the tokens is the same as moving the logits back.
    target = torch.where(box, logits.flip(0), logits).softmax(1)
    area, labels = box.float().mean(), torch.arange(4)
    own, other = (F.cross_entropy(image, truth, label_smoothing=0.1) for truth in (labels, labels.flip(0)))
    token_loss = F.cross_entropy(tokens.permute(0, 3, 1, 2), target, label_smoothing=0.1)
    torch.testing.assert_close(losses['loss_class'], (1 - area) * own + area * other)
    torch.testing.assert_close(losses['loss_tokens'], 0.5 * token_loss)
    sum(losses.values()).backward()
    assert all(p.grad is not None for p in model.parameters() if p.requires_grad)  # or DDP would stop


def test_settings_that_would_train_on_wrong_targets_are_refused():
    with pytest.raises(ValueError, match='Mixup'):
        build(train_cfg=dict(augments=[dict(type='Mixup', alpha=1.0)]))
    with pytest.raises(ValueError, match='TokenLabelingHead'):
        build(head=dict(type='HAMSAClsHead', num_classes=6, in_channels=16))
    with pytest.raises(ValueError, match='mix_token=0'):
        build(backbone=dict(type='ResNet', depth=18, base_channels=2, stem_channels=2))
    model, images = build(), torch.randn(2, 3, 64, 64)
    for cause, batch in {
        'needs WithLabelMap': [DataSample().set_gt_label(0)] * 2,
        'names class 6': samples(torch.ones(2, 6, 2, 2), first=1),
        'stride': samples(torch.ones(2, 6, 4, 4)),
    }.items():
        with pytest.raises(LabelMapError, match=cause):
            model(images, batch, mode='loss')
