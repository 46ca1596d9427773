import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from mm_ssm.distillation import UnlabelledImages
from mm_ssm.distillation.targets import FRESH
from mm_ssm.medical import DataError, open_collection, save_split
from tests.medical.scan_files import chest, save_nifti, save_series


def picture(seed, shape=(40, 40)):
    pixels = np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)
    pixels[0, :2] = np.array([0, 255]).reshape(2, *[1] * (len(shape) - 2))
    return pixels


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path)


def training_checksums(root, **split):
    data = open_collection(root)
    return sorted(data.checksums[case] for case in data.split('train', **split))


def test_a_picture_gives_the_same_view_however_it_was_saved(tmp_path):
    grey = picture(0)
    forms = {
        'a.png': grey,
        'deep/er/b.PNG': grey.astype(np.uint16) * 16,
        'c.tif': grey.astype(np.float32) / 255,
        'd.png': np.dstack([grey] * 3 + [np.full_like(grey, 255)]),
        'e.gif': Image.fromarray(grey).convert('P'),
    }
    found = []
    for number, (name, pixels) in enumerate(forms.items()):
        save(tmp_path / str(number) / name, pixels)
        found.append(UnlabelledImages(tmp_path / str(number), 32, views=1)[0]['inputs'])
    assert found[0].shape == (32, 32, 3) and found[0].float().std() > 10 and all(map(found[0].equal, found))


def test_colours_are_rgb(tmp_path):
    save(tmp_path / 'red.png', np.full((300, 90, 3), (200, 50, 0), np.uint8))
    view = UnlabelledImages(tmp_path, (48, 33))[0]['inputs']
    assert view.shape == (33, 48, 3) and view.flatten(0, 1).unique(dim=0).tolist() == [[200, 50, 0]]


def test_strays_are_passed_over_and_a_broken_file_is_named(tmp_path, capsys):
    for name in 'a.jpg', 'cats/a.jpg', 'cats/carnival_mask.jpg', 'tiny.webp', '.hidden/b.png', '__MACOSX/c.png':
        save(tmp_path / name, picture(len(name), (40, 60, 3)))
    save(tmp_path / 'dot.png', np.zeros((1, 1), np.uint8))
    (tmp_path / 'notes.txt').write_text('text')
    (tmp_path / 'cats/cut.jpg').write_bytes((tmp_path / 'a.jpg').read_bytes()[:900])
    with pytest.raises(DataError, match=r'skip_broken=True.\n.*cats/cut.jpg: cannot be read'):
        UnlabelledImages(tmp_path)
    assert [item['inputs'].shape for item in UnlabelledImages(tmp_path, 32, skip_broken=True)] == [(32, 32, 3)] * 3
    said = capsys.readouterr().out
    assert '1 .webp files are not read' in said and 'cut.jpg' in said and '1 files are left out as masks' in said


def test_volumes_give_their_slices_and_the_cache_changes_nothing(tmp_path):
    save_nifti(tmp_path / 'ct.nii.gz', chest(0)[0].astype(np.int16))
    save_nifti(tmp_path / 'two.nii.gz', np.stack([chest(1)[0], chest(2)[0]], axis=3).astype(np.float32))
    save_series(tmp_path / 'series', chest(3)[0].astype(np.int16))
    save(tmp_path / 'large.png', picture(0, (200, 300, 3)))
    kept, *others = (UnlabelledImages(tmp_path, 32, views=1, cache_gb=room) for room in (1, 2e-5, 0))
    assert len(kept) == 6 + 12 + 6 + 1 == len({item['inputs'].numpy().tobytes() for item in kept})
    for other in others:
        assert other.checksums == kept.checksums
        assert all(first['inputs'].equal(second['inputs']) for first, second in zip(kept, other, strict=True))


def test_fixed_views_come_again_and_fresh_ones_follow_the_seed(phantoms):
    fixed, fresh = UnlabelledImages(phantoms, 32, views=50), UnlabelledImages(phantoms, 32)
    assert (len(fixed), len(fresh), fixed[20]['views'], fresh[0]['views']) == (50, 14, 20, FRESH)
    assert fixed[3]['inputs'].equal(fixed[3]['inputs']) and not fixed[3]['inputs'].equal(fixed[3 + 14]['inputs'])
    drawn = []
    for _ in range(2):
        np.random.seed(0)
        drawn.append(torch.stack([fresh[0]['inputs'], fresh[0]['inputs']]))
    assert drawn[0].equal(drawn[1]) and not drawn[0][0].equal(drawn[0][1])


