import os
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmpretrain import get_model

from mm_ssm.classification import load_teacher, write_label_maps
from mm_ssm.classification.label_maps import LabelMapError
from mm_ssm.classification.teacher import cell_logits, reads_cells, window_logits
from mm_ssm.engine import CheckpointError, ConfigError, load_config
from tests.classification.helpers import TINY, shrink
from tests.classification.test_label_maps import Payload

POOL = dict(type='GlobalAveragePooling')
LINEAR = dict(type='LinearClsHead', num_classes=10, in_channels=16)
VIT = dict(embed_dims=16, num_layers=1, num_heads=2, feedforward_channels=16)
SWIN = dict(embed_dims=2, depths=[1] * 4, num_heads=[1] * 4)
HAMSA = dict(type='HAMSA', arch=TINY)
TEACHERS = {
    'resnet': dict(backbone=dict(type='ResNet', depth=18, stem_channels=2, base_channels=2), neck=POOL, head=LINEAR),
    'swin': dict(backbone=dict(type='SwinTransformer', arch=SWIN, pad_small_map=True), neck=POOL, head=LINEAR),
    'convnext': dict(backbone=dict(type='ConvNeXt', arch=dict(depths=[1] * 4, channels=[16] * 4)), head=LINEAR),
    'hamsa': dict(backbone=HAMSA, head={**LINEAR, 'type': 'HAMSAClsHead'}),
    'tokens': dict(backbone=HAMSA, head={**LINEAR, 'type': 'TokenLabelingHead'}),
    'vit': dict(
        backbone=dict(type='VisionTransformer', arch=VIT, img_size=64),
        head={**LINEAR, 'type': 'VisionTransformerClsHead'},
    ),
}
PIPELINE = [
    dict(type='LoadImageFromFile'),
    dict(type='ResizeEdge', scale=80),
    dict(type='CenterCrop', crop_size=64),
    dict(type='PackInputs'),
]


def save_teacher(kind='resnet', pipeline=PIPELINE, **meta):
    loader = dict(dataset=dict(type='CustomDataset', pipeline=pipeline))
    Config(dict(model=dict(type='ImageClassifier', **TEACHERS[kind]), test_dataloader=loader)).dump(f'{kind}.py')
    torch.save(dict(state_dict=get_model(f'{kind}.py').state_dict(), meta=meta), f'{kind}.pth')
    return load_teacher(f'{kind}.py', f'{kind}.pth')


@pytest.fixture
def student(cifar):
    return load_config(shrink('hamsa-s_8xb128-token-labeling_in1k'), dict(data_root=str(cifar)))


def maps(folder='cifar/label_maps'):
    return {path.relative_to(folder): torch.load(path) for path in Path(folder).glob('*/*.pt')}


@pytest.mark.parametrize('kind', TEACHERS)
def test_any_classifier_writes_the_published_format(student, cifar, kind):
    assert 'Wrote 20 ' in write_label_maps(student, save_teacher(kind), batch_size=16)
    written = maps()
    assert written.keys() == {path.relative_to(cifar / 'train').with_suffix('.pt') for path in cifar.glob('train/*/*')}
    side = 7 if kind == 'vit' else 2
    assert {(stored.shape, stored.dtype) for stored in written.values()} == {((2, 5, side, side), torch.half)}
    assert all(stored.untyped_storage().nbytes() == 2 * stored.numel() for stored in written.values())


@pytest.mark.parametrize('kind', ['resnet', 'swin'])
def test_the_cells_average_to_the_teachers_own_logits(cifar, kind):
    teacher, images = save_teacher(kind), torch.randn(2, 3, 64, 96)
    assert reads_cells(teacher)
    torch.testing.assert_close(cell_logits(teacher, images).mean((2, 3)), teacher(images))


