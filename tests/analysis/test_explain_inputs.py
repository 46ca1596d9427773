"""`explain` on every host, pipeline and kind of file."""

import copy

import numpy as np
import pytest
import torch
from PIL import Image

from mm_ssm.analysis import explain
from mm_ssm.analysis.insides import explaining
from mm_ssm.analysis.insides.choices import choose_blocks
from mm_ssm.medical import DataError, Reading
from mm_ssm.segmentation import Predictor
from tests.analysis.explained import (
    GEOSEMBA,
    HYBRID,
    PLAIN,
    RESIZE,
    WINDOWS,
    classifier,
    detector,
    load,
    picture,
    save,
    segmentor,
    watch,
)
from tests.medical.scan_files import chest, save_nifti, save_series

POOL = dict(type='GlobalAveragePooling')
UPERNET = dict(type='UPerHead', in_channels=(8, 8, 16, 16), channels=8, num_classes=5, in_index=[0, 1, 2, 3])
ONE_CHANNEL = dict(type='FCNHead', in_channels=16, channels=4, num_classes=2, out_channels=1, threshold=0.5)
KEEP_RATIO = dict(type='Resize', scale=(200, 75), keep_ratio=True)
EDGE = dict(type='ResizeEdge', scale=64, backend='pillow')
MODELS = {
    'geosemba': (segmentor, 'groups steps affinity'),
    'no ssr': (lambda: segmentor(backbone=GEOSEMBA | dict(ssr=False)), 'steps affinity'),
    'no car': (lambda: segmentor(backbone=GEOSEMBA | dict(car=False)), 'groups steps'),
    'padded upernet': (
        lambda: segmentor([KEEP_RATIO], HYBRID, UPERNET, dict(test_cfg=dict(size_divisor=32))),
        'filters gates attention',
    ),
    'one channel, no mixing': (lambda: segmentor([], PLAIN | dict(spectral=False), ONE_CHANNEL), 'gates'),
    'token labeling': (lambda: classifier([EDGE], head='TokenLabelingHead'), 'filters gates attention'),
    'only attention': (lambda: classifier([], PLAIN | dict(attention_layers=(0, 1))), 'attention'),
    'geosemba classifier': (lambda: classifier([], GEOSEMBA, 'LinearClsHead', 64, neck=POOL), 'groups steps affinity'),
    'retinanet': (lambda: detector('retinanet'), 'filters gates attention'),
    'mask r-cnn': (lambda: detector('mask-rcnn'), 'filters gates attention'),
}


@pytest.mark.parametrize('name', MODELS)
def test_the_network_gets_what_it_gets_in_a_prediction(name, tmp_path):
    settings, figures = MODELS[name]
    loaded, path = load(tmp_path, settings()), picture(tmp_path)
    found, (sample, calls) = explain(loaded, path), watch(loaded, path)
    assert found.figures == ['input', *figures.split(), 'field']
    np.testing.assert_array_equal(found.inputs, calls['backbone'][0][0][0])
    for block_name, block in found.blocks.items():
        if block_name.startswith('backbone'):
            assert found.grid(block) == calls[block_name][0][0].shape[1:3]
    (x, y), prediction = found.point, found.prediction
    if 'pred_sem_seg' in sample:
        np.testing.assert_array_equal(prediction.labels, sample.pred_sem_seg.data[0])
        assert prediction.labels[y, x] or (name != 'geosemba' and not prediction.labels.any())
    elif 'pred_instances' in sample:
        box = sample.pred_instances.bboxes[sample.pred_instances.scores.argmax()].numpy()
        np.testing.assert_allclose(prediction.box, box, atol=0.01)
        assert (abs(np.add(found.point, 0.5) - np.clip((box[:2] + box[2:]) / 2, 0, (70, 53))) <= 0.51).all()
    else:
        assert f'({sample.pred_score.max():.2f})' in prediction.text and found.point == (35, 26)


