from pathlib import Path

import pytest
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS, DefaultScope
from modelindex.load_model_index import load

from mm_ssm.engine import load_config

ROOT = Path(__file__).parents[2]
CONFIGS = sorted(ROOT.glob('configs/geosemba/*.py'))


@pytest.mark.parametrize('path', CONFIGS, ids=lambda path: path.stem)
def test_state_parameters_take_no_weight_decay(path):
    cfg = load_config(path)
    with DefaultScope.overwrite_default_scope('mmseg'):
        model = MODELS.build(cfg.model)
        groups = build_optim_wrapper(model, cfg.optim_wrapper).optimizer.param_groups
    # Decay that passes through Adam's normalisation erases every weight with a small gradient.
    assert all(group['decoupled_weight_decay'] for group in groups)
    decay = {id(parameter): group['weight_decay'] for group in groups for parameter in group['params']}
    state = [
        decay[id(p)] for name, p in model.named_parameters() if name.endswith(('.A_log', '.D_skip', '.delta_bias'))
    ]
    assert len(state) >= 24 and not any(state) and decay[id(model.decode_head.conv_seg.weight)] > 0


@pytest.mark.parametrize('path', CONFIGS, ids=lambda path: path.stem)
def test_one_option_moves_the_data_and_the_test_set_chooses_nothing(path):
    cfg = load_config(path, dict(data_root='elsewhere'))
    for split in ('train', 'val', 'test'):
        dataset = cfg[f'{split}_dataloader'].dataset
        assert (dataset.data_root, dataset.split) == ('elsewhere', split)


def test_the_model_index_lists_every_config():
    assert sorted(ROOT / model.config for model in load(str(ROOT / 'model-index.yml')).models) == CONFIGS
