"""The shipped CPU config, from training to scoring, on small phantoms."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import mmseg
import numpy as np
import pytest
import torch
from mmseg.apis import MMSegInferencer, inference_model, init_model
from PIL import Image

import mm_ssm
from mm_ssm.cli import main
from mm_ssm.engine import TestOptions, load_config
from mm_ssm.engine.hosts import choose_host
from mm_ssm.medical import open_collection, overlap_counts, summarise
from mm_ssm.medical.phantoms import write_phantoms
from tests.isolation import forget_runs

TOOLS = Path(__file__).parents[2] / 'tools'
CONFIG = """
_base_ = [__import__('mm_ssm').config('geosemba/geosemba-tiny_cpu_busi-96x96.py')]
train_pipeline = _base_.train_pipeline
train_pipeline[2].update(size=(48, 48))
test_pipeline = _base_.test_pipeline
test_pipeline[1].update(scale=(48, 48))
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))
train_cfg = dict(max_epochs=12)
"""


@pytest.fixture(scope='module')
def run(tmp_path_factory):
    """A folder with config.py, data/ and the finished run in work/."""
    root = tmp_path_factory.mktemp('run')
    write_phantoms(root / 'data', 80, size=60)
    (root / 'config.py').write_text(CONFIG)
    forget_runs()
    assert command('train', root, '--work-dir', root / 'work') == 0
    return root


def command(verb, run, *arguments, options=()):
    forget_runs()
    words = [verb, run / 'config.py', *arguments, '--cfg-options', f'data_root={run / "data"}', *options]
    return main(list(map(str, words)))


def scores(run, tmp_path, *flags):
    out = tmp_path / 'scores.json'
    assert (
        command('test', run, run / 'work', '--work-dir', tmp_path, '--out', out, '--out-item', 'metrics', *flags) == 0
    )
    return json.loads(out.read_text())


def test_the_tool_prints_the_dice_of_the_masks_that_it_saves(run, tmp_path):
    arguments = [run / 'config.py', run / 'work', '--out', 'masks', '--show-dir', 'pictures']
    script = [sys.executable, TOOLS / 'test.py', *arguments, '--cfg-options', f'data_root={run / "data"}']
    printed = subprocess.run(script, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    data = open_collection(run / 'data')
    saved = {case: np.asarray(Image.open(tmp_path / 'masks' / case.image.name)) for case in data.split('test')}
    expected = summarise([overlap_counts(mask, data.read_labels(case), 2) for case, mask in saved.items()])
    assert 'Dice {lesion_Dice:.2f}, IoU {lesion_IoU:.2f} on the 16 cases with a lesion'.format(**expected) in printed
    assert expected['lesion_Dice'] > 60
    assert len(list((tmp_path / 'pictures').rglob('*.png'))) == 16


def test_tta_averages_with_the_flip_turned_back(run, tmp_path):
    plain, flipped = scores(run, tmp_path)['lesion_Dice'], scores(run, tmp_path, '--tta')['lesion_Dice']
    assert flipped != plain and flipped > plain - 5


def test_tta_follows_a_child_configs_test_size(run):
    cfg = load_config(run / 'config.py')
    TestOptions(str(run / 'work'), tta=True).apply(cfg, choose_host(cfg))
    assert cfg.test_dataloader.dataset.pipeline[1]['scale'] == (48, 48)


def test_resume_goes_on_from_the_last_epoch(run, tmp_path):
    shutil.copytree(run / 'work', tmp_path, dirs_exist_ok=True)
    assert command('train', run, '--work-dir', tmp_path, '--resume', tmp_path / 'epoch_8.pth') == 0
    resumed, unbroken = (torch.load(work / 'epoch_12.pth', weights_only=True) for work in (tmp_path, run / 'work'))
    assert resumed['optimizer']['param_groups'] == unbroken['optimizer']['param_groups']
    assert resumed['meta']['iter'] == unbroken['meta']['iter']
    assert resumed['meta']['time'] > unbroken['meta']['time']


def test_resuming_with_another_length_says_that_the_schedule_stays(run, tmp_path, capsys):
    arguments = '--work-dir', tmp_path, '--resume', run / 'work/epoch_12.pth'
    assert command('train', run, *arguments, options=['train_cfg.max_epochs=13']) == 0
    assert 'keeps its own learning-rate schedule' in capsys.readouterr().out


def test_weights_of_another_size_are_no_start_for_fine_tuning(run, tmp_path, capsys):
    options = [f'load_from={run / "work/epoch_12.pth"}', 'model.backbone.arch=small', 'model.decode_head.arch=small']
    assert command('train', run, '--work-dir', tmp_path, options=options) == 2
    assert 'of its numbers would load' in capsys.readouterr().err


def test_training_cases_are_known_through_wrappers_and_under_new_names(run, tmp_path, capsys):
    wrap = """
