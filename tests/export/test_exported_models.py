"""`mm-ssm export` on checkpoints of every kind of model, against the hosts and `predict` on real images."""

import json

import numpy as np
import onnx
import pytest
import torch
from mmengine.config import Config
from mmengine.registry import MODELS, init_default_scope
from PIL import Image

import mm_ssm.classification
import mm_ssm.segmentation
from mm_ssm.cli import main
from mm_ssm.engine.description import describe
from mm_ssm.export import export_onnx, fourier
from mm_ssm.medical import Reading, read_scan

SMALL = dict(width=8, groups=2, states=4, support=4, key_size=3, head_width=4, mlp_ratio=1, prototypes=3)
GEOSEMBA = dict(type='GeoSemba', arch=dict(SMALL, depths=(1, 0, 0, 1), decoder_depths=(0, 1, 0, 0)))
# The layout of tiny and small.
CONVS = dict(GEOSEMBA, arch=dict(SMALL, depths=(0, 0, 1, 0), decoder_depths=(0,) * 4, stem='narrow', resample='conv'))
CONVS['arch'] |= dict(convs=(1, 0, 1, 0), decoder_convs=(1, 1, 0, 0), skip='u', project=True)
DETAIL = dict(CONVS, out_stem=True), dict(type='GeoSembaHead', arch=CONVS['arch'], num_classes=3, detail=True)
PYRAMID = dict(stem_width=4, widths=(8, 8, 16, 16), depths=(1, 1, 1, 1), heads=(1, 1, 2, 2), ffn_ratios=(1,) * 4)
HAMSA = dict(type='HAMSA', arch=PYRAMID, img_size=64)
PLAIN = dict(type='PlainHAMSA', arch=dict(width=16, layers=2, heads=2, patch_size=8), img_size=32)
COLOURS = dict(mean=[120.0, 110.0, 90.0], std=[60.0, 50.0, 70.0])
RESIZE = dict(type='Resize', scale=(62, 45), interpolation='area')
CROP = [
    dict(type='ResizeEdge', scale=56, backend='pillow', interpolation='bicubic'),
    dict(type='CenterCrop', crop_size=48),
]


def segmentor(steps, backbone=GEOSEMBA, head=None, preprocessor=None, loader=None, **model):
    preprocessor = dict(COLOURS, type='SegDataPreProcessor', bgr_to_rgb=True) | (preprocessor or {})
    head = head or dict(type='GeoSembaHead', arch=backbone['arch'], num_classes=3)
    model = dict(type='EncoderDecoder', test_cfg=dict(mode='whole')) | model
    return dict(
        default_scope='mmseg',
        model=dict(model, data_preprocessor=preprocessor, backbone=backbone, decode_head=head),
        test_pipeline=[dict(type='LoadImageFromFile', **loader or {}), *steps, dict(type='PackSegInputs')],
    )


def classifier(steps, backbone, head='HAMSAClsHead', width=16, **model):
    head = dict(type=head, in_channels=width, num_classes=10)
    preprocessor = dict(COLOURS, to_rgb=True)
    return dict(
        default_scope='mmpretrain',
        model=dict(model, type='ImageClassifier', data_preprocessor=preprocessor, backbone=backbone, head=head),
        test_pipeline=[dict(type='LoadImageFromFile'), *steps, dict(type='PackInputs')],
    )


