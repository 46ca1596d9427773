"""The training options, on every backbone."""

import pytest
import torch
from mmengine.hooks import Hook
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS

from mm_ssm.engine import ConfigError, RunError, TestOptions, TrainOptions, read_checkpoint, run_test, run_train
from mm_ssm.engine.runner import SafeRunner
from tests.engine.toy import BACKBONES, outcome, toy_config

every_backbone = pytest.mark.parametrize('backbone', BACKBONES)


class Trace(Hook):
    """The model's state before the first step and after each."""

    def __init__(self):
        self.states = []

    def before_train(self, runner, *args, **kwargs):
        self.states.append({name: value.clone() for name, value in runner.model.state_dict().items()})

    after_train_iter = before_train


@every_backbone
def test_amp_computes_in_bfloat16_and_follows_float32(tmp_path, backbone):
    def step(folder, amp):
        settings = {'train_cfg.max_epochs': 1, 'train_dataloader.batch_size': 6}
        cfg, trace = toy_config(tmp_path / folder, backbone, **settings), Trace()
        cfg.optim_wrapper.optimizer = dict(type='SGD', lr=0.01)
        model = run_train(cfg, TrainOptions(amp=amp, no_validate=True), [trace]).model
        before, after = trace.states
        return model.dtypes, torch.cat([(after[name] - before[name]).flatten() for name, _ in model.named_parameters()])

    (full_types, full), (mixed_types, mixed) = step('full', False), step('mixed', True)
    assert (full_types, mixed_types) == ({torch.float32}, {torch.bfloat16}) and mixed.dtype == torch.float32
    assert torch.cosine_similarity(full, mixed, dim=0) > 0.9

    tests = (TestOptions(str(tmp_path / 'mixed'), amp=amp) for amp in (False, True))
    plain, rounded = (run_test(toy_config(tmp_path, backbone), options)['error'] for options in tests)
    assert rounded != plain and rounded == pytest.approx(plain, rel=0.1)


@every_backbone
def test_accumulation_takes_one_step_on_the_mean_gradient(tmp_path, backbone):
    cfg, trace = toy_config(tmp_path, backbone, param_scheduler=None, **{'train_cfg.max_epochs': 1}), Trace()
    cfg.optim_wrapper.update(optimizer=dict(type='SGD', lr=1.0), accumulative_counts=3)
    runner = run_train(cfg, TrainOptions(no_validate=True), [trace])

    model = MODELS.build(cfg.model)
    model.load_state_dict(trace.states[0])
    for batch in runner.train_dataloader:
        (model(**batch, mode='loss')['loss'] / 3).backward()
    for name, parameter in model.named_parameters():
        assert torch.equal(trace.states[2][name], parameter)
        torch.testing.assert_close(
            trace.states[3][name], parameter - parameter.grad if parameter.requires_grad else parameter
        )


@every_backbone
def test_ema_averages_weights_centres_and_statistics_and_scores_what_it_saves(tmp_path, backbone):
    config = lambda: toy_config(tmp_path, backbone, custom_hooks=[dict(type='EMAHook', momentum=0.25)])  # noqa: E731
    run_train(config(), hooks=[trace := Trace()])
    saved = read_checkpoint(tmp_path / 'epoch_2.pth')
    for name, average in trace.states[1].items():
        for state in trace.states[2:]:
            average = state[name] if average.dtype == torch.int64 else 0.75 * average + 0.25 * state[name]
        torch.testing.assert_close(saved['state_dict'][name], average, msg=name)
        assert torch.equal(saved['ema_state_dict'][f'module.{name}'], trace.states[-1][name])
    score = run_test(toy_config(tmp_path, backbone), TestOptions(str(tmp_path)))['error']
    assert score == saved['message_hub']['runtime_info']['best_score']


@every_backbone
@pytest.mark.parametrize('scope', ['mmseg', 'mmdet', 'mmpretrain'])
def test_layer_decay_lowers_the_rate_block_by_block(backbone, scope):
    model = MODELS.build(dict(type='ToyModel', backbone=BACKBONES[backbone]))
    paramwise = dict(layer_decay_rate=0.5, bias_decay_mult=0.0, custom_keys={'head': dict(lr_mult=10)})
    settings = dict(optimizer=dict(type='AdamW', lr=1.0, weight_decay=0.1), paramwise_cfg=paramwise)
    groups = build_optim_wrapper(model, dict(settings, constructor='LayerDecayConstructor', _scope_=scope))
    group_of = {parameter: group for group in groups.optimizer.param_groups for parameter in group['params']}
    assert group_of.keys() == {parameter for parameter in model.parameters() if parameter.requires_grad}

    blocks = [block for stage in model.backbone.stages for block in stage]
    parts = [model.backbone.stem, *blocks, model.head]
    rates = [{group_of[parameter]['lr'] for parameter in part.parameters()} for part in parts]
    assert rates == [{0.125}, {0.25}, {0.5}, {10.0}]
    biases = [value for name, value in blocks[0].named_parameters() if name.endswith('.bias')]
    assert {group_of[bias]['weight_decay'] for bias in biases} == {0.0} and len(groups.optimizer.param_groups) < 12


@pytest.mark.parametrize(
    ('what', 'message'), [('loss', r'the loss is inf at step \d'), ('gradient', 'not finite after step 6')]
)
def test_what_is_not_finite_stops_the_run_and_reaches_no_checkpoint(tmp_path, what, message):
    class Spoil(Hook):
        def before_train_iter(self, runner, batch_idx, data_batch):
            if runner.iter == 5:  # the last step before a save
                runner.model.spoil = dict(what=what, index=data_batch['index'][0])

    with pytest.raises(RunError, match=message):
        run_train(toy_config(tmp_path), hooks=[Spoil()])
    saved = outcome(tmp_path)
    assert saved.keys() == {'epoch_1.pth', 'best_error_epoch_1.pth'}
    assert all(value.isfinite().all() for file in saved.values() for value in file['weights'].values())


@pytest.mark.parametrize(
    ('changes', 'message'),
    [
        ({'default_hooks.checkpoint.save_best': 'Dice'}, "save_best='Dice' is none of the metrics: error"),
        ({'val_dataloader.collate_fn.type': 'pseudo_collate'}, 'in validation: AttributeError'),
        ({'val_dataloader.dataset.count': 0}, 'in validation: ZeroDivisionError'),
        ({'optim_wrapper.constructor': 'LayerDecayConstructor'}, 'needs .* paramwise_cfg.layer_decay_rate'),
    ],
)
def test_a_mistake_that_shows_late_is_one_message_too(tmp_path, changes, message):
    with pytest.raises(ConfigError, match=message):
        run_train(toy_config(tmp_path, **changes))


@pytest.mark.parametrize('save_best', ['error', ['error'], 'auto'])
def test_a_validation_without_training_scores_and_saves_nothing(tmp_path, save_best):
    cfg = toy_config(tmp_path)
    cfg.default_hooks.checkpoint.update(save_best=save_best, rule='less')
    assert SafeRunner.from_cfg(cfg).val()['error'] > 0 and not list(tmp_path.rglob('*.pth'))
