"""Whenever a run dies, `--resume` ends exactly where an unbroken run does."""

import os
import random
import resource
import shutil
import signal
import time
from pathlib import Path

import pytest
import torch
from filelock import FileLock
from mmengine.hooks import Hook

from mm_ssm.engine import (
    CheckpointError,
    SafeRunner,
    TestOptions,
    TrainOptions,
    claims,
    find_checkpoint,
    read_checkpoint,
    run_test,
    run_train,
)
from mm_ssm.engine.folders import latest_checkpoint
from tests.engine.toy import ToyImages, outcome, toy_config
from tests.processes import PROCESSES

RESUME = TrainOptions(resume='auto')


def assert_same(folder, expected):
    torch.testing.assert_close(outcome(folder), outcome(expected), rtol=0, atol=0)
    assert not list(folder.glob('.*.partial'))


class Stop(BaseException):
    pass


class StopBefore(Hook):
    def __init__(self, step):
        self.step = step

    def before_train_iter(self, runner, *args, **kwargs):
        if runner.iter == self.step:
            raise Stop


def stopped(cfg, step):
    with pytest.raises(Stop):
        run_train(cfg, hooks=[StopBefore(step)])


@pytest.fixture(scope='module')
def unbroken(tmp_path_factory):
    return Path(run_train(toy_config(tmp_path_factory.mktemp('unbroken'))).work_dir)


def test_a_run_can_go_on_from_every_state_that_its_folder_passes_through(unbroken, tmp_path, monkeypatch):
    run, states = tmp_path / 'run', []

    def copying(change):
        def changed(path, *args, **kwargs):
            if Path(path).parent == run and Path(path).exists():
                states.append(shutil.copytree(run, tmp_path / str(len(states))))
            return change(path, *args, **kwargs)

        return changed

    with monkeypatch.context() as patch:
        for owner, name in ((Path, 'replace'), (Path, 'unlink'), (os, 'remove')):
            patch.setattr(owner, name, copying(getattr(owner, name)))
        run_train(toy_config(run))
    shutil.rmtree(run)
    assert any(len(list(state.glob('best_*'))) == 2 for state in states), 'the best checkpoint was never replaced'
    assert any(len(list(state.glob('epoch_*'))) == 2 for state in states), 'deleted before its successor was whole'
    for state in states:
        if list(state.glob('best_*')):
            assert find_checkpoint(state) == str(max(state.glob('best_*')))
        run_train(toy_config(state), RESUME)
        assert_same(state, unbroken)


class Cue(Hook):
    """Sets `event` at the `count`-th save or batch, so that kills are spread alike on a fast and a slow machine."""

    def __init__(self, event=None, kind=None, count=0, last_epoch=None):
        self.event, self.kind, self.count, self.last_epoch = event, kind, count, last_epoch

    def _passes(self, kind):
        self.count -= kind == self.kind
        if self.event and not self.count:
            self.event.set()

    def _before_iter(self, *args, **kwargs):
        self._passes('batch')

    def before_save_checkpoint(self, runner, checkpoint):
        self._passes('save')

    def after_val(self, runner):
        runner.train_loop.stop_training = runner.epoch == self.last_epoch


def train(folder, cue):
    torch.set_num_threads(1)
    settings = {'custom_hooks': [dict(type='EMAHook', momentum=0.3)], 'train_cfg.max_epochs': 1000}
    run_train(toy_config(folder, log_level='ERROR', **settings), RESUME, [cue])


def start(folder, cue):
    (process := PROCESSES.Process(target=train, args=(folder, cue), daemon=True)).start()
    return process


