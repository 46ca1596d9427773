"""Run on a small regression model, so that these need mmengine alone."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmengine.dataset import BaseDataset
from mmengine.evaluator import BaseMetric
from mmengine.model import BaseModel
from mmengine.registry import DATASETS, METRICS, MODELS
from mmengine.runner import Runner

from mm_ssm.engine import CheckpointError, TestOptions, TrainOptions, read_checkpoint, run_test, run_train
from tests.isolation import forget_runs


@MODELS.register_module()
class LineModel(BaseModel):
    def __init__(self, width=4, init_cfg=None):
        super().__init__(init_cfg=init_cfg)
        self.net = torch.nn.Sequential(torch.nn.Linear(1, width), torch.nn.Linear(width, 1))

    def forward(self, x, mode):
        error = (self.net(x.float()[:, None])[:, 0] - 3 * x).square()
        return dict(loss=error.mean()) if mode == 'loss' else error.tolist()


@DATASETS.register_module()
class LineDataset(BaseDataset):
    METAINFO = dict(palette=np.array([[0, 0, 0], [9, 8, 7]]), scale=np.float32(0.5))

    def load_data_list(self):
        return [dict(x=index / 8) for index in range(8)]

    def prepare_data(self, idx):
        return dict(x=self.get_data_info(idx)['x'])


@METRICS.register_module()
class LineError(BaseMetric):
    default_prefix = ''

    def process(self, data_batch, data_samples):
        self.results += data_samples

    def compute_metrics(self, results):
        return dict(error=np.mean(results))


def config(work_dir, **changes):
    forget_runs()
    loader = dict(
        batch_size=4,
        dataset=dict(type='LineDataset'),
        sampler=dict(type='DefaultSampler'),
        collate_fn=dict(type='default_collate'),
    )
    cfg = Config(
        dict(
            work_dir=str(work_dir),
            model=dict(type='LineModel'),
            randomness=dict(seed=0),
            optim_wrapper=dict(optimizer=dict(type='AdamW', lr=0.05)),
            param_scheduler=[
                dict(type='OneCycleLR', eta_max=0.05, by_epoch=False),
                dict(type='MultiStepLR', milestones=[3]),
            ],
            train_cfg=dict(by_epoch=True, max_epochs=4),
            val_cfg={},
            test_cfg={},
            val_evaluator=dict(type='LineError'),
            test_evaluator=dict(type='LineError'),
            default_hooks=dict(checkpoint=dict(type='CheckpointHook', interval=1, save_best='error', rule='less')),
            **{f'{stage}_dataloader': loader for stage in ('train', 'val', 'test')},
        )
    )
    cfg.merge_from_dict(changes)
    return cfg


@pytest.fixture(scope='module')
def ours(tmp_path_factory):
    return Path(run_train(config(tmp_path_factory.mktemp('ours'))).work_dir)


@pytest.fixture(scope='module')
def stock(tmp_path_factory):
    work_dir = tmp_path_factory.mktemp('stock')
    Runner.from_cfg(config(work_dir)).train()
    return work_dir


def edited(source, target, edit):
    checkpoint = torch.load(source, weights_only=True)
    edit(checkpoint)
    torch.save(checkpoint, target)
    return str(target)


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_our_checkpoints_need_no_allow_list(ours):
    checkpoint = torch.load(ours / 'epoch_4.pth', weights_only=True)
    assert checkpoint['meta']['dataset_meta'] == dict(palette=[[0, 0, 0], [9, 8, 7]], scale=0.5)


def test_stock_checkpoints_load_and_leave_torch_as_it_was(stock):
    allowed = getattr(torch.serialization, 'get_safe_globals', list)  # from torch 2.4
    before = dict(os.environ), set(allowed()), torch.load
    meta = read_checkpoint(str(stock / 'epoch_4.pth'))['meta']
    assert meta['dataset_meta'] == dict(palette=[[0, 0, 0], [9, 8, 7]], scale=0.5) and 'cfg' not in meta
    assert (dict(os.environ), set(allowed()), torch.load) == before


@pytest.mark.parametrize('origin', ['ours', 'stock'])
def test_resuming_equals_an_unbroken_run(request, tmp_path, origin):
    run = request.getfixturevalue(origin)
    resumed = run_train(config(tmp_path), TrainOptions(resume=str(run / 'epoch_2.pth')))
    assert not (tmp_path / 'epoch_1.pth').exists()
    torch.testing.assert_close(
        dict(resumed.model.state_dict()), dict(read_checkpoint(str(run / 'epoch_4.pth'))['state_dict'])
    )


def test_resuming_keeps_the_best_score(ours, tmp_path):
    shutil.copytree(ours, tmp_path, dirs_exist_ok=True)
    best = [path.name for path in ours.glob('best_*')]
    unbeatable = lambda checkpoint: checkpoint['message_hub']['runtime_info'].update(best_score=-1.0)  # noqa: E731
    (tmp_path / 'last_checkpoint').write_text(edited(ours / 'epoch_4.pth', tmp_path / 'epoch_4.pth', unbeatable))
    runner = run_train(config(tmp_path, **{'train_cfg.max_epochs': 5}), TrainOptions(resume='auto'))
    assert runner.message_hub.get_info('best_score') == -1 and [path.name for path in tmp_path.glob('best_*')] == best


def test_resuming_deletes_nothing_that_the_checkpoint_names(ours, tmp_path):
    (tmp_path / 'best_thesis').mkdir()
    info = dict(best_ckpt=str(tmp_path / 'best_thesis'), best_score=1e9)
    file = edited(ours / 'epoch_2.pth', tmp_path / 'x.pth', lambda c: c['message_hub']['runtime_info'].update(info))
    run_train(config(tmp_path / 'run'), TrainOptions(resume=file))
    assert (tmp_path / 'best_thesis').is_dir() and list((tmp_path / 'run').glob('best_*.pth'))


def test_resuming_publishes_nothing_that_the_checkpoint_names(ours, tmp_path):
    (other := tmp_path / 'other').mkdir()
    info = dict(last_ckpt=shutil.copy(ours / 'epoch_1.pth', other))
    file = edited(ours / 'epoch_4.pth', tmp_path / 'x.pth', lambda c: c['message_hub']['runtime_info'].update(info))
    cfg = config(tmp_path / 'run', **{'default_hooks.checkpoint.published_keys': ['state_dict']})
    run_train(cfg, TrainOptions(resume=file))
    assert [path.name for path in other.iterdir()] == ['epoch_1.pth']


def test_config_text_in_a_checkpoint_is_not_run(ours, tmp_path):
    text = f'open({str(tmp_path / "ran")!r}, "w").close()'
    file = edited(ours / 'epoch_3.pth', tmp_path / 'x.pth', lambda c: c['meta'].update(config=text, cfg=text))
    assert run_train(config(tmp_path), TrainOptions(resume=file)).epoch == 4
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('route', ['test', 'resume', 'load_from', 'init_cfg'])
def test_pickled_code_is_refused_even_where_the_user_switched_safety_off(ours, tmp_path, monkeypatch, route):
    monkeypatch.setenv('TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD', '1')
    file = edited(ours / 'epoch_2.pth', tmp_path / 'x.pth', lambda c: c.update(extra=MakesFolder(tmp_path / 'ran')))
    changes = dict(load_from={'load_from': file}, init_cfg={'model.init_cfg': dict(type='Pretrained', checkpoint=file)})
    cfg = config(tmp_path, **changes.get(route, {}))
    with pytest.raises(CheckpointError, match='would run posix.mkdir'):
        if route == 'test':
            run_test(cfg, TestOptions(file))
        else:
            run_train(cfg, TrainOptions(resume=file if route == 'resume' else None))
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('keep', [0, 10, 0.5, 0.99])
def test_truncated_files_are_refused(ours, tmp_path, keep):
    whole = (ours / 'epoch_1.pth').read_bytes()
    (tmp_path / 'x.pth').write_bytes(whole[: int(keep * len(whole)) if keep < 1 else keep])
    with pytest.raises(CheckpointError, match='x.pth: is truncated'):
        read_checkpoint(str(tmp_path / 'x.pth'))


@pytest.mark.parametrize('content', [[1, 2], dict(model=dict(w=torch.ones(1))), dict(state_dict={})])
def test_files_without_weights_are_refused(tmp_path, content):
    torch.save(content, tmp_path / 'x.pth')
    with pytest.raises(CheckpointError, match='holds no weights'):
        read_checkpoint(str(tmp_path / 'x.pth'))


def test_testing_and_resuming_need_every_weight_and_fine_tuning_needs_some(ours, tmp_path):
    partial = edited(ours / 'epoch_2.pth', tmp_path / 'partial.pth', lambda c: c['state_dict'].pop('net.1.bias'))
    with pytest.raises(CheckpointError, match='partial.pth: does not fit.*net.1.bias'):
        run_test(config(tmp_path), TestOptions(partial))
    with pytest.raises(CheckpointError, match='epoch_2.pth: does not fit.*size mismatch'):
        run_train(config(tmp_path, **{'model.width': 5}), TrainOptions(resume=str(ours / 'epoch_2.pth')))
    assert run_train(config(tmp_path, load_from=partial)).epoch == 4

    torch.save({'other.weight': torch.ones(1)}, tmp_path / 'foreign.pth')
    with pytest.raises(CheckpointError, match='none of its weights'):
        run_train(config(tmp_path / 'new', load_from=str(tmp_path / 'foreign.pth')))


def test_weights_alone_cannot_be_resumed(ours, tmp_path):
    with pytest.raises(CheckpointError, match='no optimiser state'):
        run_train(config(tmp_path), TrainOptions(resume=str(next(ours.glob('best_*.pth')))))
