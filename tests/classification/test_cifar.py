import pickle

import mmcv
import numpy as np
import pytest
from mmcv.transforms import Compose, RandomFlip
from mmpretrain.datasets import CIFAR100, CustomDataset, RandomCrop

from mm_ssm.classification import CIFAR10Images, CIFAR100Images, PadCropFlip

PIPELINE = [dict(type='LoadImageFromFile')]


@pytest.mark.parametrize('kind, labels', [(CIFAR10Images, 'labels'), (CIFAR100Images, 'fine_labels')])
def test_the_archive_gives_what_the_image_file_does(cifar, kind, labels):
    class Unsigned(kind):
        train_list = test_list = [['batch', None]]

    path = min(cifar.glob('train/bird/*'))
    planes = mmcv.imread(str(path), channel_order='rgb').transpose(2, 0, 1)
    (cifar.parent / kind.base_folder).mkdir()
    (cifar.parent / kind.base_folder / 'batch').write_bytes(pickle.dumps({'data': planes.reshape(1, -1), labels: [2]}))
    archive = Unsigned(str(cifar.parent), download=False, pipeline=PIPELINE)
    from_file = CIFAR10Images(str(cifar), download=False, pipeline=PIPELINE)[4]
    assert np.array_equal(archive[0]['img'], from_file['img']) and archive[0]['gt_label'] == from_file['gt_label']
    assert len(archive.CLASSES) == (100 if issubclass(kind, CIFAR100) else 10)


def test_folders_of_another_dataset_are_refused(cifar):
    with pytest.raises(ValueError, match='expected 100 class folders, found 10'):
        CIFAR100Images(str(cifar), download=False)


@pytest.mark.parametrize('side, kept', [(32, True), (33, False)])
def test_small_files_are_decoded_once_and_give_what_the_loader_does(cifar, side, kept):
    path = max(cifar.glob('train/truck/*'))
    mmcv.imwrite(mmcv.imresize(mmcv.imread(str(path)), (side, side)), str(path))
    expected = list(map(CustomDataset(str(cifar / 'train'), pipeline=PIPELINE).__getitem__, range(20)))
    dataset = CIFAR10Images(str(cifar), download=False, pipeline=PIPELINE, serialize_data=False)
    for index, item in enumerate(expected):
        dataset[index]['img'].fill(0)  # as a transform may
        np.testing.assert_equal(dataset[index], item)
    assert ('img' in dataset.get_data_info(0)) == kept


@pytest.mark.parametrize('shape, size, padding', [((32, 32, 3), 32, 3), ((20, 37, 3), 16, 0), ((8, 8, 3), 16, 4)])
def test_pad_crop_flip_equals_the_hosts_two_transforms(shape, size, padding):
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    host = Compose([RandomCrop(size, padding), RandomFlip(0.5)])
    results = []
    for transform in PadCropFlip(size, padding), host:
        np.random.seed(0)
        results.append([transform({'img': image}) for _ in range(100)])
    np.testing.assert_equal(*results)


def test_pad_crop_flip_refuses_an_image_smaller_than_its_crop():
    with pytest.raises(ValueError, match='no crop of 32 px'):
        PadCropFlip(32, 3)({'img': np.zeros((25, 40, 3), np.uint8)})