@pytest.mark.parametrize('kills', [4, pytest.param(30, marks=pytest.mark.slow)])
def test_kills_at_random_moments_lose_nothing(tmp_path, kills):
    rng, run = random.Random(0), tmp_path / 'killed'
    reached = in_writes = 0
    for kill in range(kills):
        kind, most = ('save', 4) if kill % 2 else ('batch', 10)
        process = start(run, cue := Cue(PROCESSES.Event(), kind, rng.randint(1, most)))
        while not cue.event.wait(0.1):
            assert process.is_alive(), 'the run did not resume'
        time.sleep(rng.uniform(0, 0.05))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        in_writes += any(run.glob('.*.partial'))

        steps = {file: read_checkpoint(file)['meta']['iter'] for file in run.glob('*.pth')}  # each of them is whole
        assert (latest := steps.get(latest_checkpoint(run), 0)) == max(steps.values(), default=0) >= reached
        reached = latest

    for folder in (run, tmp_path / 'unbroken'):
        (process := start(folder, Cue(last_epoch=reached // 3 + 1))).join()
        assert process.exitcode == 0
    assert_same(run, tmp_path / 'unbroken')
    print(f'{kills} kills, {in_writes} of them during a write, over {reached} steps')
    assert reached >= kills and (in_writes or kills < 20)


@pytest.mark.parametrize('failing', ['epoch_2.pth', 'best_error_epoch_2.pth'])
def test_a_full_disk_stops_the_run_and_loses_nothing(unbroken, tmp_path, failing):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    class FillDisk(Hook):
        def before_save_checkpoint(self, runner, checkpoint):
            if (tmp_path / f'.{failing}.partial').exists():
                resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))

    try:
        with pytest.raises(CheckpointError, match=f'{failing}: cannot be written'):
            run_train(toy_config(tmp_path), hooks=[FillDisk()])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(tmp_path.glob('.*.partial')) and 'best_error_epoch_1.pth' in outcome(tmp_path)
    run_train(toy_config(tmp_path), RESUME)
    assert_same(tmp_path, unbroken)


@pytest.mark.parametrize('damage', ['pointer', 'checkpoint'])
def test_files_that_a_stock_run_left_half_written_are_passed_over(unbroken, tmp_path, damage):
    stopped(toy_config(tmp_path), 3)
    if damage == 'pointer':
        (tmp_path / 'last_checkpoint').write_text('')
    else:
        (tmp_path / 'epoch_2.pth').write_bytes((unbroken / 'epoch_2.pth').read_bytes()[:5000])
        (tmp_path / 'last_checkpoint').write_text(str(tmp_path / 'epoch_2.pth'))
    assert latest_checkpoint(tmp_path) == tmp_path / 'epoch_1.pth'
    run_train(toy_config(tmp_path), RESUME)
    assert_same(tmp_path, unbroken)


def test_a_best_checkpoint_before_the_first_regular_one_can_be_resumed(tmp_path):
    rarely = {'default_hooks.checkpoint.interval': 5}
    stopped(toy_config(tmp_path, **rarely), 4)
    assert run_train(toy_config(tmp_path, **rarely), RESUME, [StopBefore(0)]).iter == 6


@pytest.mark.parametrize(
    ('sampler', 'workers'), [('InfiniteSampler', 0), ('DefaultSampler', 0), ('InfiniteSampler', 1)]
)
def test_an_iteration_based_run_resumes_without_reading_its_past(tmp_path, sampler, workers):
    def config(folder):
        cfg = toy_config(tmp_path / folder, **{'train_dataloader.sampler.type': sampler})
        cfg.train_cfg = dict(type='IterBasedTrainLoop', max_iters=8)
        cfg.default_hooks.checkpoint = dict(type='CheckpointHook', by_epoch=False, interval=4)
        return cfg

    run_train(config('unbroken'), TrainOptions(no_validate=True))
    order, ToyImages.read[:] = ToyImages.read[-16:], []
    cfg = config('resumed')
    if workers:
        cfg.train_dataloader.update(num_workers=workers, multiprocessing_context='forkserver', persistent_workers=True)
    run_train(cfg, TrainOptions(resume=str(tmp_path / 'unbroken/iter_4.pth'), no_validate=True))
    assert workers or ToyImages.read == order[8:]
    ends = (outcome(tmp_path / folder)['iter_8.pth'] for folder in ('resumed', 'unbroken'))
    torch.testing.assert_close(*ends, rtol=0, atol=0)


def test_a_second_run_changes_nothing_of_the_first(unbroken, tmp_path):
    shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True)
    files = lambda: {file: file.read_bytes() for file in tmp_path.iterdir() if file.is_file()}  # noqa: E731
    before = files()
    with pytest.raises(CheckpointError, match='of an earlier run.*Add --resume'):
        SafeRunner.from_cfg(toy_config(tmp_path)).train()  # as the hosts' own scripts do
    with pytest.raises(CheckpointError, match='of an earlier run'):
        run_train(toy_config(tmp_path), TrainOptions(resume=str(unbroken / 'epoch_2.pth')))
    run_test(toy_config(tmp_path), TestOptions(str(tmp_path)))
    assert files() == before

    (tmp_path / 'epoch_2.pth').unlink()
    (tmp_path / 'last_checkpoint').unlink()
    with pytest.raises(CheckpointError, match='holds best_error_epoch_2.pth of an earlier run'):
        run_train(toy_config(tmp_path), RESUME)


def test_two_runs_cannot_share_a_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(claims, 'PATIENCE', 0)
    with FileLock(tmp_path / '.lock'), pytest.raises(CheckpointError, match='another run is training there'):
        run_train(toy_config(tmp_path), RESUME)