UPERNET = dict(type='UPerHead', in_channels=PYRAMID['widths'], channels=8, num_classes=5)
UPERNET |= dict(in_index=[0, 1, 2, 3], norm_cfg=dict(type='SyncBN'))
ONE_CHANNEL = dict(type='FCNHead', in_channels=16, channels=4, num_classes=2, out_channels=1, threshold=0.5)
WINDOWS = dict(test_cfg=dict(mode='slide', crop_size=(32, 40), stride=(24, 30)))
POOL = dict(type='GlobalAveragePooling')
CASES = {
    'geosemba': (segmentor([RESIZE]), None),
    'geosemba windows': (segmentor([dict(type='Resize', scale_factor=0.37, interpolation='area')], **WINDOWS), None),
    'geosemba with convolutions': (segmentor([RESIZE], CONVS), None),
    'geosemba detail': (segmentor([RESIZE], *DETAIL), None),
    'geosemba detail windows': (
        segmentor([dict(type='Resize', scale_factor=0.37, interpolation='area')], *DETAIL, **WINDOWS),
        None,
    ),
    'hybrid upernet': (
        segmentor(
            [dict(type='Resize', scale=(200, 75), keep_ratio=True)],
            dict(HAMSA, attention_stages=(2, 3)),
            UPERNET,
            dict(test_cfg=dict(size_divisor=32)),
        ),
        (75, 75),
    ),
    'plain, one channel': (
        segmentor([dict(type='Resize', scale=48)], PLAIN, ONE_CHANNEL, dict(bgr_to_rgb=False)),
        None,
    ),
    'hamsa classifier': (classifier(CROP, HAMSA, 'TokenLabelingHead'), None),
    'plain hybrid classifier': (classifier([], dict(PLAIN, attention_layers=(1,))), (32, 32)),
    'geosemba classifier': (classifier(CROP, GEOSEMBA, 'LinearClsHead', 64, neck=POOL), None),
}


def save(path, settings, reading=None):
    """A checkpoint with weights that are far from their start, at which some branches do next to nothing."""
    cfg = Config(settings)
    init_default_scope(cfg.default_scope)
    torch.manual_seed(0)
    model = MODELS.build(cfg.to_dict()['model'])
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    dataset_meta = dict(classes=['ground', 'lésion'], reading=(reading or Reading()).to_dict())
    meta = dict(description=describe(cfg, model), dataset_meta=dataset_meta)
    torch.save(dict(state_dict=dict(model.state_dict()), meta=meta), path)
    return path


