"""The split of a fit that starts from weights which have seen some of the cases."""

import shutil

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mm_ssm.medical import DataError, open_collection
from mm_ssm.medical.phantoms import write_phantoms
from mm_ssm.segmentation.starts import Start


@pytest.fixture(scope='module')
def data(tmp_path_factory):
    write_phantoms(root := tmp_path_factory.mktemp('scans'), 40, 48)
    return open_collection(root)


def trained_on(data, cases):
    return Start('first', 'tiny', 3, True, frozenset(data.checksums[case] for case in cases))


def on(side, sides):
    return {index for index, found in enumerate(sides) if found == side}


@settings(max_examples=40, derandomize=True, database=None, deadline=None)
@given(seen=st.sets(st.integers(0, 39), max_size=20), seed=st.integers(0, 9), folds=st.integers(2, 4))
def test_seen_cases_are_only_trained_on_and_folds_share_their_test_split(data, seen, seed, folds):
    start = trained_on(data, [data.cases[index] for index in seen])
    single, usual = start.sides(data, seed, None), data.sides(seed=seed)
    assert seen <= on('train', single) and (single == usual or not seen <= on('train', usual))
    assert all(abs(single.count(side) - usual.count(side)) <= 2 for side in ('val', 'test'))

    splits = [start.sides(data, seed, (fold, folds)) for fold in range(folds)]
    test = on('test', splits[0])
    assert all(seen <= on('train', sides) and on('test', sides) == test for sides in splits)
    seen_groups = {data.groups[index] for index in seen}
    unseen = {index for index, group in enumerate(data.groups) if group not in seen_groups}
    assert sorted(index for sides in splits for index in on('val', sides)) == sorted(unseen - test)


def test_the_cases_that_take_their_place_do_not_follow_the_order_of_the_files(data):
    start = trained_on(data, data.cases[:12])
    tested = [index for seed in range(20) for index in on('test', start.sides(data, seed, None))]
    assert sum(tested) / len(tested) == pytest.approx((12 + 39) / 2, abs=1.5)


def test_an_official_test_split_is_kept_or_refused(data, tmp_path):
    for number, case in enumerate(data.cases):
        for kind in 'images', 'masks':
            (folder := tmp_path / ('test' if number < 8 else 'train') / kind).mkdir(parents=True, exist_ok=True)
            shutil.copy(data.root / kind / case.image.name, folder)
    official = open_collection(tmp_path)
    first = official.sides()
    start = trained_on(official, official.split('train'))
    for seed in range(1, 4):
        assert start.sides(official, seed, None) == first
    with pytest.raises(DataError, match='no others can take their place'):
        trained_on(official, official.split('test')[:1]).sides(official, 0, None)
