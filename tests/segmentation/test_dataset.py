import numpy as np
import pytest
import torch
from mmengine.dataset import Compose
from PIL import Image

from mm_ssm.medical import DataError, Reading, read_scan
from mm_ssm.medical.phantoms import write_phantoms
from mm_ssm.segmentation import MedicalSegDataset
from tests.medical.scan_files import chest, save_nifti

LOAD = [dict(type='LoadImageFromFile'), dict(type='LoadAnnotations')]
PACK = dict(type='PackSegInputs')
MASK = np.tri(64, dtype=bool)


def one_case(root, image, pipeline=(*LOAD, PACK), **options):
    Image.fromarray(image).save(root / 'a.png')
    Image.fromarray(MASK.astype(np.uint8) * 255).convert('RGB').save(root / 'a_mask.png')
    return MedicalSegDataset(str(root), 'all', pipeline, **options)


@pytest.mark.parametrize('shape', [(64, 64), (64, 64, 3), (64, 64, 4)])
def test_8_bit_images_equal_the_stock_loaders_and_masks_are_class_ids(tmp_path, shape):
    item = one_case(tmp_path, np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8))[0]
    stock = Compose([LOAD[0], PACK])(dict(img_path=str(tmp_path / 'a.png')))
    assert torch.equal(item['inputs'], stock['inputs'])
    assert np.array_equal(item['data_samples'].gt_sem_seg.data[0], MASK)


def test_12_bit_images_keep_their_levels_through_augmentation(tmp_path):
    ramp = np.arange(4096, dtype=np.uint16).reshape(64, 64)
    pipeline = [
        dict(type='mmcv.LoadImageFromFile', color_type='grayscale'),
        dict(type='RandomWarp', size=(64, 64)),
        dict(type='RandomIntensity', gamma=1.3, contrast=1.5, brightness=0.3),
        PACK,
    ]
    image = one_case(tmp_path, ramp, pipeline)[0]['inputs']
    assert image.shape == (1, 64, 64) and (image.flatten().diff() > 0).all()
    with pytest.raises(DataError, match='a.png: has more than 8 bits, which PhotoMetricDistortion'):
        one_case(tmp_path, ramp, [*LOAD, dict(type='PhotoMetricDistortion'), PACK])


def test_steps_that_work_in_place_leave_the_cache_alone(tmp_path):
    def spoil(results):
        results['img'] += 1
        results['gt_seg_map'] += 1
        return results

    pipeline = [dict(type='LoadImageFromFile', color_type='grayscale'), LOAD[1], spoil]
    dataset = one_case(tmp_path, np.zeros((64, 64), np.uint8), pipeline, cache=True)
    (tmp_path / 'a.png').unlink()
    assert [(dataset[0]['img'].max(), dataset[0]['gt_seg_map'].max()) for _ in range(2)] == [(1, 2), (1, 2)]


def test_splits_partition_the_folder_and_write_nothing(tmp_path):
    write_phantoms(tmp_path, 20, size=32)
    before = sorted(tmp_path.rglob('*'))
    splits = [MedicalSegDataset(str(tmp_path), split, LOAD, cache=True) for split in ('train', 'val', 'test')]
    assert [len(split) for split in splits] == [14, 2, 4]
    assert len({split[index]['img_path'] for split in splits for index in range(len(split))}) == 20
    assert sorted(tmp_path.rglob('*')) == before


def test_a_subset_keeps_each_file_with_its_pixels(tmp_path):
    write_phantoms(tmp_path, 5, size=32)
    item = MedicalSegDataset(str(tmp_path), 'all', LOAD, indices=[3], cache=True)[0]
    assert item['img_path'].endswith('0003.png') and np.array_equal(item['img'][..., 0], Image.open(item['img_path']))


def test_busi_as_downloaded(data_root):
    root = data_root / 'originals/Dataset_BUSI_with_GT'
    dataset = MedicalSegDataset(str(root), 'all', LOAD)
    assert (len(dataset), len(MedicalSegDataset(str(root), 'all', skip_empty=True))) == (8, 6)
    for index, case in enumerate(dataset.cases):
        files = [np.asarray(Image.open(path).convert('L')) > 0 for path in root.glob(f'{case.name}_mask*')]
        assert np.array_equal(dataset[index]['gt_seg_map'], np.any(files, axis=0))


def volumes(root, count=2):
    for index in range(count):
        voxels, labels = chest(index, (40, 48, 7))
        save_nifti(root / f'imagesTr/{index}.nii.gz', voxels, np.diag([1, 2, 5, 1]))
        save_nifti(root / f'labelsTr/{index}.nii.gz', labels + 4 * np.roll(labels, 20, axis=0), np.diag([1, 2, 5, 1]))


@pytest.mark.parametrize('cache', [False, True])
def test_a_volume_is_decoded_once_and_each_slice_knows_its_place(tmp_path, cache):
    volumes(tmp_path)
    dataset = MedicalSegDataset(str(tmp_path), 'all', [*LOAD, PACK], cache=cache)
    reading, labels = Reading(**dataset.metainfo['reading']), dataset.collection.read_labels(dataset.cases[1])
    scan = read_scan(tmp_path / 'imagesTr/1.nii.gz', reading)
    for path in list(tmp_path.glob('*/*')):
        path.unlink()
    assert len(dataset) == 14 and len(dataset.metainfo['palette']) == 3 and reading.class_values == [0, 1, 4]
    for index in range(7):
        item = dataset[7 + index]
        sample = item['data_samples']
        assert (sample.case_name, sample.slice_index, sample.num_slices, sample.spacing) == ('1', index, 7, (5, 2, 1))
        assert np.array_equal(item['inputs'].permute(1, 2, 0), scan.slice(index))
        assert np.array_equal(sample.gt_sem_seg.data[0], labels[index])


def test_only_training_drops_empty_slices_and_shrinking_keeps_millimetres(tmp_path):
    volumes(tmp_path, 1)
    options = dict(pipeline=[*LOAD, PACK], empty_slices=0.5, max_side=24)
    train, whole = (MedicalSegDataset(str(tmp_path), split, **options) for split in ('train', 'all'))
    assert (len(train), sum(info['positive'] for info in train.data_list), len(whole)) == (5, 3, 7)
    assert whole[0]['inputs'].shape == (3, 24, 20) and whole[0]['data_samples'].spacing == (5, 4, 2)