@pytest.mark.parametrize(
    'steps',
    [
        [RESIZE],
        [EDGE, dict(type='CenterCrop', crop_size=(48, 40))],
        [dict(type='EfficientNetCenterCrop', crop_size=48, crop_padding=8)],
        [dict(type='Resize', scale=(60, 60), keep_ratio=True, interpolation='area'), dict(type='Pad', size=(90, 80))],
        [dict(type='CenterCrop', crop_size=(80, 120), auto_pad=True)],
        [dict(type='mmseg.ResizeToMultiple', size_divisor=64)],
    ],
    ids=lambda steps: steps[-1]['type'],
)
def test_the_point_stays_on_its_pixel(tmp_path, steps):
    pixels = np.zeros((101, 131), np.uint8)
    pixels[66:75, 41:50] = 255
    Image.fromarray(pixels).save(tmp_path / 'dot.png')
    found = explain(load(tmp_path, classifier(steps, PLAIN)), tmp_path / 'dot.png', point=(45, 70))
    bright = found.inputs[0] - found.inputs[0, 0, 0]
    centre = np.array([(bright * index).sum() / bright.sum() + 0.5 for index in np.indices(bright.shape)])
    np.testing.assert_allclose(found.frame.to_picture(centre[::-1]), (45.5, 70.5), atol=0.25)
    pixel = np.array(found.frame.index(found.point))
    assert (abs(pixel + 0.5 - centre) < 0.7).all()
    assert found.blocks['backbone.stages.0.0'].cell == tuple(pixel // 8)


@pytest.mark.parametrize('kind', ['EncoderDecoder', 'BatchedEncoderDecoder'])
def test_a_sliding_model_is_shown_in_one_of_its_own_windows(tmp_path, kind):
    loaded, path = load(tmp_path, segmentor([], type=kind, test_cfg=WINDOWS)), picture(tmp_path, 59, 83)
    sample, calls = watch(loaded, path)
    windows = torch.cat([inputs for inputs, _ in calls['backbone']]).numpy()
    for point, corner in ((0, 0), (0, 0)), ((82, 58), (43, 27)), ((50, 20), (30, 0)):
        found = explain(loaded, path, point=point, blocks='backbone.stages.0.0')
        assert found.seen == (*corner, corner[0] + 40, corner[1] + 32)
        assert sum(np.array_equal(found.inputs, window) for window in windows) == 1
        row, column = found.blocks['output'].cell
        assert found.inputs[0, row, column] == pytest.approx((found.picture[point[::-1]][0] - 120.0) / 60, abs=1e-5)
        np.testing.assert_array_equal(found.prediction.labels, sample.pred_sem_seg.data[0])
    assert explain(loaded, picture(tmp_path, 9, 50)).inputs.shape == (3, 9, 40)


def grey_model(folder, reading, example=None):
    backbone, loader = GEOSEMBA | dict(in_channels=1), dict(color_type='grayscale')
    colours = dict(mean=[100.0], std=[50.0], bgr_to_rgb=False)
    return save(folder, segmentor([], backbone, preprocessor=colours, loader=loader), reading, example)


def test_a_16_bit_picture_keeps_its_depth(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 4096, (37, 41), np.uint16)
    Image.fromarray(pixels).save(path := tmp_path / 'deep.png')
    found = explain(model := grey_model(tmp_path, Reading(deep=True, window=[0, 4095])), path)
    np.testing.assert_allclose(found.inputs[0], (pixels / 4095 * 255 - 100) / 50, atol=1e-4)
    np.testing.assert_array_equal(found.prediction.labels, Predictor(model)(path))


@pytest.mark.parametrize('kind', ['nifti', 'dicom'])
def test_a_volume_gives_the_slice_with_most_foreground_or_the_one_asked_for(tmp_path, kind):
    voxels, path = chest(0)[0], tmp_path / 'series'
    affine = save_series(path, voxels)
    path = save_nifti(tmp_path / 'chest.nii.gz', voxels, affine) if kind == 'nifti' else path
    pixels = np.clip((voxels.T + 1000) / 1200, 0, 1) * 255
    example = torch.tensor((pixels[:, None] - 100) / 50).float()
    model = grey_model(tmp_path, Reading(volume=True, deep=True, window=[-1000, 200]), example)
    masks, found = Predictor(model)(path), explain(model, path)
    areas = np.count_nonzero(masks, axis=(1, 2))
    assert areas[found.slice_index] == areas.max() > areas.min() and found.aspect == pytest.approx(0.5 / 0.75)
    asked = explain(model, path, slice_index=5)
    np.testing.assert_array_equal(asked.prediction.labels, masks[5])
    np.testing.assert_allclose(asked.picture[..., 0], pixels[5], atol=0.01)
    for index in -1, 6:
        with pytest.raises(DataError, match=f'has slices 0 to 5, so there is no --slice {index}'):
            explain(model, path, slice_index=index)


def test_a_scan_of_several_modalities_is_drawn_on_its_first(tmp_path):
    path = save_nifti(tmp_path / 'mri.nii', np.random.default_rng(0).uniform(0, 900, (33, 35, 3, 5)))
    colours, reading = dict(mean=[100.0] * 5, std=[50.0] * 5, bgr_to_rgb=False), Reading(True, True, modalities=5)
    model = save(tmp_path, segmentor([], GEOSEMBA | dict(in_channels=5), preprocessor=colours), reading)
    found = explain(model, path, slice_index=1, blocks='backbone.stages.3')
    np.testing.assert_allclose(found.inputs[0], (found.picture[..., 0] - 100) / 50, atol=1e-5)
    np.testing.assert_array_equal(found.prediction.labels, Predictor(model)(path)[1])
    assert found.draw('input').axes[0].images[0].get_array().shape == (35, 33)


def test_a_huge_picture_costs_only_what_the_network_takes(tmp_path, monkeypatch):
    monkeypatch.setattr(explaining, 'MAX_PIXELS', 62 * 45)
    path = picture(tmp_path, 1500, 2600, 'large.bmp')
    found = explain(save(tmp_path, segmentor()), path, point=(2599, 1499))
    assert max(found.prediction.labels.shape) == 1024 and found.blocks['output'].cell == (44, 61)
    assert max(found.draw('input').axes[0].images[0].get_array().shape) == 768
    with pytest.raises(DataError, match='large.bmp: the network would take 2600 x 1500 pixels at once'):
        explain(save(tmp_path, segmentor([])), path)


@pytest.mark.parametrize(('backbone', 'width'), [(GEOSEMBA, 16), (HYBRID | dict(attention_stages=(0,)), 8)])
def test_no_tensor_grows_faster_than_the_pixels(tmp_path, backbone, width):
    loaded = load(tmp_path, classifier([], backbone | dict(out_indices=1), 'LinearClsHead', width, neck=POOL))
    largest = []
    for side in 96, 192:
        with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
            explain(loaded, picture(tmp_path, side, side), point=(side - 1, side - 1))
        largest.append(max(event.nbytes() for event in profile.profiler.kineto_results.events()))
    assert largest[0] < largest[1] <= 4.2 * largest[0]


@pytest.mark.parametrize('settings', [segmentor(), classifier()], ids=['geosemba', 'hamsa'])
def test_the_model_is_left_as_it_was(tmp_path, settings):
    loaded, path = load(tmp_path, settings), picture(tmp_path)
    expected = explain(loaded, path)
    model = loaded.model.train()
    model.backbone.stem.eval().requires_grad_(False)

    def state():
        modules = [(m.training, getattr(m, 'with_cp', None), len(m._forward_hooks)) for m in model.modules()]
        return modules, [(parameter.requires_grad, parameter.grad) for parameter in model.parameters()]

    before, weights, random = state(), copy.deepcopy(model.state_dict()), torch.get_rng_state()
    with torch.inference_mode():
        found = explain(loaded, path)
    with pytest.raises(Exception, match='no such block'):
        explain(loaded, path, blocks='backbone.stages.9')
    assert state() == before and torch.equal(random, torch.get_rng_state())
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    for name, block in expected.blocks.items():
        np.testing.assert_equal(found.blocks[name].arrays, block.arrays)


@pytest.mark.parametrize('settings', [segmentor(), classifier()], ids=['geosemba', 'hamsa'])
def test_leaving_out_the_fields_changes_nothing_else(tmp_path, settings):
    loaded, path = load(tmp_path, settings), picture(tmp_path)
    whole, quick = explain(loaded, path), explain(loaded, path, fields=False)
    assert [*quick.figures, 'field'] == whole.figures and [*quick.blocks, 'output'] == [*whole.blocks]
    for name, block in quick.blocks.items():
        for key, values in block.arrays.items():
            np.testing.assert_allclose(values, whole.blocks[name].arrays[key], rtol=1e-3, atol=1e-4)


def test_choosing_blocks():
    pyramid = ['backbone.stages.0.0', 'backbone.stages.0.1', 'backbone.stages.1.0', 'decode_head.decoder.stages.0.0']
    assert choose_blocks(pyramid, None) == pyramid[1:] and choose_blocks(pyramid, ['all']) == pyramid
    assert choose_blocks(pyramid, ['decode_head', 'backbone.stages.0']) == [*pyramid[:2], pyramid[3]]
    plain = [f'backbone.stages.{index}.0' for index in range(19)]
    assert len(set(shown := choose_blocks(plain, None))) == 8 and (shown[0], shown[-1]) == (plain[0], plain[-1])
    assert choose_blocks(plain, ['backbone.stages.1']) == [plain[1]]
