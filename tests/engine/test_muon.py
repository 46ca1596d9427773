import copy

import pytest
import torch
from torch import nn

from mm_ssm.engine import MuonAdamW
from mm_ssm.engine.muon import orthogonalise


def network():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 16, 3), nn.GroupNorm(4, 16), nn.Conv2d(16, 16, 3, groups=16), nn.Flatten(), nn.Linear(16, 2)
    return nn.Sequential(*layers)


def step(model, optimiser, seed):
    optimiser.zero_grad()
    images = torch.randn(32, 3, 5, 5, generator=torch.Generator().manual_seed(seed))
    (loss := (model(images) - images[:, :2, 2, 2]).square().mean()).backward()
    optimiser.step()
    return loss.item()


@pytest.mark.parametrize('scale', [1e-14, 1, 1e12])
def test_singular_values_come_near_1_and_the_singular_vectors_stay(scale):
    torch.manual_seed(0)
    matrices = [torch.randn(shape) * scale for shape in ((16, 27), (200, 24), (24, 216), (67, 300))]
    for before, after in zip(matrices, orthogonalise(matrices), strict=True):
        left, _, right = torch.linalg.svd(before.double(), full_matrices=False)
        core = left.T @ after.double() @ right.T
        assert 0.6 < core.diagonal().min() <= core.diagonal().max() < 1.25
        assert (core - core.diagonal().diag()).abs().max() < 1e-3


def test_a_large_matrix_goes_by_blocks_and_zeros_stay_zeros():
    matrix = torch.randn(192, 400, generator=torch.Generator().manual_seed(0))
    matrix[64:128] = 0
    [whole], parts = orthogonalise([matrix]), orthogonalise(list(matrix.split(64)))
    torch.testing.assert_close(whole, torch.cat(parts), atol=1e-5, rtol=0)
    assert not whole[64:128].any()


def test_without_muon_it_is_adamw():
    models = network(), network()
    optimisers = (
        MuonAdamW(models[0].parameters(), 1e-2, muon=False),
        torch.optim.AdamW(models[1].parameters(), 1e-2, (0.9, 0.99), weight_decay=0.05),
    )
    for seed in range(5):
        for model, optimiser in zip(models, optimisers, strict=True):
            step(model, optimiser, seed)
    torch.testing.assert_close(*(model.state_dict() for model in models))


def test_it_learns_with_muon_on_the_matrices_alone_and_resumes_exactly():
    optimiser = MuonAdamW((model := network()).parameters())
    losses = [step(model, optimiser, seed) for seed in range(60)]
    assert losses[-1] < losses[0] / 5
    assert [name for name, p in model.named_parameters() if 'step' not in optimiser.state[p]] == ['0.weight']
    resumed = MuonAdamW((again := copy.deepcopy(model)).parameters())
    resumed.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    step(model, optimiser, 0), step(again, resumed, 0)
    torch.testing.assert_close(model.state_dict(), again.state_dict(), atol=0, rtol=0)
