"""Every shipped config, for every host."""

import functools
import logging
import math
from pathlib import Path

import pytest
import torch
from mmengine.dataset import Compose
from mmengine.optim import build_optim_wrapper
from mmengine.registry import DATASETS, METRICS, MODELS, PARAM_SCHEDULERS, DefaultScope
from modelindex.load_model_index import load

from mm_ssm.engine import MuonAdamW, load_config
from tests.isolation import isolated_run  # noqa: F401

ROOT = Path(__file__).parents[2]
CONFIGS = sorted(ROOT.glob('configs/[!_]*/*.py'))
STATE = ('.psi', '.b_g', '.A_log', '.D_skip', '.delta_bias')


def each(pattern='*'):
    # A distillation has no test set, and tests/distillation/ builds those configs.
    paths = [path for path in CONFIGS if path.match(pattern) and path.parent.name != 'distillation']
    return pytest.mark.parametrize('path', paths, ids=lambda path: path.stem)


@functools.cache
def moved(path):
    return load_config(path, dict(data_root='elsewhere'))


def loaders(cfg):
    return [cfg.train_dataloader, cfg.test_dataloader, *([cfg.val_dataloader] if cfg.val_cfg is not None else [])]


def places(node):
    """Every folder or file that a config's section names, other than relative to a data_root."""
    if isinstance(node, dict):
        yield from filter(None, [node.get('data_root') or node.get('ann_file')])
        node = list(node.values())
    if isinstance(node, list | tuple):
        for item in node:
            yield from places(item)


def known(registry, settings):
    with registry.switch_scope_and_registry(None) as scoped:
        return scoped.get(settings.type) is not None


@pytest.fixture
def quiet():
    logging.disable(logging.INFO)  # mmengine logs each parameter's settings
    yield
    logging.disable(logging.NOTSET)


@each()
def test_it_builds_and_its_state_parameters_take_no_weight_decay(path, quiet):
    cfg = moved(path)
    with DefaultScope.overwrite_default_scope(cfg.default_scope):
        with torch.device('meta'):
            model = MODELS.build({'data_preprocessor': cfg.get('data_preprocessor'), **cfg.model})
        optimizer = build_optim_wrapper(model, cfg.optim_wrapper).optimizer
        for loader in loaders(cfg):
            dataset = loader.dataset
            while 'dataset' in dataset:
                dataset = dataset.dataset
            assert known(DATASETS, dataset) and Compose(dataset.pipeline).transforms
        assert known(METRICS, cfg.test_evaluator)
        assert all(known(PARAM_SCHEDULERS, scheduler) for scheduler in cfg.get('param_scheduler', ()))
    assert cfg.runner_type == 'SafeRunner'
    if cfg.default_scope == 'mmpretrain':
        assert model.head.in_channels == model.backbone.out_channels[-1]

    # Decay that passes through Adam's normalisation erases every weight with a small gradient.
    assert isinstance(optimizer, torch.optim.AdamW | MuonAdamW)
    decay = {parameter: group['weight_decay'] for group in optimizer.param_groups for parameter in group['params']}
    assert decay.keys() == {parameter for parameter in model.parameters() if parameter.requires_grad}
    state = [decay[parameter] for name, parameter in model.named_parameters() if name.endswith(STATE)]
    assert state and not any(state) and any(decay.values())


@each()
def test_one_option_moves_the_data_and_the_test_set_chooses_nothing(path):
    cfg = moved(path)
    for loader in loaders(cfg):
        assert {Path(place).parts[0] for place in places(loader)} == {'elsewhere'}
    assert {Path(place).parts[0] for place in places([cfg.get('val_evaluator'), cfg.test_evaluator])} <= {'elsewhere'}
    if cfg.default_hooks.checkpoint.get('save_best'):
        assert (cfg.val_dataloader.dataset.split, cfg.test_dataloader.dataset.split) == ('val', 'test')


@each('*in1k*')
def test_a_classifier_expects_weights_exactly_when_its_name_and_first_lines_say_so(path):
    first = ' '.join(path.read_text(encoding='utf-8').splitlines()[:2])
    says = 'None are published' in first and 'load_from=FILE' in first
    assert says == ('in1k-pre' in path.name) == ('weights' in moved(path).default_hooks)


@each('hamsa-s_*in1k*')
def test_a_classifiers_rate_warms_up_then_follows_the_cosine(path):
    cfg, steps = moved(path), 2
    epochs, peak, rates = cfg.train_cfg.max_epochs, cfg.optim_wrapper.optimizer.lr, []
    optimizer = torch.optim.SGD([torch.zeros(1)], peak)
    defaults = dict(optimizer=optimizer, epoch_length=steps, end=epochs)
    warm_up, cosine = (PARAM_SCHEDULERS.build(dict(item), default_args=defaults) for item in cfg.param_scheduler)
    for _ in range(epochs):
        rates.append(optimizer.param_groups[0]['lr'])
        for _ in range(steps):
            optimizer.step()
            warm_up.step()
        cosine.step()
    warm = cfg.param_scheduler[0].end
    assert rates[0] == pytest.approx(peak / 1000) and rates[:warm] == sorted(rates[:warm])
    assert rates[warm:] == pytest.approx([peak * (1 + math.cos(math.pi * n / epochs)) / 2 for n in range(warm, epochs)])


def test_the_model_index_lists_every_config_by_its_name():
    index = load(str(ROOT / 'model-index.yml'))
    assert sorted(ROOT / model.config for model in index.models) == CONFIGS
    assert all(model.name == Path(model.config).stem for model in index.models)
    assert {model.in_collection for model in index.models} == {collection.name for collection in index.collections}
