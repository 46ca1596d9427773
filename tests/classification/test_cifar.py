import pickle

import mmcv
import numpy as np
import pytest
from mmpretrain.datasets import CIFAR100

from mm_ssm.classification import CIFAR10Images, CIFAR100Images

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
