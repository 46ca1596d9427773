import json

import pytest

import mm_ssm
from mm_ssm.analysis import count_config
from mm_ssm.cli import main
from mm_ssm.engine import load_config
from tests.dense import small
from tests.dense.small import DETECTORS, UPERNET


def flops(capsys, config, *flags):
    assert main(['flops', str(config), '--json', '--traceback', *flags]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(('arch', 'parameters', 'macs'), [('s', 28e6, 4.9e9), ('b', 43e6, 7.7e9), ('l', 72e6, 16.5e9)])
def test_classifiers_have_the_published_size(capsys, arch, parameters, macs):
    cost = flops(capsys, mm_ssm.config(f'hamsa/hamsa-{arch}_8xb128_in1k.py'))
    assert cost['shape'] == [1, 3, 224, 224]
    assert cost['parameters'] == pytest.approx(parameters, rel=0.04)
    assert cost['macs'] == pytest.approx(macs, rel=0.05)


def test_img_size_sets_upernets_parameters_and_not_its_macs(capsys):
    wide = flops(capsys, UPERNET, '--shape', '512', '2048')
    narrow = flops(capsys, UPERNET, '--shape', '512', '2048', '--cfg-options', 'model.backbone.img_size=224')
    taps = sum(
        depth * width / stride**2 for depth, width, stride in ((3, 64, 4), (4, 128, 8), (6, 320, 16), (3, 448, 32))
    )
    assert wide['parameters'] - narrow['parameters'] == 2 * taps * (512**2 - 224**2)
    assert narrow['parameters'] < 60e6 < wide['parameters']
    assert wide['macs'] == narrow['macs'] == pytest.approx(912e9, rel=0.05)
    assert wide['unused'] == ['auxiliary_head']


@pytest.mark.parametrize(('name', 'stages', 'offsets'), [('mask-rcnn', 1, 4 * 80), ('cascade-mask-rcnn', 3, 4)])
def test_a_two_stage_detector_counts_the_boxes_that_its_config_allows(name, stages, offsets):
    cost = count_config(load_config(DETECTORS[name], small.detector_model(name)), (60, 100))
    box = 7 * 7 * 32 * 128 + 128 * 128 + 128 * (81 + offsets)
    mask = 14 * 14 * 32 * 32 * (9 + 4) + 28 * 28 * 32 * 80
    assert cost.shape == (1, 3, 64, 128)  # padded, as the detector does
    assert cost.parts['roi_head']['macs'] == stages * (50 * box + 5 * mask)
    assert cost.parts['rpn_head']['macs'] == (512 + 128 + 32 + 8 + 2) * 32 * (32 * 9 + 3 + 12)
    assert cost.uncounted['RoIAlign'] == 2 * stages and not cost.unused


def test_a_one_stage_detector_at_the_usual_size():
    cost = count_config(load_config(DETECTORS['retinanet'], small.detector_model('retinanet')))
    cells = 100 * 160 + 50 * 80 + 25 * 40 + 13 * 20 + 7 * 10
    assert cost.parts['bbox_head']['macs'] == cells * 32 * 9 * (2 * 32 + 9 * 80 + 9 * 4)


def test_the_table_names_geosembas_own_operators(capsys):
    assert main(['flops', mm_ssm.config('geosemba/geosemba-tiny_cpu_busi-96x96.py')]) == 0
    printed = capsys.readouterr().out
    assert all(text in printed for text in ('3 x 96 x 96', 'decode_head', 'scan', 'affinity', 'layer_norm'))


@pytest.mark.parametrize(
    ('model', 'flags', 'message'),
    [
        ("dict(type='GeoSemba', arch='tiny')", [], 'fixes no image size'),
        ("dict(type='GeoSemba', arch='tiny')", ['--shape', '0'], 'one positive side'),
        ("dict(type='GeoSemba', arch='tiny')", ['--shape', '3', '64', '64'], 'one positive side'),
        ("dict(type='HAMSA', arch='huge')", ['--shape', '64'], 'huge'),
        ("dict(type='Conv2d', in_channels=1, out_channels=1, kernel_size=9)", ['--shape', '4'], 'a 1 x 4 x 4 image'),
    ],
)
def test_a_mistake_is_one_message(tmp_path, capsys, model, flags, message):
    (tmp_path / 'mine.py').write_text(f'model = {model}\n')
    assert main(['flops', str(tmp_path / 'mine.py'), *flags]) == 2
    assert message in capsys.readouterr().err
