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
