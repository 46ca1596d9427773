"""The hosts' own scripts and functions, on training checkpoints and published ones, under torch's safe loading."""

import importlib
import math
from pathlib import Path

import pytest
import torch
from mmengine.config import Config

from mm_ssm.engine import TestOptions, TrainOptions, load_config, load_model, publish, run_test, run_train
from tests.cli.small_runs import SCORES, write_runs
from tests.isolation import forget_runs
from tests.scripts import script


def own_script(host, name, *arguments):
    assert script(Path(importlib.import_module(host).__file__).parent / f'.mim/tools/{name}.py', *arguments) == 0


@pytest.fixture(scope='module')
def picture(tmp_path_factory):
    return write_runs(tmp_path_factory.mktemp('hosts'))


@pytest.fixture(scope='module', params=SCORES)
def run(request, picture):
    """The host, its config and a run by its own train.py."""
    host, root = request.param, picture.parents[2]
    own_script(host, 'train', root / f'{host}.py', '--work-dir', root / host)
    return host, root / f'{host}.py', root / host


@pytest.fixture(params=['training', 'published'])
def checkpoint(request, run, tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_FORCE_WEIGHTS_ONLY_LOAD', '1')  # the default from torch 2.6
    last = max(run[2].glob('epoch_*.pth'))
    return str(publish(last, tmp_path) if request.param == 'published' else last)


def predict(loaded, picture):
    packed = loaded.pipeline(skip=['LoadAnnotations'])(dict(img_path=str(picture), img_id=0))
    with torch.no_grad():
        return loaded.model.test_step({key: [value] for key, value in packed.items()})[0]


def test_the_hosts_inference_equals_that_of_the_described_model(run, checkpoint, picture):
    (host, config, _), image = run, str(picture)
    loaded = load_model(checkpoint)
    ours, apis = predict(loaded, picture), importlib.import_module(f'{host}.apis')
    assert not loaded.model.training
    if host == 'mmseg':
        model = apis.init_model(str(config), checkpoint, device='cpu')
        torch.testing.assert_close(apis.inference_model(model, image).seg_logits.data, ours.seg_logits.data)
        mask = apis.MMSegInferencer(str(config), checkpoint, device='cpu')(image)['predictions']
        assert (mask == ours.pred_sem_seg.data[0].numpy()).all()
        assert model.dataset_meta['classes'] == loaded.dataset_meta['classes'] == ('background', 'lesion')
    elif host == 'mmdet':
        model = apis.init_detector(str(config), checkpoint, device='cpu')
        assert len(boxes := ours.pred_instances.bboxes)
        torch.testing.assert_close(apis.inference_detector(model, image).pred_instances.bboxes, boxes)
        found = apis.DetInferencer(str(config), checkpoint, device='cpu', show_progress=False)(image)['predictions']
        torch.testing.assert_close(torch.tensor(found[0]['bboxes']), boxes)
        assert model.dataset_meta['classes'] == loaded.dataset_meta['classes'] == ('spot',)
    else:
        by_model = apis.ImageClassificationInferencer(apis.init_model(str(config), checkpoint, device='cpu'))(image)[0]
        by_inferencer = apis.ImageClassificationInferencer(str(config), checkpoint, device='cpu')(image)[0]
        for found in (by_model, by_inferencer):
            torch.testing.assert_close(torch.tensor(found['pred_scores']), ours.pred_score)
            assert found['pred_class'] == 'ab'[int(ours.pred_label)]


def test_the_hosts_test_script_scores_as_in_training(run, checkpoint, tmp_path, capsys):
    """With mmengine's own Runner, which loads with torch's defaults."""
    host, config, folder = run
    cfg = Config.fromfile(config)
    cfg.pop('runner_type')
    cfg.dump(tmp_path / 'stock.py')
    own_script(host, 'test', tmp_path / 'stock.py', checkpoint, '--work-dir', tmp_path)
    score = lambda log: log.rpartition(f' {SCORES[host]}: ')[2].split()[0]  # noqa: E731
    printed = capsys.readouterr().out
    assert 'do not match' not in printed
    assert float(score(printed)) == float(score(next(folder.glob('*/*.log')).read_text())) > 0


def test_amp_trains_and_tests_on_a_cpu(run, tmp_path):
    host, config, _ = run
    forget_runs()
    run_train(load_config(config, work_dir=str(tmp_path)), TrainOptions(amp=True, no_validate=True))
    forget_runs()
    metrics = run_test(load_config(config, work_dir=str(tmp_path)), TestOptions(str(tmp_path), amp=True))
    assert 0 < metrics[SCORES[host]] < math.inf
