import hashlib
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from scipy.sparse.csgraph import connected_components

from mm_ssm.medical import DataError, open_collection, read_image, save_split
from mm_ssm.medical.duplicates import group_duplicates, thumbnail
from mm_ssm.medical.phantoms import write_phantoms
from mm_ssm.medical.splits import SPLITS, assign_sides, assign_splits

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


def test_the_fast_search_finds_the_chains_that_comparing_all_pairs_does():
    rng = np.random.default_rng(0)
    images = list(rng.normal(size=(200, 48, 48)))
    for _ in range(200):  # copies of copies, on both sides of the limit
        images.append(images[rng.integers(len(images))] + rng.normal(0, rng.uniform(0.3, 1.8), (48, 48)))
    thumbnails = np.stack([thumbnail(image) for image in images])
    products = thumbnails @ thumbnails.T
    count, wanted = connected_components(products > 0.7 + 0.3 * np.median(products[np.triu_indices(400, 1)]))
    groups = group_duplicates(thumbnails)
    assert 220 < count == len(set(groups)) == len(set(zip(groups, wanted, strict=True))) < 380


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


def test_a_cropped_copy_stays_with_its_original_and_blank_images_with_each_other(tmp_path):
    write_phantoms(tmp_path, 10)
    images = [Image.open(path) for path in sorted(tmp_path.glob('images/*'))]
    images += [images[3].crop((2, 1, images[3].width, images[3].height)), *(Image.new('L', (9, 9)) for _ in range(2))]
    groups = group_duplicates(np.stack([thumbnail(np.asarray(image)) for image in images]))
    assert len(set(groups)) == 11 and groups[3] == groups[10] and groups[11] == groups[12]


def test_images_that_all_show_one_disc_are_not_one_group(data_root):
    groups = group_duplicates(np.stack([thumbnail(read_image(path)) for path in data_root.glob('drive/*/images/*')]))
    assert len(groups) == 40 and len(set(groups)) > 25


def test_a_split_inside_the_image_folder_is_not_mixed(tmp_path):
    write_phantoms(tmp_path, 10, size=32)
    for path in list(tmp_path.glob('*/*.png')):
        (folder := path.parent / ('train' if path.stem < 'phantom_0007' else 'Test')).mkdir(exist_ok=True)
        path.rename(folder / path.name)
    data = open_collection(tmp_path)
    assert {case.image.parent.name for case in data.split('test')} == {'Test'}
    assert Counter(data.sides()) == dict(train=6, val=1, test=3)
    assert len(open_collection(tmp_path, image_dir='images/Test', mask_dir='masks/Test').split('all')) == 3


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
    group = dict(zip((case.image.stem for case in collection.cases), collection.groups, strict=True))
    for first, second in (1, 318), (325, 8), (324, 7):  # one scan, cropped anew
        assert group[f'benign ({first})'] == group[f'benign ({second})']
    assert max(Counter(collection.groups).values()) < 10
    # A changed split would test users' saved models on their own training cases.
    assert hashlib.sha256(str(sorted(side.items())).encode()).hexdigest()[:12] == 'f3214ec30827'

    originals = open_collection(data_root / 'originals/Dataset_BUSI_with_GT')
    group = {case.image.stem: group for case, group in zip(originals.cases, originals.groups, strict=True)}
    assert group['benign (433)'] == group['malignant (145)'] != group['benign (4)']


@pytest.mark.parametrize('kept', [('val',), ('test',), ('val', 'test')])
def test_official_sides_are_kept_and_the_rest_is_taken_from_train(kept):
    official = ['train'] * 40 + [*kept] * 5
    count = len(official)
    sides = assign_sides(list(map(str, range(count))), range(count), [True] * count, official, RATIOS, 0)
    assert sides[40:] == official[40:] and set(sides[:40]) == set(SPLITS) - set(kept)


def test_folds_share_one_test_set_and_validate_every_other_group_once():
    cases = list(map(str, range(60))), [n // 3 for n in range(60)], [n > 9 for n in range(60)], [None] * 60
    plain = np.array(assign_sides(*cases, RATIOS, 0))
    folds = np.array([assign_sides(*cases, RATIOS, 0, (k, 4)) for k in range(4)])
    assert ((folds == 'test') == (plain == 'test')).all() and ((folds == 'val').sum(axis=0) == (plain != 'test')).all()
    assert (folds[:, ::3] == folds[:, 2::3]).all() and np.ptp((folds == 'val').sum(axis=1)) <= 3
    with pytest.raises(DataError, match=r'fold=\(4, 4\)'):
        assign_sides(*cases, RATIOS, 0, (4, 4))


@pytest.mark.parametrize(
    ('name', 'options'),
    [
        ('Patient{0:02}_ED{1}', {}),
        ('s{0}x_slice_{1}', {}),
        ('TCGA_{0}/{1}', {}),
        ('{0}-{1}', {}),
        ('P{0:03}_left{1}', {}),
        ('TCGA_CS_{0}_1996_{1}', {}),
        ('{1}-{0}', dict(group_by=r'\d+$')),
    ],
)
def test_a_patient_stays_on_one_side(tmp_path, name, options):
    write_phantoms(tmp_path, 18, size=32)
    patients = {}
    for path in list(tmp_path.glob('*/*.png')):
        patient, number = divmod(int(path.stem[-4:]), 3)
        patients[stem := name.format(patient, number)] = patient
        (target := path.parent / f'{stem}.png').parent.mkdir(exist_ok=True)
        path.rename(target)
    for settings, together in (options, True), (dict(group_by='duplicates'), False):
        data = open_collection(tmp_path, **settings)
        sides = {(patients[case.name], side) for case, side in zip(data.cases, data.sides(), strict=True)}
        assert (len(sides) == 6) == together


@pytest.mark.parametrize(('folders', 'groups'), [(3, 20), (10, 10)])
def test_many_folders_are_patients_and_a_few_are_diagnoses(tmp_path, folders, groups):
    write_phantoms(tmp_path, 20, size=32)
    for path in list(tmp_path.glob('*/*.png')):
        (folder := path.parent / 'abcdefghij'[int(path.stem[-4:]) % folders]).mkdir(exist_ok=True)
        path.rename(folder / path.name)
    assert len(set(open_collection(tmp_path).groups)) == groups


def test_cvc_clinicdb_is_grouped_by_video(tmp_path):
    write_phantoms(root := tmp_path / 'CVC-ClinicDB', 6, size=32)
    for path in list(root.glob('*/*.png')):
        path.rename(path.with_stem(str((1, 25, 26, 50, 592, 612)[int(path.stem[-1])])))
    groups = open_collection(root).groups
    assert groups[::2] == groups[1::2] and len(set(groups)) == 3


def test_a_saved_split_outlives_new_cases_and_notices_lost_ones(tmp_path):
    write_phantoms(root := tmp_path / 'data', 10, size=32)
    data = open_collection(root)
    save_split(saved := tmp_path / 'split.json', data, data.sides(seed=4))
    write_phantoms(root, 14, size=32)
    assert open_collection(root).sides(split_file=saved) == data.sides(seed=4) + [''] * 4
    for path in list(root.glob('*/*0003.png')):
        path.unlink()
    with pytest.raises(DataError, match="lists the case 'phantom_0003'"):
        open_collection(root).sides(split_file=saved)
