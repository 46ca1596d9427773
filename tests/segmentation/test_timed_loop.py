import numpy as np
import pytest
import torch
from mmengine.evaluator import BaseMetric
from mmengine.model import BaseModel

from mm_ssm.engine import SafeRunner
from mm_ssm.segmentation import progress, timed_loop
from tests.isolation import forget_runs


class Machine(BaseModel):
    """A model whose steps and validations move a clock of its own."""

    def __init__(self, step_seconds, val_seconds=0.1, dies_at=None):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(1))
        self.step_seconds, self.val_seconds, self.dies_at = step_seconds, val_seconds, dies_at
        self.now, self.rates, self.validated = 0.0, [], []

    def train_step(self, data, optim_wrapper):
        if len(self.rates) == self.dies_at:
            raise KeyboardInterrupt
        self.now += self.step_seconds(len(self.rates))
        self.rates.append(optim_wrapper.param_groups[0]['lr'])
        optim_wrapper.update_params(loss := self.weight.square().sum())
        return {'loss': loss.detach()}

    def val_step(self, data):
        self.now += self.val_seconds
        self.validated.append(len(self.rates))
        return [{}]

    def forward(self):
        raise NotImplementedError


class Constant(BaseMetric):
    default_prefix = ''

    def process(self, data_batch, data_samples):
        self.results.append(1)

    def compute_metrics(self, results):
        return {'score': 1}


@pytest.fixture
def train(tmp_path, monkeypatch):
    def run(model, sampler='InfiniteSampler', scheduler=None, hooks=None, **settings):
        forget_runs()
        for module in (timed_loop, progress):
            monkeypatch.setattr(module, 'monotonic', lambda: model.now)
        SafeRunner(
            model,
            str(tmp_path),
            train_dataloader=dict(dataset=[0], sampler=dict(type=sampler)),
            val_dataloader=dict(dataset=[0], sampler=dict(type='DefaultSampler')),
            val_evaluator=[Constant()],
            train_cfg=dict(type='TimedTrainLoop', **settings),
            val_cfg={},
            optim_wrapper=dict(optimizer=dict(type='SGD', lr=0.1)),
            param_scheduler=scheduler,
            default_hooks=dict(logger=None),
            custom_hooks=hooks,
            log_level='ERROR',
            resume=True,
        ).train()
        return np.array(model.rates) / 0.1

    return run


@pytest.mark.parametrize(
    'step_seconds',
    [
        pytest.param(lambda step: 0.3, id='steady'),
        pytest.param(lambda step: 0.2 if step < 100 else 0.8, id='slows down'),
        pytest.param(lambda step: 0.8 if step < 40 else 0.2, id='speeds up'),
        pytest.param(lambda step: 25 if step == 50 else 0.3, id='stalls'),
        pytest.param(lambda step: 20 if step == 0 else 0.3, id='compiles'),
    ],
)
def test_it_ends_on_time_and_anneals_without_a_jump_at_any_speed(train, step_seconds):
    rates = train(model := Machine(step_seconds), minutes=1)
    assert 59 <= model.now <= 60.5
    peak = rates.argmax()
    assert rates[0] < 0.05 and peak >= 3 and rates[peak] > 0.98 and rates[-1] < 0.005
    assert np.diff(rates[peak:]).max() <= 0 and np.diff(rates[peak:]).min() > -0.05
    assert model.validated[-1] == len(rates)


def test_a_start_that_takes_all_the_time_still_leaves_half_for_training(train):
    assert len(train(Machine(lambda step: 0.5 if step else 100), minutes=1)) == pytest.approx(60, abs=2)


def test_fit_keeps_its_start_up_and_its_test_within_the_minutes(train):
    hook = progress.ReserveHook(started=-10, val=[1] * 5, test=[1] * 20)
    train(model := Machine(lambda step: 0.1, val_seconds=1), hooks=[hook], minutes=1)
    assert 42 < model.now < 60 - 10 - 4


def test_slow_validation_is_done_less_often_and_within_the_minutes(train):
    train(model := Machine(lambda step: 0.5, val_seconds=5), minutes=1)
    assert len(model.validated) == 2 and model.now <= 60.5


@pytest.mark.parametrize('steps', [1, 3, 20])
@pytest.mark.parametrize('minutes', [None, 60])
def test_a_number_of_steps_is_met_exactly(train, steps, minutes):
    rates = train(Machine(lambda step: 1), minutes=minutes, max_iters=steps, max_epochs=4, warmup=0)
    assert rates == pytest.approx((1 + np.cos(np.pi * np.arange(steps) / steps)) / 2)


def test_a_resumed_run_goes_on_with_the_rate_and_the_time_that_were_left(train):
    with pytest.raises(KeyboardInterrupt):
        train(first := Machine(lambda step: 0.5, dies_at=70), minutes=1, max_epochs=4)
    rates = train(second := Machine(lambda step: 1), minutes=1, max_epochs=4)
    assert max(first.rates) > 0.098 and rates[0] == pytest.approx(0.5, abs=0.02) and rates[-1] < 0.005
    assert second.now == pytest.approx(30, abs=1)


@pytest.mark.parametrize(
    ('settings', 'message'),
    [
        ({}, 'needs minutes or max_iters'),
        (dict(minutes=float('nan')), 'needs minutes or max_iters'),
        (dict(minutes=1, sampler='DefaultSampler'), 'InfiniteSampler'),
        (dict(minutes=1, scheduler=dict(type='ConstantLR')), 'remove param_scheduler'),
    ],
)
def test_settings_that_cannot_work_are_named(train, settings, message):
    with pytest.raises(ValueError, match=message):
        train(Machine(lambda step: 1), **settings)
