import pytest

from mm_ssm.medical import DataError, find_cases


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def pairs(cases):
    return {case.name: [mask.name for mask in case.masks] for case in cases}


def test_busi_masks_go_to_their_own_image(tmp_path):
    stems = ['b (1)', 'b (1)_mask', 'b (1)_mask_1', 'b (11)', 'b (11)_mask']
    touch(tmp_path, *(f'benign/{stem}.png' for stem in stems))
    assert pairs(find_cases(tmp_path)) == {
        'benign/b (1)': ['b (1)_mask.png', 'b (1)_mask_1.png'],
        'benign/b (11)': ['b (11)_mask.png'],
    }


def test_folders_pair_across_extensions_and_suffixes_and_skip_clutter(tmp_path):
    touch(tmp_path, 'Images/a.JPG', 'Images/b.v2.tif', 'Images/LICENSE.txt', 'Images/._a.JPG', 'Images/.cache/a.png')
    touch(tmp_path, 'Masks/a_segmentation.png', 'Masks/b.v2.png')
    assert pairs(find_cases(tmp_path)) == {'a': ['a_segmentation.png'], 'b.v2': ['b.v2.png']}


def test_folders_can_be_named(tmp_path):
    touch(tmp_path, 'scans/a.png', 'truth/a.png')
    assert pairs(find_cases(tmp_path, 'scans', 'truth')) == {'a': ['a.png']}


@pytest.mark.parametrize(
    ('files', 'message'),
    [
        (['images/a.png', 'images/b.png', 'masks/a.png', 'masks/c.png'], r'b.png: .* no mask.\n.*c.png: .* no image'),
        (['images/a.png', 'images/a.jpg', 'masks/a.png'], 'only in its extension'),
        (['images/a.png', 'masks/a.png', 'labels/a.png'], 'data_prefix'),
        (['train/a.png', 'train/a_mask.png', 'test/b.png', 'test/b_mask.png'], 'already split into test, train'),
        (['a.nii.gz'], 'found 0 images'),
        # DRIVE's mask/ is the field of view, not the vessels.
        (['images/21.png', 'mask/21.png'], '0 masks'),
    ],
)
def test_mistakes_are_named(tmp_path, files, message):
    touch(tmp_path, *files)
    with pytest.raises(DataError, match=message):
        find_cases(tmp_path)