def test_cells_and_windows_lie_where_their_pixels_do(cifar):
    teacher, plain = save_teacher('convnext'), torch.zeros(1, 3, 224, 224)
    marked = plain.clone()
    marked[..., :32, -32:] = torch.randn(3, 32, 32)
    change = (window_logits(teacher, marked) - window_logits(teacher, plain)).abs().sum((0, 1))
    assert (change > 0).nonzero().tolist() == [[0, 5], [0, 6], [1, 5], [1, 6]]
    assert (cell_logits(teacher, marked) - cell_logits(teacher, plain)).abs().sum((0, 1)).argmax() == 6


def test_the_teacher_sees_the_whole_image_in_its_own_colour_order(student, cifar):
    image = np.zeros((32, 96, 3), np.uint8)
    image[:, :8, 2] = 255  # a red edge, which a centre crop would lose
    cv2.imwrite(str(cifar / 'train/airplane/!first.png'), image)
    for out, pipeline, red in ('files', PIPELINE, 2), ('arrays', PIPELINE[1:], 0):
        teacher, seen = save_teacher(pipeline=pipeline), []
        teacher.backbone.register_forward_pre_hook(lambda _, inputs, seen=seen: seen.append(inputs[0][0]))
        write_label_maps(student, teacher, out)
        assert seen[0].shape == (3, 64, 64) and seen[0][:, 32, 1].tolist() == [255.0 * (n == red) for n in range(3)]


def test_classes_are_matched_by_name(student, cifar):
    names = sorted(os.listdir(cifar / 'train'))
    for out, classes in ('same', names), ('rolled', names[1:] + names[:1]):
        torch.manual_seed(0)
        write_label_maps(student, save_teacher(dataset_meta=dict(classes=classes)), out)
    rolled = maps('rolled')
    assert all(rolled[name][1].equal((stored[1] + 1) % 10) for name, stored in maps('same').items())


def test_a_stopped_run_resumes_and_never_mixes_teachers(student, cifar):
    teacher, broken = save_teacher(), max(cifar.glob('train/dog/*'))
    write_label_maps(student, teacher, 'whole', batch_size=1)
    content = broken.read_bytes()
    broken.write_bytes(b'no picture')
    with pytest.raises(LabelMapError, match=f'{broken}: .*not an image'):
        write_label_maps(student, teacher, batch_size=1)
    broken.write_bytes(content)
    for other, settings in (save_teacher(), {}), (teacher, dict(size=96)), (teacher, dict(windows=True)):
        with pytest.raises(LabelMapError, match='another teacher'):
            write_label_maps(student, other, **settings)
    summary = write_label_maps(student, teacher, batch_size=1)
    assert 'Wrote 9 ' in summary and '11 were there' in summary
    torch.testing.assert_close(maps(), maps('whole'))
    assert 'Wrote 0 ' in write_label_maps(student, teacher)
    os.remove('whole/teacher.json')  # as with the published maps
    with pytest.raises(LabelMapError, match='another teacher'):
        write_label_maps(student, teacher, 'whole')


def test_mistakes_are_named_before_anything_is_written(student, cifar):
    teacher = save_teacher()
    save_teacher('swin')
    torch.save(dict(state_dict=Payload()), 'bad.pth')
    for checkpoint, cause in ('swin.pth', 'does not fit'), ('bad.pth', 'bad.pth'):
        with pytest.raises(CheckpointError, match=cause):
            load_teacher('resnet.py', checkpoint)
    with pytest.raises(ConfigError, match='abacus'):
        load_teacher('resnet.py', 'resnet.pth', 'abacus')
    with pytest.raises(ConfigError, match='list_models'):
        load_teacher('no-such-model', 'resnet.pth')
    with pytest.raises(LabelMapError, match='fails on images of 2 x 2'):
        write_label_maps(student, save_teacher('convnext'), 'small', size=2)
    image = min(cifar.glob('train/cat/*'))
    shutil.copyfile(image, image.with_suffix('.png'))
    with pytest.raises(LabelMapError, match='would share'):
        write_label_maps(student, teacher)
    student.model.head.num_classes = 11
    with pytest.raises(LabelMapError, match='10 classes'):
        write_label_maps(student, teacher)
    assert not os.path.exists('ran') and not (cifar / 'label_maps').exists()