def nodes(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes(attribute.g)


@pytest.mark.parametrize('name', CASES)
def test_every_kind_of_model_matches_on_real_images(name, tmp_path, data_root, session):
    settings, shape = CASES[name]
    checkpoint, out = save(tmp_path / 'model.pth', settings), tmp_path / 'model.onnx'
    agreement = export_onnx(checkpoint, out, images=data_root / 'kvasir').agreement
    assert agreement.images >= 16 and agreement.error < 1e-3 and agreement.same_labels >= 0.999

    graph = onnx.load(out)
    assert {node.domain for node in nodes(graph.graph)} == {''} and not graph.functions
    assert str(tmp_path).encode() not in out.read_bytes() and mm_ssm.__path__[0].encode() not in out.read_bytes()
    running = session(out)
    assert running.get_inputs()[0].shape == ['batch', *(shape or ('height', 'width')), 3]
    assert json.loads(running.get_modelmeta().custom_metadata_map['classes']) == ['ground', 'lésion']

    # From a file, with none of the exporter's code on either side.
    file = tmp_path / 'image.png'
    image = Image.open(sorted((data_root / 'isic2016').rglob('*.jpg'))[0]).resize(shape or (211, 150))
    image.save(file)
    logits, labels = running.run(None, {'images': np.stack([np.array(image)] * 5)})
    if settings['default_scope'] == 'mmseg':
        assert (labels[4] == mm_ssm.segmentation.Predictor(checkpoint, device='cpu')(file)).mean() >= 0.999
    else:
        loaded = mm_ssm.engine.load_model(checkpoint)
        item = loaded.pipeline()(dict(img_path=str(file)))
        (sample,) = loaded.model.test_step({key: [value] for key, value in item.items()})
        np.testing.assert_allclose(torch.tensor(logits[4]).softmax(0), sample.pred_score.detach(), rtol=1e-3)


def test_a_volume_is_one_batch(tmp_path, data_root, session):
    reading, grey = Reading(volume=True, deep=True), dict(mean=[100.0], std=[60.0])
    settings = segmentor([RESIZE], dict(GEOSEMBA, in_channels=1), None, grey, dict(color_type='grayscale'))
    settings['model']['type'] = 'BatchedEncoderDecoder'
    checkpoint = save(tmp_path / 'model.pth', settings, reading)
    volume = sorted((data_root / 'hippocampus/imagesTr').glob('h*'))[0]
    done = export_onnx(checkpoint, tmp_path / 'model.onnx', images=volume)
    assert done.input.startswith('float32 (batch, any height, any width, 1), brought to the range')
    _, labels = session(done.path).run(None, {'images': read_scan(volume, reading).pixels})
    assert (labels == mm_ssm.segmentation.Predictor(checkpoint, device='cpu')(volume)).mean() >= 0.999


@pytest.mark.parametrize('backbone', [GEOSEMBA, HAMSA], ids=['geosemba', 'hamsa'])
def test_the_graph_does_not_grow_with_the_tokens(tmp_path, backbone):
    width = 64 if backbone is GEOSEMBA else 16
    checkpoint = save(tmp_path / 'model.pth', classifier([], backbone, 'LinearClsHead', width, neck=POOL))
    small, large = (export_onnx(checkpoint, tmp_path / f'{side}.onnx', shape=(side, side)) for side in (64, 256))
    assert len([*nodes(onnx.load(large.path).graph)]) <= 1.05 * len([*nodes(onnx.load(small.path).graph)])


@pytest.fixture
def small(tmp_path):
    return str(save(tmp_path / 'model.pth', CASES['plain hybrid classifier'][0]))


def test_the_command_writes_beside_the_user_and_replaces_only_when_told(small, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / 'model.onnx').write_text('mine')
    assert main(['export', small]) == 2 and '--force' in capsys.readouterr().err
    assert (tmp_path / 'model.onnx').read_text() == 'mine'
    assert main(['export', small, '--force', '--shape', '40']) == 0
    assert 'uint8 (batch, 40, 40, 3), RGB' in capsys.readouterr().out
    onnx.checker.check_model('model.onnx', full_check=True)


@pytest.mark.parametrize('fault', [1.2, np.nan])
def test_a_wrong_graph_is_never_written(small, tmp_path, monkeypatch, capsys, fault):
    right = fourier._matrices
    monkeypatch.setattr(fourier, '_matrices', lambda length: (*right(length)[:2], right(length)[2] * np.float32(fault)))
    (out := tmp_path / 'old.onnx').write_text('mine')
    assert main(['export', small, '--out', str(out), '--force']) == 2
    assert 'onnxruntime differs from PyTorch' in capsys.readouterr().err
    assert out.read_text() == 'mine' and sorted(path.name for path in tmp_path.iterdir()) == ['model.pth', 'old.onnx']


def test_mistakes_get_one_message_and_leave_nothing(small, tmp_path, capsys):
    clahe = save(tmp_path / 'clahe.pth', segmentor([dict(type='CLAHE')]))
    lanczos = save(tmp_path / 'lanczos.pth', segmentor([dict(RESIZE, interpolation='lanczos')]))
    windows = save(tmp_path / 'windows.pth', segmentor([], **WINDOWS))
    Image.new('RGB', (20, 50)).save(tmp_path / 'narrow.png')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for arguments, cause in [
        ([small, '--out', small, '--force'], 'ends in .onnx'),
        ([small, '--out', f'{small}/model.onnx'], 'cannot be written'),
        ([small, '--shape', '0'], 'above 0'),
        ([small, '--shape', '3', '32', '32'], 'a height and a width'),
        ([small, '--images', tmp_path / 'nowhere'], 'nowhere'),
        ([tmp_path / 'absent.pth'], 'absent.pth'),
        ([clahe], 'CLAHE'),
        ([lanczos], 'cv2 lanczos'),
        ([windows, '--images', tmp_path / 'narrow.png'], '--shape'),
    ]:
        assert main(['export', '--out', str(tmp_path / 'out.onnx'), *map(str, arguments)]) == 2
        assert cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