dataset = dict(type='MedicalSegDataset', data_root='data/busi', split='train', pipeline=train_pipeline)
repeated = dict(_delete_=True, type='RepeatDataset', times=1, dataset=dict(type='ConcatDataset', datasets=[dataset]))
train_dataloader = dict(dataset=repeated)
train_cfg = dict(max_epochs=1, val_interval=1)
"""
    (tmp_path / 'config.py').write_text(CONFIG + wrap)
    shutil.copytree(run / 'data', tmp_path / 'data')
    assert command('train', tmp_path, '--work-dir', tmp_path / 'work') == 0
    for path in list(tmp_path.glob('data/*/*.png')):
        path.rename(path.with_name(f'renamed_{path.name}'))
    assert command('test', tmp_path, tmp_path / 'work', '--work-dir', tmp_path) == 2
    assert 'the model was trained on' in capsys.readouterr().err


def test_the_papers_recipe_runs_with_loader_workers(run, tmp_path):
    options = [f'data_root={run / "data"}', 'train_cfg.max_epochs=2', 'train_dataloader.num_workers=1']
    options += [f'model.{part}.arch=tiny' for part in ('backbone', 'decode_head')]
    options += [f'{stage}_dataloader.dataset.indices=2' for stage in ('train', 'val')]
    config = mm_ssm.config('geosemba/geosemba-base_1xb8-120e_busi-512x512.py')
    assert main(['train', config, '--work-dir', str(tmp_path), '--traceback', '--cfg-options', *options]) == 0
    groups = torch.load(tmp_path / 'epoch_2.pth', weights_only=True)['optimizer']['param_groups']
    # The second of two epochs is halfway down the cosine, and there is one group with weight decay and one without.
    assert [group['lr'] for group in groups] == pytest.approx([(1e-4 + 1e-6) / 2] * 2)


def test_mmsegs_own_inference_gives_the_same_masks(run, tmp_path):
    assert command('test', run, run / 'work', '--work-dir', tmp_path, '--out', tmp_path / 'masks') == 0
    mask = next((tmp_path / 'masks').iterdir())
    config, checkpoint = str(run / 'config.py'), str(next((run / 'work').glob('best_*.pth')))
    image = str(run / 'data/images' / mask.name)
    predicted = inference_model(init_model(config, checkpoint, device='cpu'), image).pred_sem_seg.data[0]
    assert np.array_equal(predicted, Image.open(mask))
    assert np.array_equal(MMSegInferencer(config, checkpoint, device='cpu')(image)['predictions'], predicted)


def test_mmsegs_own_test_script_takes_our_config_and_checkpoint(run, tmp_path):
    script = [sys.executable, Path(mmseg.__file__).parent / '.mim/tools/test.py', run / 'config.py']
    arguments = [run / 'work/epoch_12.pth', '--cfg-options', f'test_dataloader.dataset.data_root={run / "data"}']
    done = subprocess.run([*script, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert 'on the 16 cases with a lesion' in done.stdout, done.stderr


@pytest.mark.parametrize(
    ('verb', 'arguments', 'options', 'message'),
    [
        ('train', [], ['data_root=absent'], 'absent: no such folder'),
        ('train', [], ['model.backbone.type=GeoSamba'], 'config.py: KeyError: GeoSamba is not in'),
        ('train', [], ['model.decode_head.arc=tiny'], "unexpected keyword argument 'arc'"),
        ('train', [], ['model.decode_head.arch=small'], 'same arch'),
        ('train', [], ['runner_type=FlexibleRunner'], 'would bypass safe checkpoint loading'),
        ('train', ['--auto-scale-lr'], [], 'needs auto_scale_lr'),
        ('train', ['--resume', 'absent.pth'], [], 'absent.pth: no such checkpoint'),
        ('train', [], ['model.decode_head.num_classes=3'], 'the head has num_classes=3, but the dataset'),
        ('test', ['{run}/work'], ['test_dataloader.dataset.split_seed=1'], 'the model was trained on'),
        ('train', ['--work-dir', '{run}/work'], [], 'of an earlier run'),
        ('test', ['.'], [], 'holds no checkpoint'),
        ('test', ['{run}/config.py'], [], 'is not a PyTorch checkpoint'),
        ('test', ['{run}/work'], ['model.decode_head.num_classes=3'], "does not fit the config's model"),
        ('test', ['{run}/work', '--out', '{run}/data/masks'], [], 'holds the data'),
    ],
)
def test_a_mistake_ends_in_one_message(run, tmp_path, monkeypatch, capsys, verb, arguments, options, message):
    monkeypatch.chdir(tmp_path)
    assert command(verb, run, *(word.format(run=run) for word in arguments), options=options) == 2
    error = capsys.readouterr().err
    assert error.startswith('error: ') and error.count('\n') == 1 and message in error


def test_the_tool_exits_with_2_and_no_traceback(tmp_path):
    config = mm_ssm.config('geosemba/geosemba-tiny_cpu_busi-96x96.py')
    done = subprocess.run(
        [sys.executable, TOOLS / 'train.py', config, '--launcher', 'slurm'],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and 'Traceback' not in done.stderr
    assert 'error: --launcher slurm needs SLURM_PROCID' in done.stderr
