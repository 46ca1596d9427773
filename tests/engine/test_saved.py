"""Files of earlier versions, which every later one must read alike. Never write them again: add new ones.

`expected.pt` holds an image and the logits that mm_ssm 0.1.0 gave for each file's weights.
"""

import shutil
from pathlib import Path

import pytest
import torch

from mm_ssm.cli import main
from mm_ssm.engine import CheckpointError, load_model, publish, read_checkpoint
from mm_ssm.medical.phantoms import write_phantoms

SAVED = Path(__file__).parent / 'saved'
RELEASED, CONFIG = SAVED / '0.1.0-epoch_1.pth', SAVED / 'config.py'


def assert_predicts(loaded, name):
    expected = torch.load(SAVED / 'expected.pt', weights_only=True)
    with torch.no_grad():
        logits = loaded.model(expected['image'].float(), mode='tensor')
    assert (logits - expected[name]).norm() / expected[name].norm() < 1e-4
    assert loaded.dataset_meta['classes'] == ('background', 'lesion')


def test_format_1_with_the_equations_of_base():
    loaded = load_model(next(SAVED.glob('format1-*.pth')))
    assert_predicts(loaded, 'format1')
    assert [
        type(step).__name__ for step in loaded.pipeline(skip=['LoadImageFromFile', 'LoadAnnotations']).transforms
    ] == [
        'Resize',
        'PackSegInputs',
    ]


def test_a_checkpoint_of_0_1_0_gets_its_description_from_the_config(tmp_path):
    with pytest.raises(CheckpointError, match='does not describe its model.*--config'):
        load_model(RELEASED)
    assert_predicts(load_model(publish(RELEASED, tmp_path, CONFIG)), '0.1.0')


def test_a_run_of_0_1_0_resumes(tmp_path):
    write_phantoms(tmp_path / 'data', 20, size=40)
    (run := tmp_path / 'run').mkdir()
    shutil.copy(RELEASED, run / 'epoch_1.pth')
    (run / 'last_checkpoint').write_text('/moved/from/elsewhere/epoch_1.pth')
    flags = ['--work-dir', str(run), '--resume', '--traceback', '--cfg-options', f'data_root={tmp_path / "data"}']
    assert main(['train', str(CONFIG), *flags]) == 0
    before, after = read_checkpoint(RELEASED), read_checkpoint(run / 'epoch_2.pth')
    steps = before['meta']['iter']
    assert after['optimizer']['state'][0]['step'] == after['meta']['iter'] == 2 * steps
    assert not torch.equal(*(saved['state_dict']['decode_head.conv_seg.weight'] for saved in (before, after)))
    assert load_model(run).description['version'] == 1
