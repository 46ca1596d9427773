from itertools import product

import numpy as np
import pytest
from PIL import Image

from mm_ssm.medical import (
    DataError,
    list_inputs,
    open_collection,
    open_comparison,
    read_scan,
    save_split,
    saved_options,
)
from mm_ssm.medical.phantoms import write_phantoms
from tests.medical.scan_files import chest, save_nifti

IDS = np.kron([[0, 1], [2, 3]], np.ones((8, 8), int))
RED, GREEN, BLACK = (200, 0, 0), (0, 200, 0), (0, 0, 0)


def paint(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.array(values, np.uint8)[IDS]).save(path)


@pytest.mark.parametrize(
    ('truth', 'pred', 'true_ids', 'predicted_ids'),
    [
        ([0, 255, 0, 0], [0, 1, 1, 0], [0, 1, 0, 0], [0, 1, 1, 0]),
        ([0, 38, 0, 0], [BLACK, RED, RED, BLACK], [0, 1, 0, 0], [0, 1, 1, 0]),
        ([0, 1, 255, 0], [0, 255, 0, 0], [0, 1, 255, 0], [0, 1, 0, 0]),
        ([0, 1, 255, 0], [0, 1, 255, 0], [0, 1, 255, 0], [0, 1, 255, 0]),
        ([0, 0, 0, 0], [0, 255, 0, 0], [0, 0, 0, 0], [0, 1, 0, 0]),
        ([0, 0, 0, 0], [0, 1, 2, 0], [0, 0, 0, 0], [0, 1, 2, 0]),
        ([0, 1, 2, 4], [0, 0, 0, 0], [0, 1, 2, 3], [0, 0, 0, 0]),
        ([0, 1, 2, 4], [0, 1, 4, 4], [0, 1, 2, 3], [0, 1, 3, 3]),
        ([0, 1, 1, 0], [0, 1, 2, 0], [0, 1, 1, 0], [0, 1, 2, 0]),
        ([0, 1, 1, 0], [0, 2, 2, 0], [0, 1, 1, 0], [0, 2, 2, 0]),
        ([0, 128, 255, 0], [0, 2, 2, 0], [0, 1, 2, 0], [0, 2, 2, 0]),
        ([0, 1, 2, 0], [0, 128, 255, 0], [0, 1, 2, 0], [0, 1, 2, 0]),
        ([BLACK, GREEN, RED, BLACK], [BLACK, RED, RED, BLACK], [0, 1, 2, 0], [0, 2, 2, 0]),
    ],
)
def test_predictions_are_read_as_the_truths_classes(tmp_path, truth, pred, true_ids, predicted_ids):
    paint(tmp_path / 'truth/a.png', truth)
    paint(tmp_path / 'pred/a.png', pred)
    found = open_comparison(tmp_path / 'pred', tmp_path / 'truth')
    prediction, labels, spacing = found.read(found.pairs[0])
    assert (labels[::8, ::8].ravel().tolist(), prediction[::8, ::8].ravel().tolist()) == (true_ids, predicted_ids)
    assert spacing is None and len(found.classes) == max({1, *true_ids, *predicted_ids} - {255}) + 1


