"""The backbone and the decoder together."""

import copy

import pytest
import torch

from benchmarks.network import Network
from mm_ssm.backbones import GeoSemba
from mm_ssm.engine import GraphedModel
from mm_ssm.layers import GeoSembaDecoder, dice_bce
from tests.ops.op_contract import assert_close

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason='no CUDA device')


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def gradients(network, images):
    dice_bce(network(images), (images[:, 0] > 0).long()).backward()
    return {name: p.grad for name, p in network.named_parameters()}


def as_one(tensors):
    return {'all': torch.cat([tensor.flatten() for tensor in tensors.values()])}


def test_base_has_the_published_size():
    with torch.device('meta'):
        assert sum(p.numel() for p in Network('base').parameters()) == pytest.approx(44.11e6, rel=0.02)


def test_only_a_and_d_match_the_keys_that_exempt_them_from_weight_decay():
    names = [name for name, _ in Network('tiny').named_parameters()]
    for key in 'A_log', 'D_skip':
        assert [name.split('.')[-1] for name in names if key in name] == [key] * 2


@pytest.mark.parametrize('device', ['cpu', pytest.param('cuda', marks=needs_cuda)])
def test_the_kernels_give_the_gradients_of_float64(device):
    network, images = Network('tiny'), torch.randn(2, 3, 100, 77)
    expected = gradients(copy.deepcopy(network).double(), images.double())
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        actual = gradients(network.to(device), images.to(device))
    assert_close(as_one(actual), as_one(expected), 2e-3)  # rounding moves the cut for a few tokens


@pytest.mark.parametrize('backbone', [dict(arch='small'), dict(arch='tiny', out_indices=(1, 2, 3))])
def test_a_decoder_for_another_backbone_says_so(backbone):
    with pytest.raises(ValueError, match='same arch and all four out_indices'):
        GeoSembaDecoder('tiny')(GeoSemba(**backbone)(torch.randn(2, 3, 32, 32)))


@needs_cuda
@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16], ids=['bf16', 'fp16'])
def test_cuda_training_is_deterministic_and_never_waits_for_the_host(dtype, monkeypatch):
    monkeypatch.setenv('CUBLAS_WORKSPACE_CONFIG', ':4096:8')
    network, images, runs = Network('tiny').cuda(), torch.randn(2, 3, 100, 77, device='cuda'), []
    torch.use_deterministic_algorithms(True)
    try:
        for copied in copy.deepcopy(network), network:
            torch.cuda.set_sync_debug_mode('error' if runs else 'default')
            with torch.autocast('cuda', dtype):
                runs.append(as_one(gradients(copied, images))['all'])
    finally:
        torch.cuda.set_sync_debug_mode('default')
        torch.use_deterministic_algorithms(False)
    assert runs[0].isfinite().all() and torch.equal(*runs)


@needs_cuda
def test_a_graphed_model_gives_the_models_output_on_new_cuda_images():
    backbone = GeoSemba(dict(width=24, groups=3, support=8, depths=(2, 1, 0, 0))).cuda()
    example, *batches = torch.randn(4, 2, 3, 64, 80, device='cuda')
    graphed = GraphedModel(backbone, example)
    assert backbone.training
    for maps, images in zip([graphed(images) for images in batches], batches, strict=True):
        assert_close(dict(enumerate(maps)), dict(enumerate(backbone.eval()(images))), 1e-2)
    with pytest.raises(ValueError, match='as recorded'):
        graphed(example[:1])


def test_a_graphed_model_needs_a_gpu():
    with pytest.raises(ValueError, match='CUDA'):
        GraphedModel(GeoSemba('tiny'), torch.randn(1, 3, 32, 32))
