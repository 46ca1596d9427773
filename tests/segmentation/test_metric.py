import numpy as np
import pytest
import torch
from PIL import Image

from mm_ssm.medical import DataError
from mm_ssm.segmentation import MedicalSegMetric


def evaluate(cases, **options):
    metric = MedicalSegMetric(**options)
    metric.dataset_meta = dict(classes=('background', 'lesion'))
    for path, prediction, truth in cases:
        maps = dict(pred_sem_seg=prediction, gt_sem_seg=truth)
        metric.process(
            {}, [dict(img_path=str(path), **{key: dict(data=torch.tensor([[row]])) for key, row in maps.items()})]
        )
    return metric.evaluate(len(cases))


def test_scores_are_per_image_and_foreground_only():
    scores = evaluate([('a', [1] * 90, [1] * 90), ('b', [0] * 90 + [1], [0] * 89 + [1, 255]), ('c', [0], [0])])
    assert scores == pytest.approx(
        dict(lesion_Dice=50, lesion_IoU=50, lesion_cases=2, Dice=200 / 3, IoU=200 / 3, cases=3)
    )


def test_a_resized_truth_is_an_error():
    with pytest.raises(DataError, match='a.png: .*LoadAnnotations after Resize'):
        evaluate([('a.png', [0, 1, 1], [0, 1])])


def test_predictions_are_saved_but_never_over_the_data_or_each_other(tmp_path):
    evaluate([('x/a.jpg', [0, 1], [1, 1])], output_dir=str(tmp_path))
    assert np.array_equal(Image.open(tmp_path / 'a.png'), [[0, 1]])
    with pytest.raises(DataError, match='holds the data'):
        evaluate([(tmp_path / 'a.png', [0], [0])], output_dir=str(tmp_path))
    with pytest.raises(DataError, match='both x/a.png and y/a.png'):
        evaluate([('x/a.png', [0], [0]), ('y/a.png', [0], [0])], output_dir=str(tmp_path))