def save_in_colour(folder, kind, colours):
    folder.mkdir()
    for name, ids in ('a', IDS), ('b', IDS // 2 * 2), ('c', 0 * IDS):
        picture = Image.fromarray((ids % len(colours)).astype(np.uint8))
        picture.putpalette(np.ravel(colours).tolist())
        picture = picture if kind.startswith('palette') else picture.convert('RGB')
        (picture.quantize() if kind.startswith('small') else picture).save(folder / f'{name}{kind[-4:]}')


@pytest.mark.parametrize('colours', [[BLACK, RED], [BLACK, RED, GREEN], [BLACK, GREEN, RED]])
def test_one_picture_is_one_mask_in_whatever_order_its_colours_are_stored(tmp_path, colours):
    kinds = 'palette.png', 'palette.gif', 'rgb.png', 'rgb.gif', 'small.png'
    for kind in kinds:
        save_in_colour(tmp_path / kind, kind, colours)
    for pred, truth in product(kinds, kinds):
        found = open_comparison(tmp_path / pred, tmp_path / truth)
        assert len(found.classes) == len(np.unique(found.read(found.pairs[0])[1])) == len(colours)
        assert all(np.array_equal(*found.read(pair)[:2]) for pair in found.pairs), (pred, truth)


def test_colours_are_not_matched_to_ids_by_a_guess(tmp_path):
    paint(colours := tmp_path / 'colours/a.png', [BLACK, RED, GREEN, BLACK])
    paint(ids := tmp_path / 'ids/a.png', [0, 1, 2, 0])
    for pred, truth, advice in (ids, colours, '--mask-values'), (colours, ids, 'as class ids'):
        with pytest.raises(DataError, match=advice):
            open_comparison(pred, truth)
    read_scan(ids).write_labels(ours := tmp_path / 'ours/a.png', np.array([0, 2, 1, 0])[IDS])
    for found in open_comparison(ids, colours, mask_values=[BLACK, RED, GREEN]), open_comparison(ours, colours):
        assert np.array_equal(*found.read(found.pairs[0])[:2])


def test_ids_against_values_with_a_gap_need_the_values_stated(tmp_path):
    paint(tmp_path / 'truth/a.png', [0, 1, 3, 0])
    paint(tmp_path / 'pred/a.png', [0, 1, 2, 0])
    with pytest.raises(DataError, match='a.png: holds 2.*--mask-values'):
        open_comparison(tmp_path / 'pred', tmp_path / 'truth')
    found = open_comparison(tmp_path / 'pred', tmp_path / 'truth', mask_values=[0, 1, 3])
    assert np.array_equal(*found.read(found.pairs[0])[:2])


@pytest.mark.parametrize(
    ('truths', 'predictions', 'pairs'),
    [
        ('a_segmentation b_mask b_mask_1', 'a B overlays/a c', {'a': ['a'], 'b': ['B']}),
        ('01_manual1', '01_test', {'01_manual1': ['01_test']}),
        ('x/1 y/1', 'x/1 y/1', {'x/1': ['x/1'], 'y/1': ['y/1']}),
        ('x/image x/mask y/image y/mask', 'x/image y', {'x/image': ['x/image'], 'y/image': ['y']}),
        ('a_mask a_mask_1', 'a_mask a_mask_1', {'a': ['a_mask', 'a_mask_1']}),
        ('a_seg_1 a_seg_2', 'a_seg_1 a_seg_2', {'a_seg_1': ['a_seg_1'], 'a_seg_2': ['a_seg_2']}),
        ('x/1 y/1', '1', None),
        ('1', 'x/1 y/1', None),
        ('x/1 y/1', 'x/1', None),
        ('a b', 'a', None),
    ],
)
def test_each_truth_gets_its_own_prediction_or_an_error(tmp_path, truths, predictions, pairs):
    for folder, names in ('truth', truths), ('pred', predictions):
        for name in names.split():
            paint(tmp_path / folder / f'{name}.png', [0, 255, 0, 0])
    if pairs is None:
        with pytest.raises(DataError, match='has no prediction'):
            open_comparison(tmp_path / 'pred', tmp_path / 'truth')
    else:
        found = open_comparison(tmp_path / 'pred', tmp_path / 'truth').pairs
        names = [[path.relative_to(tmp_path / 'pred').as_posix()[:-4] for path in pair.predictions] for pair in found]
        assert dict(zip((pair.name for pair in found), names, strict=True)) == pairs


def test_a_run_scores_its_saved_test_side(tmp_path):
    write_phantoms(tmp_path / 'data', 10, size=32)
    data = open_collection(tmp_path / 'data')
    save_split(tmp_path / 'split.json', data, data.sides(seed=3))
    root, options = saved_options(tmp_path / 'split.json')
    found = open_comparison(tmp_path / 'data/masks', root, 'test', **options)
    assert [pair.name for pair in found.pairs] == [case.name for case in data.split('test', seed=3)]
    assert len(found.unmatched) == 8 and found.read_scan(found.pairs[0]).shape == (32, 32)


def test_a_volume_on_another_grid_is_refused(tmp_path):
    truth = save_nifti(tmp_path / 'truth.nii', chest(0)[1], np.diag([1, 2, 3, 1]))
    found = open_comparison(truth, truth)
    assert found.read(found.pairs[0])[2] == (3, 2, 1)
    found = open_comparison(save_nifti(tmp_path / 'pred.nii', chest(0)[1]), truth)
    with pytest.raises(DataError, match='pred.nii: has another geometry'):
        found.read(found.pairs[0])


@pytest.mark.parametrize('name', ['CVC-ClinicDB', 'DRIVE', 'Dataset_BUSI_with_GT', 'Kvasir-SEG', 'stage1_train'])
def test_labels_written_for_a_datasets_inputs_come_back_as_its_truth(tmp_path, data_root, name):
    root = data_root / 'originals' / name
    data = open_collection(root)
    assert sorted(list_inputs(root, data.reading), key=str) == sorted((case.source for case in data.cases), key=str)
    for case in data.cases:
        data.read_scan(case).write_labels(tmp_path / f'{case.stem}.png', data.read_labels(case))
    for pred in tmp_path, root:
        found = open_comparison(pred, root)
        assert len(found.pairs) == len(data.cases) and not found.unmatched
        assert all(np.array_equal(*found.read(pair)[:2]) for pair in found.pairs)


def test_a_test_case_never_takes_the_prediction_of_a_training_case(tmp_path):
    for name in 'data/train/x', 'data/train/x_mask', 'data/test/x', 'data/test/x_mask', 'wrong/train/x', 'flat/x':
        paint(tmp_path / f'{name}.png', [0, 255, 0, 0])
    assert len(open_comparison(tmp_path / 'flat', tmp_path / 'data', 'test').pairs) == 1
    with pytest.raises(DataError, match='test/x_mask.png: has no prediction'):
        open_comparison(tmp_path / 'wrong', tmp_path / 'data', 'test')
