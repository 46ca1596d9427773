import json

import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.scoring import monai_scores
from mm_ssm.medical import overlap_counts
from mm_ssm.medical.scoring import CaseScore, Scores, score_case
from mm_ssm.medical.scoring.summary import bootstrap


def summary(*cases, num_classes=2):
    scored = [score_case('', np.array([guess]), np.array([truth]), num_classes) for guess, truth in cases]
    return Scores(scored, [f'class {label}' for label in range(1, num_classes)]).summary()


def assert_as_monai(prediction, truth, num_classes, spacing=None, tolerance=2.0):
    ours = score_case('', prediction, truth, num_classes, spacing, tolerance)
    in_both = ours.counts[1:].all(axis=0)
    theirs = monai_scores(prediction, truth, num_classes, spacing, tolerance)
    np.testing.assert_allclose(ours.by_class[in_both], theirs[in_both], rtol=1e-5, atol=1e-4)
    return ours.by_class[in_both]


@pytest.mark.parametrize('spacing', [None, (0.4, 1.3)])
def test_two_observers_of_drive_score_as_in_monai(data_root, spacing):
    folders = [sorted((data_root / 'drive/test' / name).iterdir())[:3] for name in ('2nd_manual', '1st_manual')]
    for paths in zip(*folders, strict=True):
        masks = [(np.asarray(Image.open(path).convert('L')) > 127).astype(np.uint8) for path in paths]
        assert 70 < assert_as_monai(*masks, 2, spacing)[0, 0] < 90


def test_lesions_of_other_patients_score_as_in_monai(data_root):
    paths = sorted((data_root / 'isic2016/masks').iterdir())[:12]
    masks = [(np.asarray(Image.open(path).convert('L')) > 127).astype(np.uint8) for path in paths]
    for prediction, truth in zip(masks, masks[1:], strict=False):
        assert assert_as_monai(prediction, truth, 2)[0, 4] > 0


@pytest.mark.parametrize('spacing', [(1, 1, 1), (2.5, float(np.float32(0.4)), 0.7)])
def test_hippocampi_score_as_in_monai(data_root, spacing):
    paths = sorted((data_root / 'hippocampus/labelsTr').glob('hippo*'))[:5]
    volumes = [np.asarray(nibabel.load(path).dataobj).astype(np.uint8)[:30, :40, :24] for path in paths]
    for prediction, truth in zip(volumes, volumes[1:], strict=False):
        assert assert_as_monai(prediction, truth, 3, spacing).shape == (2, 6)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(2, 9), min_size=2, max_size=3), st.floats(0.05, 0.98), st.integers(0, 999))
def test_any_shape_and_spacing_scores_as_in_monai(shape, density, seed):
    rng = np.random.default_rng(seed)
    prediction, truth = (rng.random((2, *shape)) < density) * rng.choice([1, 2], (2, *shape), p=[0.9, 0.1])
    assert_as_monai(prediction, truth, 3, tuple(rng.uniform(0.3, 3, len(shape)).tolist()), rng.uniform(0, 3))


def test_each_case_counts_once_and_empty_truths_are_apart():
    scores = summary(([1] * 100, [1] * 100), ([1, 1, 0, 0], [0, 1, 1, 0]), ([0, 0], [0, 0]), ([0, 1], [0, 0]))
    assert (scores['cases'], scores['dice'], scores['iou']) == pytest.approx((4, 62.5, (200 + 100 / 3) / 4))
    assert [scores['lesion'][key] for key in ('cases', 'dice', 'iou')] == pytest.approx([2, 75, 200 / 3])
    assert scores['pooled_dice'] == pytest.approx(200 * 101 / (103 + 102))
    assert (scores['empty_truths'], scores['empty_predictions']) == (2, 1)


def test_empty_masks_follow_the_stated_rule():
    empty, full = np.zeros((3, 4), np.uint8), np.ones((3, 4), np.uint8)
    assert score_case('', empty, empty, 2).mean().tolist() == [100, 100, 100, 100, 0, 100]
    for masks in ((empty, full), (full, empty)):
        assert score_case('', *masks, 2, (2, 2)).mean().tolist() == [0, 0, 0, 0, 10, 0]


def test_ignored_pixels_count_for_neither_side():
    scores = summary(([1, 1, 0, 0, 0, 1], [1, 255, 255, 0, 0, 255]))
    assert (scores['dice'], scores['hd95'], scores['surface_dice']) == (100, 0, 100)


def test_a_class_that_is_in_neither_map_is_left_out():
    scores = summary(([1, 1, 2, 0], [1, 1, 0, 0]), num_classes=4)
    assert (scores['lesion']['dice'], scores['dice']) == (100, 50)
    assert [(row['cases'], row['dice']) for row in scores['classes'].values()] == [(1, 100), (1, 0), (0, None)]


def test_one_slice_saved_as_a_volume_scores_as_the_slice():
    prediction, truth = np.zeros((2, 20, 20), np.uint8)
    prediction[2:15, 2:15] = truth[5:19, 4:19] = 1
    flat = score_case('', prediction, truth, 2, (0.5, 2))
    assert np.array_equal(score_case('', prediction[None], truth[None], 2, (9, 0.5, 2)).by_class, flat.by_class)


def test_millimetres_and_pixels_are_never_averaged():
    masks = np.eye(4, dtype=np.uint8), np.ones((4, 4), np.uint8)
    scores = Scores([score_case('a', *masks, 2), score_case('b', *masks, 2, (3, 3))], ['lesion'])
    assert scores.summary()['dice'] == 40 and 'hd95' not in scores.summary()
    assert 'Only some cases have a spacing' in str(scores)


def test_counts_are_exact_beyond_float32():
    truth = np.ones(2**24 + 1, np.uint8)
    assert overlap_counts(truth, truth, 2).tolist() == [[2**24 + 1]] * 3


def test_a_mean_of_no_cases_is_null_in_json():
    scores = json.loads(json.dumps(summary(([0], [0])), allow_nan=False))
    assert (scores['dice'], scores['lesion']['dice'], scores['intervals']) == (100, None, None)


def test_unknown_classes_are_an_error():
    with pytest.raises(ValueError, match='found class 2'):
        summary(([0], [2]))


def test_the_interval_is_that_of_the_mean_in_any_order():
    values = np.random.default_rng(1).normal([80, 5], [10, 1], (400, 2))
    half = 1.96 * values.std(axis=0) / 20
    expected = np.stack([values.mean(axis=0) - half, values.mean(axis=0) + half], axis=1)
    assert (np.abs(bootstrap(values) - expected) < 0.1 * half[:, None]).all()
    assert np.array_equal(bootstrap(values), bootstrap(values[::-1]))


def test_the_table_has_a_row_for_each_class():
    counts = np.array([[1, 0], [1, 2], [3, 0]])
    lines = str(Scores([CaseScore('a', counts)], ['liver', 'tumour'])).splitlines()
    assert [line.split() for line in lines[2:4]] == [
        ['liver', '1', '50.00', '33.33', '100.00', '33.33'],
        ['tumour', '1', '0.00', '0.00', '0.00', '0.00'],
    ]
