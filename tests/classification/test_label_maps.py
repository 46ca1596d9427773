import os

import cv2
import numpy as np
import pytest
import torch
from mmpretrain.datasets.transforms import RandomResizedCrop
from torchvision.ops import roi_align

from mm_ssm.classification import WithLabelMap
from mm_ssm.classification.label_maps import LabelMapError, pack_map, read_map


def densely(classes, logits, count):
    return torch.zeros(count, *logits.shape[1:]).index_copy(0, torch.as_tensor(classes), torch.as_tensor(logits))


def load(folder, stored, image, transforms, **arguments):
    (folder / 'cat').mkdir(exist_ok=True)
    torch.save(stored, folder / 'cat/a.b.pt')
    results = dict(img=image.copy(), img_path='train/cat/a.b.JPEG', ori_shape=image.shape[:2])
    return WithLabelMap(str(folder), transforms, **arguments)(results)


@pytest.mark.parametrize('count', [1, 2, 5, 6, 1000, 3000])
@pytest.mark.parametrize('offset', [-30, 0, 30])
def test_a_map_keeps_the_teachers_top_probabilities(tmp_path, count, offset):
    logits = 3 * torch.randn(count, 3, 4) + offset
    stored = pack_map(logits)
    assert stored.shape == (2, min(count, 5), 3, 4) and stored.dtype == (torch.float if count > 2049 else torch.half)
    torch.save(stored, tmp_path / 'map.pt')
    top, ids = logits.softmax(0).topk(min(count, 5), 0)
    read = densely(*read_map(tmp_path / 'map.pt'), count).softmax(0)
    torch.testing.assert_close(read.gather(0, ids), top, rtol=0.02, atol=1e-4)


@pytest.mark.parametrize('zipped', [False, True])
@pytest.mark.parametrize('flip', [0.0, 1.0])
def test_a_published_map_is_roi_aligned_to_the_crop_and_flipped(tmp_path, zipped, flip):
    scores, ids = (10 * torch.rand(18, 18, 1000)).half().float().topk(5)
    stored = torch.stack([scores, ids]).half().permute(0, 3, 1, 2)
    dense = torch.zeros(1000, 18, 18).scatter(0, stored[1].long(), stored[0].float())
    (tmp_path / 'cat').mkdir()
    torch.save(stored, tmp_path / 'cat/a.pt', _use_new_zipfile_serialization=zipped)
    steps = [dict(type='RandomResizedCrop', scale=224, backend='pillow'), dict(type='RandomFlip', prob=flip)]
    transform, image = WithLabelMap(str(tmp_path), steps), np.zeros((375, 500, 3), np.uint8)
    crop = RandomResizedCrop(224)
    for seed in range(4):
        np.random.seed(seed)
        top, left, height, width = crop.rand_crop_params(image)
        box = 18 * torch.tensor([[left / 500, top / 375, (left + width) / 500, (top + height) / 375]])
        expected = roi_align(dense[None], [box], 7, sampling_ratio=3, aligned=True)[0]
        np.random.seed(seed)
        found = transform(dict(img=image, img_path='cat/a.JPEG', ori_shape=(375, 500)))['token_labels']
        torch.testing.assert_close(densely(*found, 1000), expected.flip(2) if flip else expected, rtol=0, atol=0.02)


WARPS = [
    dict(type='Rotate', magnitude_range=(20, 90), magnitude_std='inf', prob=0.8, pad_val=0),
    dict(type='Shear', magnitude_range=(0.3, 0.6), direction='vertical', prob=0.8, pad_val=0),
    dict(type='Translate', magnitude_range=(0.2, 0.4), direction='horizontal', prob=0.8, pad_val=0),
]
STEPS = [
    *([warp] for warp in WARPS),
    [dict(type='RandomFlip', prob=0.9, direction=['horizontal', 'vertical', 'diagonal'])],
    [dict(type='Resize', scale=(64, 160)), dict(type='CenterCrop', crop_size=64)],
    [dict(type='ResizeEdge', scale=128, backend='pillow'), dict(type='RandomCrop', crop_size=96, padding=32)],
    [dict(type='EfficientNetRandomCrop', scale=96), dict(type='AutoAugment', policies=[WARPS[:2]])],
    [
        dict(type='RandomResizedCrop', scale=96, backend='pillow', interpolation='bicubic'),
        dict(type='RandomFlip', prob=0.5),
        dict(type='RandAugment', policies=WARPS, num_policies=2, magnitude_level=9),
    ],
]


@pytest.mark.parametrize('steps', STEPS, ids=lambda steps: steps[-1]['type'])
def test_the_map_moves_as_the_picture_does(tmp_path, steps):
    """The map's three logits are the picture's three colours, so they must still be afterwards."""
    colours = np.random.default_rng(0).integers(256, size=(3, 4, 3), dtype=np.uint8)
    image, cells = cv2.resize(colours, (128, 96)), torch.from_numpy(cv2.resize(colours, (64, 48))).permute(2, 0, 1)
    stored = torch.stack([cells, torch.arange(3)[:, None, None].expand_as(cells)]).half()
    for seed in range(5):
        np.random.seed(seed)
        results = load(tmp_path, stored, image, steps, stride=16)
        seen = torch.nn.functional.avg_pool2d(torch.from_numpy(results['img'].copy()).permute(2, 0, 1).float(), 16)
        error = (densely(*results['token_labels'], 3) - seen).abs()
        assert error.mean() < 3 and error.max() < 25


def test_what_a_map_cannot_follow_is_refused(tmp_path):
    with pytest.raises(ValueError, match='cannot follow Pad'):
        WithLabelMap('maps', [dict(type='Pad', size=(9, 9))])
    for moved in dict(ori_shape=(9, 9)), dict(ori_shape=(8, 8), flip=True):
        with pytest.raises(LabelMapError, match='inside WithLabelMap'):
            WithLabelMap('maps')(dict(img=np.zeros((8, 8, 3)), img_path='a/b.png', **moved))


class Payload:
    def __reduce__(self):
        return os.mkdir, ('ran',)


BAD = {
    'more than a tensor': Payload(),
    'found a dict': {},
    r'found shape \(5, 3, 3\)': torch.zeros(5, 3, 3),
    'finite': torch.full((2, 5, 3, 3), torch.nan),
    'whole class ids': torch.full((2, 5, 3, 3), 0.5),
    'ids from 0': torch.full((2, 5, 3, 3), -1.0),
    'rounded': torch.full((2, 5, 3, 3), 3001.0).half(),
}


@pytest.mark.parametrize('cause', BAD)
def test_a_bad_map_is_named_and_runs_nothing(tmp_path, monkeypatch, cause):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv('TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD', '1')
    with pytest.raises(LabelMapError, match=f'a.b.pt: .*{cause}'):
        load(tmp_path, BAD[cause], np.zeros((32, 32, 3), np.uint8), [])
    assert not os.path.exists('ran')
