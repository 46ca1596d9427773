import numpy as np
import pytest

from mm_ssm.medical import overlap_counts, summarise


def summary(*cases, num_classes=2):
    return summarise([overlap_counts(np.array(guess), np.array(truth), num_classes) for guess, truth in cases])


def test_each_image_counts_once_and_empty_truths_are_apart():
    scores = summary(
        ([1] * 100, [1] * 100),
        ([1, 1, 0, 0], [0, 1, 1, 0]),
        ([0, 0], [0, 0]),
        ([0, 1], [0, 0]),
    )
    assert scores == pytest.approx(
        dict(lesion_Dice=75, lesion_IoU=200 / 3, lesion_cases=2, Dice=62.5, IoU=(200 + 100 / 3) / 4, cases=4)
    )


def test_ignored_pixels_count_for_neither_side():
    assert summary(([1, 1, 0], [1, 255, 255]))['Dice'] == 100


def test_a_class_that_is_in_neither_map_is_left_out():
    scores = summary(([1, 1, 2, 0], [1, 1, 0, 0]), num_classes=4)
    assert (scores['lesion_Dice'], scores['Dice']) == (100, 50)


def test_counts_are_exact_beyond_float32():
    truth = np.ones(2**24 + 1, np.uint8)
    assert overlap_counts(truth, truth, 2).tolist() == [[2**24 + 1]] * 3


def test_no_lesion_gives_no_lesion_score():
    assert np.isnan(summary(([0], [0]))['lesion_Dice'])


def test_unknown_classes_are_an_error():
    with pytest.raises(ValueError, match='found class 2'):
        summary(([0], [2]))
