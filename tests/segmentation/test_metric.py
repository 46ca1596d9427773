import json
import subprocess
import sys

import nibabel
import numpy as np
import pytest
import torch
from mmengine.dataset import DefaultSampler
from mmengine.evaluator import Evaluator
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData
from PIL import Image

from mm_ssm.medical import DataError
from mm_ssm.medical.scoring import score_predictions
from mm_ssm.segmentation import MedicalSegDataset, MedicalSegMetric


def evaluate(cases, **options):
    metric = MedicalSegMetric(**options)
    metric.dataset_meta = dict(classes=('background', 'lesion'))
    for path, prediction, truth in cases:
        maps = dict(pred_sem_seg=prediction, gt_sem_seg=truth)
        metric.process(
            {}, [dict(img_path=str(path), **{key: dict(data=torch.tensor([[row]])) for key, row in maps.items()})]
        )
    return metric.evaluate(len(cases))


def evaluate_folder(root, options, indices=None):
    """Scores this process's share of the slices, with the truth moved along its rows as the prediction."""
    pipeline = [dict(type=name) for name in ('LoadImageFromFile', 'LoadAnnotations', 'PackSegInputs')]
    dataset = MedicalSegDataset(root, 'all', pipeline, indices=indices, test_mode=True)
    evaluator = Evaluator(MedicalSegMetric(**options))
    evaluator.dataset_meta = dataset.metainfo
    for index in DefaultSampler(dataset, shuffle=False):
        sample = dataset[index]['data_samples']
        sample.pred_sem_seg = PixelData(data=sample.gt_sem_seg.data.roll(2, dims=2))
        evaluator.process([sample])
    return evaluator.evaluate(len(dataset))


@pytest.fixture
def volumes(data_root, tmp_path):
    """Two hippocampi of 11 and 8 thick slices, so that two processes get a padded share."""
    paths = sorted((data_root / 'hippocampus/labelsTr').glob('hippo*'))
    for path, depth in zip(paths, (11, 8), strict=False):
        for source, target in (('imagesTr', 'images'), ('labelsTr', 'masks')):
            voxels = nibabel.load(path.parents[1] / source / path.name).get_fdata()[..., 8 : 8 + depth]
            (tmp_path / 'data' / target).mkdir(parents=True, exist_ok=True)
            nibabel.save(nibabel.Nifti1Image(voxels, np.diag([0.8, 1.1, 3, 1])), tmp_path / 'data' / target / path.name)
    return tmp_path / 'data'


def test_volumes_score_as_their_saved_predictions_do(volumes, tmp_path):
    metrics = evaluate_folder(volumes, dict(surface=True, tolerance=1, output_dir=tmp_path / 'pred'))
    files = score_predictions(tmp_path / 'pred', volumes, tolerance=1).summary()
    keys = dict(cases='cases', Dice='dice', Recall='recall', HD95='hd95', SurfaceDice='surface_dice')
    assert metrics['cases'] == 2 and 0 < metrics['Dice'] < 100 and files['unit'] == 'mm'
    for suffix, group in (('', files), ('.class_2', files['classes']['class_2'])):
        assert [metrics[name + suffix] for name in keys] == pytest.approx([group[key] for key in keys.values()])
    cheap = evaluate_folder(volumes, {})
    assert 'HD95' not in cheap and cheap == {key: metrics[key] for key in cheap}


def test_part_of_a_volume_has_no_boundary_scores(volumes):
    with pytest.raises(DataError, match='only 5 of its 11 slices'):
        evaluate_folder(volumes, dict(surface=True), indices=5)


def test_two_processes_give_the_result_of_one(volumes, tmp_path):
    command = [sys.executable, __file__, tmp_path]
    ranks = [subprocess.Popen([*command, str(rank)], cwd=tmp_path) for rank in range(2)]
    try:
        assert [rank.wait(timeout=600) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    expected = [evaluate_folder(volumes, options) for options in ({}, dict(surface=True, report_dir=tmp_path / 'one'))]
    assert [json.loads((tmp_path / f'{rank}.json').read_text()) for rank in range(2)] == [expected] * 2
    assert (tmp_path / 'one/scores.csv').read_text() == (tmp_path / 'two/scores.csv').read_text()


def test_scores_are_per_image_and_foreground_only():
    scores = evaluate([('a', [1] * 90, [1] * 90), ('b', [0] * 90 + [1], [0] * 89 + [1, 255]), ('c', [0], [0])])
    measures = ('Dice', 'IoU', 'Precision', 'Recall')
    expected = {f'lesion_{name}': 50 for name in measures} | dict.fromkeys(measures, 200 / 3)
    assert scores == pytest.approx(expected | dict(lesion_cases=2, cases=3, pooled_Dice=200 * 90 / 181))


def test_a_resized_truth_is_an_error():
    with pytest.raises(DataError, match='a.png: .*LoadAnnotations after Resize'):
        evaluate([('a.png', [0, 1, 1], [0, 1])])


def test_predictions_are_saved_but_never_over_the_data_or_each_other(tmp_path):
    evaluate([('x/a.jpg', [0, 1], [1, 1])], output_dir=str(tmp_path))
    assert np.array_equal(Image.open(tmp_path / 'a.png'), [[0, 1]])
    evaluate([('x/a.jpg', [1, 1], [1, 1])], output_dir=str(tmp_path))
    assert np.array_equal(Image.open(tmp_path / 'a.png'), [[1, 1]])
    Image.new('L', (2, 1)).save(tmp_path / 'mine.png')
    with pytest.raises(DataError, match='mine.png: is no prediction'):
        evaluate([('x/mine.jpg', [0, 1], [1, 1])], output_dir=str(tmp_path))
    with pytest.raises(DataError, match='holds the data'):
        evaluate([(tmp_path / 'a.png', [0], [0])], output_dir=str(tmp_path))
    with pytest.raises(DataError, match='both x/a.png and y/a.png'):
        evaluate([('x/a.png', [0], [0]), ('y/a.png', [0], [0])], output_dir=str(tmp_path))


if __name__ == '__main__':  # one of the two processes
    folder, rank = sys.argv[1], int(sys.argv[2])
    torch.distributed.init_process_group('gloo', f'file://{folder}/store', rank=rank, world_size=2)
    init_default_scope('mmseg')
    found = [evaluate_folder('data', options) for options in ({}, dict(surface=True, report_dir='two'))]
    with open(f'{rank}.json', 'w') as file:
        json.dump(found, file)
    torch.distributed.destroy_process_group()
