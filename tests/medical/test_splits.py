import hashlib
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from mm_ssm.medical import DataError, open_collection
from mm_ssm.medical.phantoms import write_phantoms
from mm_ssm.medical.splits import SPLITS, assign_splits, group_duplicates

RATIOS = (0.7, 0.1, 0.2)


def assign(numbers, seed=0, ratios=RATIOS, group=lambda n: n):
    names = [f'case{n}' for n in numbers]
    splits = assign_splits(names, [group(n) for n in numbers], [n % 5 > 0 for n in numbers], ratios, seed)
    return dict(zip(numbers, splits, strict=True))


def test_split_depends_on_the_seed_and_not_on_file_order():
    assert assign(range(100)) == assign(np.random.default_rng(0).permutation(100).tolist())
    assert assign(range(100)) != assign(range(100), seed=1)


def test_both_kinds_of_case_follow_the_ratios():
    splits = assign(range(100))
    assert Counter(splits.values()) == dict(train=70, val=10, test=20)
    assert Counter(splits[n] for n in range(0, 100, 5)) == dict(train=14, val=2, test=4)
    assert set(assign(range(100), ratios=(0.8, 0.2, 0)).values()) == {'train', 'val'}


@pytest.mark.parametrize('seed', range(5))
def test_a_large_group_stays_whole_and_in_train(seed):
    splits = assign(range(100), seed, group=lambda n: max(n, 39))
    assert {splits[n] for n in range(40)} == {'train'}


def test_chains_of_near_duplicates_are_one_group():
    angles = np.array([0, 0.3, 1.5, 0.1, 0.2])  # cos 0.1 is above the limit and cos 0.2 below
    groups = group_duplicates(np.stack([np.cos(angles), np.sin(angles)], axis=1))
    assert len({groups[index] for index in (0, 1, 3, 4)}) == 1 and groups[2] != groups[0]


def test_a_resized_brighter_copy_stays_with_its_original(tmp_path):
    write_phantoms(tmp_path, 10)
    Image.open(tmp_path / 'images/phantom_0003.png').point(lambda v: v * 0.9 + 20).resize((192, 192)).save(
        tmp_path / 'images/copy.jpg'
    )
    Image.open(tmp_path / 'masks/phantom_0003.png').resize((192, 192), 0).save(tmp_path / 'masks/copy.png')
    collection = open_collection(tmp_path)
    assert len(set(collection.groups)) == 10
    for seed in range(5):
        for split in SPLITS:
            names = {case.name for case in collection.split(split, seed=seed)}
            assert ('copy' in names) == ('phantom_0003' in names)


def test_an_empty_split_and_wrong_arguments_are_errors(tmp_path):
    write_phantoms(tmp_path, 2, size=32)
    collection = open_collection(tmp_path)
    with pytest.raises(DataError, match="no case is left for the 'test' split. There are 2 cases"):
        collection.split('test')
    with pytest.raises(DataError, match="split='validation'"):
        collection.split('validation')
    with pytest.raises(DataError, match='add up to 1'):
        collection.split('train', ratios=(70, 10, 20))


def test_busi_split_is_fixed_and_keeps_the_known_twins_together(data_root):
    collection = open_collection(data_root / 'busi')
    assert (len(collection.cases), sum(collection.positive)) == (665, 555)
    side = {case.name: split for split in SPLITS for case in collection.split(split)}
    assert len(side) == 665 and len(collection.split('test', skip_empty=True)) == 111
    sides = {(group, side[case.name]) for case, group in zip(collection.cases, collection.groups, strict=True)}
    assert len(sides) == len(set(collection.groups)) < 620
    # A changed split would test users' saved models on their own training cases.
    assert hashlib.sha256(str(sorted(side.items())).encode()).hexdigest()[:12] == '23a715ead629'

    originals = open_collection(data_root / 'originals/Dataset_BUSI_with_GT')
    group = {case.image.stem: group for case, group in zip(originals.cases, originals.groups, strict=True)}
    assert group['benign (433)'] == group['malignant (145)'] != group['benign (4)']
