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
        (['images/a.png', 'masks/a.png', 'masks/c.png'], 'c.png: .* no image'),
        (['x/a.png', 'x/a_mask.png', 'x/b_mask.png', 'y/c.png', 'y/c_mask.png'], 'b_mask.png: .* no image'),
        (['train/a.png', 'test/b.png', 'test/b_mask.png'], 'a.png: .* no mask'),
        (['images/a.png', 'masks/a_1stHO.png', 'masks/a_2ndHO.png'], 'a_1stHO.png: .* no image'),
        (['images/p/a/1.nii', 'images/p/b/1.nii', 'masks/p.nii'], 'p.nii: .* no image'),
        (['a.nrrd'], 'found 0 images'),
        # DRIVE's mask/ is the field of view, not the vessels.
        (['images/21_training.tif', 'mask/21_training_mask.gif'], '0 masks'),
    ],
)
def test_mistakes_are_named(tmp_path, files, message):
    touch(tmp_path, *files)
    with pytest.raises(DataError, match=message):
        find_cases(tmp_path)


HASH = 'ab' * 32


@pytest.mark.parametrize('spell', [str, str.upper])
@pytest.mark.parametrize(
    ('cases', 'clutter'),
    [
        # Each case is its split, its image and its masks.
        (
            [
                f'{split} ISIC2018_Task1-2_{word}_Input/ISIC_{n}.jpg '
                f'ISIC2018_Task1_{word}_GroundTruth/ISIC_{n}_segmentation.png'
                for n, (split, word) in enumerate([('train', 'Training'), ('val', 'Validation'), ('test', 'Test')])
            ],
            'ISIC2018_Task2_Training_GroundTruth_v3/ISIC_0_attribute_globules.png ISIC2018_Task3_Test_Input/ISIC_9.jpg',
        ),
        (
            ['train ISIC-2017_Training_Data/ISIC_1.jpg ISIC-2017_Training_Part1_GroundTruth/ISIC_1_segmentation.png'],
            'ISIC-2017_Training_Data/ISIC_1_superpixels.png ISIC-2017_Test_v2_Data/ISIC_2.jpg',
        ),
        (
            [
                'train ISBI2016_ISIC_Part1_Training_Data/ISIC_1.jpg '
                'ISBI2016_ISIC_Part1_Training_GroundTruth/ISIC_1_Segmentation.png'
            ],
            '',
        ),
        (
            ['train training/images/21_training.tif training/1st_manual/21_manual1.gif'],
            'training/mask/21_training_mask.gif test/images/01_test.tif test/mask/01_test_mask.gif',
        ),
        (
            [
                f'train stage1_train/{HASH}/images/{HASH}.png '
                f'stage1_train/{HASH}/masks/c.png stage1_train/{HASH}/masks/d.png'
            ],
            'stage1_test/e/images/e.png',
        ),
        (['train imagesTr/a.nii.gz labelsTr/a.nii.gz'], 'imagesTr/._a.nii.gz imagesTs/b.nii.gz'),
        (['None ct_scans/coronacases_org_001.nii infection_mask/coronacases_001.nii'], 'lung_mask/coronacases_001.nii'),
        (['train train/images/1.png train/masks/1.png', 'val val/images/1.png val/masks/1.png'], ''),
        (['train img_dir/train/1.png ann_dir/train/1.png', 'test img_dir/test/1.png ann_dir/test/1.png'], ''),
        (['train train_images/1.png train_masks/1.png', 'test test_images/1.png test_masks/1.png'], ''),
        (['None unzipped/set/image/a.png unzipped/set/mask/A.png'], '__MACOSX/unzipped/a.png'),
        (['None images/a.png masks/a.png'], 'preview.png runs/masks/b.png'),
        (['None images/img_1.png labels/label_1.png', 'None images/img_2.png labels/label_2.png'], ''),
        (['None volume-1.nii segmentation-1.nii', 'None volume-2.nii segmentation-2.nii'], ''),
        (['None seg_1.png seg_1_mask.png', 'None b_img.png b_gt.png'], ''),
        (['None ct/1.png ct/1_mask.png', 'None mri/1.png mri/1_mask.png'], ''),
        (['None images/ct/1.png masks/ct/1.png', 'None images/mri/1.png masks/mri/1.png'], ''),
        (['None ct/images/1.png ct/masks/1.png', 'None mri/images/1.png mri/masks/1.png'], ''),
        (['train train_data/images/1.png train_data/masks/1.png', 'test test_in/data/1.png test_in/gt/1.png'], ''),
        (['None a.png masks/a.png', 'None b.png masks/b_mask.png'], ''),
        (['None images/a.png masks/a_1.png masks/a_2.png', 'None images/b.png masks/b/x.png masks/b/y.png'], ''),
        (['None p/image.png p/mask.png p/mask_1.png', 'None q/image.png q/mask.png'], ''),
        (['None p/photo.jpg p/left_mask.png p/right_mask.png', 'None q/other.jpg q/label.png'], ''),
        (['None images/a_0000.png masks/a_0000.png', 'None images/a_0001.png masks/a_0001.png'], ''),
        (['None images_png/a.png masks_png/a.png'], ''),
        (['None CXR/a.png masks/a_mask.png', 'None CXR/b.png masks/b.png'], ''),
        (['train train/slides/a.png train/masks/a.png', 'test test/slides/a.png test/masks/a.png'], ''),
        (['None images/a.jpg masks/a.jpg.png', 'None images/b.jpg masks/b.jpg.png'], ''),
        (['None images/a.jpg masks/a_lesion.png', 'None images/b.jpg masks/b_lesion.png'], ''),
        (['None p_img_01.png p_mask_01.png', 'None p_img_02.png p_mask_02.png'], ''),
        (['None images/c_1.png masks/c_mask_1.png', 'None images/c_2.png masks/c_mask_2.png'], ''),
        (['None images/p/study/1.nii masks/p.nii', 'None images/q/study/1.nii masks/q.nii'], ''),
        (['None images/\u00e9.png masks/e\u0301.png'], ''),
    ],
)
def test_layouts_in_any_letter_case(tmp_path, spell, cases, clutter):
    wanted = {(split, *map(spell, files)) for split, *files in map(str.split, cases)}
    touch(tmp_path, *(name for case in wanted for name in case[1:]), *map(spell, clutter.split()))
    found = find_cases(tmp_path)
    files = [[path.relative_to(tmp_path).as_posix() for path in (case.image, *case.masks)] for case in found]
    assert {(str(case.split), *names) for case, names in zip(found, files, strict=True)} == wanted
    assert len({case.name for case in found}) == len({case.stem for case in found}) == len(wanted)


def test_a_link_back_up_the_tree_is_not_followed(tmp_path):
    touch(tmp_path, 'images/a.png', 'masks/a.png')
    (tmp_path / 'images/again').symlink_to(tmp_path)
    assert pairs(find_cases(tmp_path)) == {'a': ['a.png']}
