"""`load_from` and `--resume` with a backbone that is not quite the checkpoint's."""

import pytest
import torch
from mmengine.registry import MODELS

from mm_ssm.engine import CheckpointError, TrainOptions, run_train
from tests.engine.toy import toy_config

STILL = {'train_cfg.max_epochs': 1, 'optim_wrapper.optimizer.lr': 0.0}


def save_weights(folder, backbone, prefix=''):
    weights = MODELS.build(toy_config(folder, backbone).model).state_dict()
    torch.save({prefix + name: value for name, value in weights.items()}, folder / 'start.pth')
    return str(folder / 'start.pth'), weights


@pytest.mark.parametrize('prefix', ['', 'module.'])
@pytest.mark.parametrize(
    ('backbone', 'key', 'value'),
    [
        ('GeoSemba', 'arch.depths', (1, 1, 0, 1)),
        ('GeoSemba', 'arch.states', 4),
        ('GeoSemba', 'in_channels', 1),
        ('HAMSA', 'arch.depths', (1, 0, 0, 2)),
        ('HAMSA', 'arch.ffn_ratios', (2, 1, 1, 1)),
        ('PlainHAMSA', 'arch.layers', 3),
    ],
)
def test_load_from_never_fills_a_part_of_a_backbone(tmp_path, backbone, key, value, prefix):
    file, _ = save_weights(tmp_path, backbone, prefix)
    with pytest.raises(CheckpointError, match=f'start.pth: .*only a part of the {backbone}.*init_cfg'):
        run_train(toy_config(tmp_path, backbone, load_from=file, **{f'model.backbone.{key}': value}))


def test_load_from_may_leave_out_the_head_or_the_whole_backbone(tmp_path):
    file, weights = save_weights(tmp_path, 'GeoSemba')
    for part in ('backbone', 'head'):
        torch.save({name: value for name, value in weights.items() if name.startswith(part)}, file)
        model = run_train(toy_config(tmp_path / part, load_from=file, **STILL)).model
        assert all(value.equal(weights[name]) for name, value in getattr(model, part).named_parameters(prefix=part))


@pytest.mark.parametrize('backbone', ['HAMSA', 'PlainHAMSA'])
def test_another_img_size_can_be_fine_tuned_but_not_resumed(tmp_path, backbone):
    first, larger = run_train(toy_config(tmp_path / 'a', backbone, **STILL)).model, {'model.backbone.img_size': 64}
    with pytest.raises(CheckpointError, match=r'epoch_1.pth: .*psi.*img_size.*load_from'):
        run_train(toy_config(tmp_path / 'a', backbone, **larger), TrainOptions(resume='auto'))
    second = run_train(toy_config(tmp_path / 'b', backbone, load_from=str(tmp_path / 'a'), **larger, **STILL)).model
    for (name, old), new in zip(first.named_parameters(), second.parameters(), strict=True):
        assert old.equal(new) or name.endswith('.psi')
