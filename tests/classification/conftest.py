import shutil

import pytest
import torch

from tests.isolation import isolated_run  # noqa: F401


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture
def cifar(data_root, tmp_path, monkeypatch):
    """Two training images and one test image of each class, in the folder that the test runs in."""
    monkeypatch.chdir(tmp_path)
    for split, count in ('train', 2), ('test', 1):
        for folder in (data_root / 'cifar10' / split).iterdir():
            (tmp_path / 'cifar' / split / folder.name).mkdir(parents=True)
            for image in sorted(folder.iterdir())[:count]:
                shutil.copyfile(image, tmp_path / 'cifar' / split / folder.name / image.name)
    return tmp_path / 'cifar'
