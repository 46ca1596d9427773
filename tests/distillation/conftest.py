import pytest
import timm
import torch

from mm_ssm.medical.phantoms import write_phantoms
from tests.isolation import isolated_run  # noqa: F401


@pytest.fixture(scope='session')
def teacher(tmp_path_factory):
    """timm's smallest ResNet, with random weights in a local file."""
    torch.manual_seed(123)
    path = tmp_path_factory.mktemp('teacher') / 'weights.pth'
    torch.save(timm.create_model('test_resnet').state_dict(), path)
    return dict(name='test_resnet', weights=str(path))


@pytest.fixture(scope='session')
def phantoms(tmp_path_factory):
    write_phantoms(root := tmp_path_factory.mktemp('phantoms'), 20, size=48)
    return root