def test_a_dataset_gives_the_training_side_of_any_split(phantoms, tmp_path):
    data = open_collection(phantoms)
    save_split(file := tmp_path / 'split.json', data, data.sides(seed=9))
    found = []
    for given, split in [
        ({}, {}),
        (dict(split_seed=1, split_ratios=(0.5, 0.2, 0.3)), dict(seed=1, ratios=(0.5, 0.2, 0.3))),
        (dict(fold=(1, 3)), dict(fold=(1, 3))),
        (dict(split_file=str(file)), dict(seed=9)),
    ]:
        found.append(tuple(sorted(UnlabelledImages(phantoms, **given).checksums)))
        assert list(found[-1]) == training_checksums(phantoms, **split)
    assert len(set(found)) == 4
    assert sorted(UnlabelledImages(phantoms, split='all').checksums) == sorted(data.checksums.values())


@pytest.mark.parametrize('name', ['busi', 'drive'])
def test_public_datasets_as_downloaded(name, data_root):
    data = open_collection(data_root / name)
    found, train = UnlabelledImages(data.root, 32, cache_gb=0).checksums, data.split('train')
    groups = dict(zip(data.cases, data.duplicates, strict=True))
    held_out = {groups[case] for split in ('val', 'test') for case in data.split(split)}
    assert found == [data.checksums[case] for case in train if groups[case] not in held_out]
    assert (len(found) < len(train)) == (name == 'drive')  # its official split has look-alikes on both sides


def test_a_near_duplicate_of_a_held_out_image_is_left_out_wherever_it_lies(phantoms, tmp_path):
    root, pool = shutil.copytree(phantoms, tmp_path / 'data'), tmp_path / 'pool'
    names = [f'phantom_{number:04d}' for number in range(20)]
    original = Image.open(root / f'images/{names[0]}.png')
    save(root / f'images/{names[5]}.png', original.point(lambda value: 0.8 * value + 10))
    (tmp_path / 'own.json').write_text(json.dumps(dict(test=names[:1], val=names[1:2], train=names[2:])))
    data = open_collection(root)
    expected = [value for case, value in data.checksums.items() if case.name not in (*names[:2], names[5])]
    assert UnlabelledImages(root, split_file=str(tmp_path / 'own.json')).checksums == expected

    save_split(tmp_path / 'split.json', data, data.sides(split_file=tmp_path / 'own.json'))
    shutil.copytree(root / 'images', pool)
    save(pool / 'resaved.jpg', original.resize((96, 96)).convert('RGB'))
    assert UnlabelledImages(pool, held_out=str(tmp_path / 'split.json')).checksums == expected


def test_val_and_test_folders_are_left_out_unless_asked_for(tmp_path):
    for number, name in enumerate(['train/cat/1.png', 'train/dog/1.png', 'val/cat/1.png', 'test/1.png']):
        save(tmp_path / name, picture(number))
    assert [len(UnlabelledImages(tmp_path, split=split)) for split in ('train', 'all')] == [2, 4]
    assert len(UnlabelledImages(tmp_path / 'val')) == 1


def test_a_split_is_never_dropped_in_silence(phantoms, tmp_path):
    with pytest.raises(DataError, match='has no split.*held_out'):
        UnlabelledImages(phantoms / 'images', split_seed=0)
    with pytest.raises(DataError, match="split='all' takes every image"):
        UnlabelledImages(phantoms, split='all', split_seed=0)
    root = shutil.copytree(phantoms, tmp_path / 'data')
    (root / 'masks/phantom_0003.png').unlink()
    with pytest.raises(DataError, match=r"cannot be split.*split='all'.*\n.*phantom_0003"):
        UnlabelledImages(root)
    assert sorted(UnlabelledImages(root, split='all').checksums) == sorted(open_collection(phantoms).checksums.values())


def test_folders_with_other_names_and_none(phantoms, tmp_path):
    for old, new in ('images', 'echo'), ('masks', 'outlines'):
        shutil.copytree(phantoms / old, tmp_path / new)
    found = UnlabelledImages(tmp_path, data_prefix=dict(img_path='echo', seg_map_path='outlines'))
    assert sorted(found.checksums) == training_checksums(phantoms)
    with pytest.raises(DataError, match='no such folder.*data_root=FOLDER'):
        UnlabelledImages(tmp_path / 'absent')
    (tmp_path / 'empty').mkdir()
    with pytest.raises(DataError, match='holds no images'):
        UnlabelledImages(tmp_path / 'empty')
