import ast
import dataclasses
import itertools
from pathlib import Path

import pytest
import torch
from mmengine.config import Config

from mm_ssm.layers import GEOSEMBA_ARCHS
from mm_ssm.medical import Fingerprint, fingerprint, open_collection
from mm_ssm.segmentation import DiceBCELoss
from mm_ssm.segmentation.planning import Device, make_plan
from mm_ssm.segmentation.recipe import config_text, literal

CPU, GPU = Device(2), Device(16, 24 * 2**30)
LESIONS = Fingerprint(
    **dict(cases=100, slices=100, positive_slices=100, empty=0, volume=False, deep=False, channels=3, spacing=None),
    **dict(median_size=(600, 800), min_size=(600, 800), max_size=(600, 800), mean=[9.0] * 3, std=[0.0] * 3),
    **dict(foreground=10.0, class_shares=[90.0, 10.0], thickness=80.0, thin=False),
)
AWKWARD = ['it\'s "so"', 'back\\slash', 'two\nlines', '{{ fileDirname }}', '{{$HOME:x}}', '{{_base_.x}}', 'é腫\udcff']


def like(**changes):
    return dataclasses.replace(LESIONS, **changes)


def test_more_time_or_a_gpu_never_gives_a_smaller_input():
    minutes = [0.1, 2, 30, 100, 1000]
    cpu, gpu = ([make_plan(LESIONS, device, each).size[0] for each in minutes] for device in (CPU, GPU))
    assert cpu == sorted(cpu) and gpu == sorted(gpu) and cpu[0] < cpu[-1] <= gpu[0]


@pytest.mark.parametrize(('height', 'width'), list(itertools.product([1, 35, 600, 6000], repeat=2)))
def test_any_shape_gets_an_input_of_bounded_cost(height, width):
    plan = make_plan(like(median_size=(height, width), max_size=(height, width)), CPU, 2)
    assert min(plan.size) >= 32 and plan.size[0] * plan.size[1] < 1.5 * 96**2
    assert (plan.size[0] - plan.size[1]) * (width - height) >= 0


def test_large_images_are_shrunk_once_and_cached_only_if_they_fit():
    plan = make_plan(like(slices=2594, max_size=(4500, 6700)), CPU, 2)
    assert plan.cache and max(plan.size) < plan.max_side < 400
    assert not make_plan(like(slices=2594, max_size=(4500, 6700), thin=True, thickness=4.0), CPU, 2).cache


def test_a_small_gpu_gets_a_smaller_batch():
    assert make_plan(LESIONS, Device(8, 4 * 2**30), 300).batch < make_plan(LESIONS, GPU, 300).batch


def test_several_classes_are_never_mirrored_and_grey_scans_stay_upright():
    assert make_plan(like(class_shares=[80.0, 10.0, 10.0]), CPU, 2).flips == ()
    assert make_plan(like(channels=1), CPU, 2).flips == ('horizontal',)


def test_empty_slices_are_at_most_half_of_a_volumes_training():
    assert make_plan(like(volume=True, deep=True, slices=1100), CPU, 2).empty_slices == 0.1


def test_a_model_that_finds_nothing_cannot_win_on_empty_cases():
    assert [make_plan(like(empty=empty), CPU, 2).chosen_by for empty in (0, 80)] == ['Dice', 'pooled_Dice']


def test_batch_dice_pushes_a_false_alarm_on_an_empty_slice_down():
    target = torch.zeros(2, 4, 6, dtype=torch.long)
    target[0, :2] = 1
    pushes = []
    for batch_dice in (False, True):
        logits = torch.zeros(2, 2, 4, 6, requires_grad=True)
        (loss := DiceBCELoss(bce_weight=0, batch_dice=batch_dice)(logits, target)).backward()
        pushes.append(logits.grad[1, 1].sum().item())
    assert loss.item() == pytest.approx(1 - 2 * 6 / (12 + 48 / 4)) and pushes[1] > 0.1 > 1e-4 > pushes[0]


def test_drive_is_trained_in_crops_at_full_resolution(data_root):
    data = open_collection(data_root / 'drive')
    plan = make_plan(fingerprint(data, data.split('train')), CPU, 2)
    assert plan.crop_scale == 1 and plan.max_side is None


@pytest.mark.parametrize('value', [*AWKWARD, (1,), [1.5, None, (True, 'x')]], ids=ascii)
def test_a_literal_gives_its_value_back(value):
    assert ast.literal_eval(literal(value)) == value


def test_paths_and_names_stay_text_in_the_config(tmp_path):
    text = '/'.join(AWKWARD)
    dataset = dict(data_root=text, metainfo=dict(classes=AWKWARD), group_by=text, data_prefix=dict(img_path=text))
    (tmp_path / 'config.py').write_text(config_text(make_plan(LESIONS, CPU, 2), dataset, Path('/', text), 0, 0), 'utf8')
    read = Config.fromfile(tmp_path / 'config.py').train_dataloader.dataset
    assert {name: read[name] for name in dataset} == dataset and read.split_file == f'/{text}'


def test_small_structures_get_the_detail_path_and_in_a_small_image_crops():
    nuclei = dict(median_size=(256, 256), max_size=(256, 256), thickness=10.0)
    plans = [
        make_plan(like(**changes), CPU, 2) for changes in ({}, dict(thickness=20.0), nuclei, nuclei | dict(volume=True))
    ]
    assert [(plan.detail, plan.crop_scale) for plan in plans] == [(False, None), (True, None), (True, 1), (True, None)]
    assert not make_plan(like(**nuclei), CPU, 2, arch='base').detail


def test_the_models_of_adamw_keep_a_batch_of_8():
    batches = {arch: make_plan(LESIONS, CPU, 2, arch=arch).batch for arch in GEOSEMBA_ARCHS}
    assert batches == {'tiny': 16, 'small': 16, 'base': 8, 'tiny-0.2': 8, 'small-0.2': 8}


def written(tmp_path, data, device, minutes, **choices):
    dataset = dict(data_root='data', metainfo=dict(classes=['background', 'lesion']))
    path = tmp_path / 'config.py'
    path.write_text(config_text(make_plan(data, device, minutes, **choices), dataset, Path('split.json'), 0, 0))
    return Config.fromfile(path)


@pytest.mark.parametrize(('device', 'minutes'), [(CPU, 10), (Device(32), 1), (GPU, 1)])
def test_a_run_of_many_steps_is_regularised_more(tmp_path, device, minutes):
    short, long = (written(tmp_path, like(channels=1), *budget) for budget in ((CPU, 2), (device, minutes)))
    assert short.model.backbone.drop_path_rate == 0 < long.model.backbone.drop_path_rate
    assert short.optim_wrapper.optimizer.weight_decay < long.optim_wrapper.optimizer.weight_decay
    assert short.warp.stretch < long.warp.stretch and long.warp.degrees < 45


@pytest.mark.parametrize('data', [LESIONS, like(volume=True, deep=True)], ids=['colour', 'volumes'])
def test_turned_pictures_and_volumes_keep_the_mild_warp(tmp_path, data):
    assert written(tmp_path, data, CPU, 10).warp == written(tmp_path, data, CPU, 2).warp


def test_dsb_keeps_its_crops_at_the_default_minutes(data_root):
    data = open_collection(data_root / 'dsb2018')
    assert make_plan(fingerprint(data, data.split('train')), CPU, 10).crop_scale == 1
