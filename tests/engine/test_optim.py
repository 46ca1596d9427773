import copy

import pytest
import torch
from mmengine.optim import build_optim_wrapper
from torch import nn

import mm_ssm.engine  # noqa: F401


def stepped(constructor):
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Linear(3, 4), nn.Sequential(nn.LayerNorm(4), nn.Linear(4, 4)), nn.Linear(4, 4), nn.Linear(4, 1)
    )
    paramwise = dict(norm_decay_mult=0.0, bias_decay_mult=0.0, custom_keys={'3.weight': dict(lr_mult=0.1)})
    optimizer = dict(type='AdamW', lr=0.1, weight_decay=0.5)
    wrapper = build_optim_wrapper(model, dict(constructor=constructor, optimizer=optimizer, paramwise_cfg=paramwise))
    wrapper.update_params(model(torch.randn(5, 3)).square().mean())
    return model.state_dict(), wrapper.optimizer.param_groups


def test_merged_groups_take_the_same_step():
    (stock, stock_groups), (ours, our_groups) = map(
        stepped, ('DefaultOptimWrapperConstructor', 'MergedGroupsConstructor')
    )
    torch.testing.assert_close(ours, stock)
    assert (len(stock_groups), len(our_groups)) == (10, 3)
    assert all(group['fused'] for group in our_groups) == (torch.__version__ >= '2.4')


@pytest.mark.parametrize('optimizer', ['SGD', 'AdamW', 'MuonAdamW'])
@pytest.mark.parametrize('shared', ['the layer', 'the weight'])
def test_a_weight_with_two_names_is_stepped_once(optimizer, shared):
    torch.manual_seed(0)
    layer, other = nn.Linear(8, 8), nn.Linear(8, 8)
    alone = copy.deepcopy(layer)
    if shared == 'the weight':
        other.weight = layer.weight
    model = nn.Sequential(nn.Sequential(layer), nn.Sequential(layer if shared == 'the layer' else other))
    settings = dict(optimizer=dict(type=optimizer, lr=0.1, weight_decay=0.5), paramwise_cfg=dict(bias_decay_mult=0.0))
    for whole, used, constructor in (model, layer, 'MergedGroups'), (alone, alone, 'DefaultOptimWrapper'):
        wrapper = build_optim_wrapper(whole, settings | {'constructor': f'{constructor}Constructor'})
        wrapper.update_params(used(torch.eye(8)).square().mean())
    torch.testing.assert_close(layer.state_dict(), alone.state_dict())
