"""The shipped weights, against their cards and the metafile."""

import hashlib
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml
from mmengine.registry import MODELS
from PIL import Image

import mm_ssm
from mm_ssm.cli import main
from mm_ssm.engine import find_checkpoint, read_checkpoint
from tests.isolation import isolated_run  # noqa: F401

NAMES = ('geosemba-tiny_busi', 'geosemba-tiny_isic2016', 'geosemba-tiny_dsb2018')
METAFILE = yaml.safe_load(Path(__file__).parents[2].joinpath('configs/geosemba/metafile.yml').read_text())


@pytest.mark.parametrize('name', NAMES)
def test_the_weights_give_the_score_of_their_card(name, data_root, tmp_path):
    card = Path(find_checkpoint(name)).with_name(f'{name}.md').read_text(encoding='utf-8')
    dice, cases = re.search(r'\| Test Dice \| ([\d.]+) .* (\d+) cases', card).groups()
    flags = ['--work-dir', tmp_path, '--out-item', 'metrics', '--out', tmp_path / 'metrics.json', '--cfg-options']
    flags += [f'data_root={data_root / name.partition("_")[2]}', 'test_evaluator.surface=False']
    assert main(['test', mm_ssm.config(f'geosemba/{name}.py'), name, *map(str, flags)]) == 0
    metrics = json.loads((tmp_path / 'metrics.json').read_text())
    prefix = 'lesion_' if 'busi' in name else ''
    assert (metrics[f'{prefix}Dice'], metrics[f'{prefix}cases']) == (pytest.approx(float(dice), abs=0.06), int(cases))
    [entry] = [model for model in METAFILE['Models'] if model['Name'] == name]
    assert entry['Results'][0]['Metrics']['Dice'] == float(dice) and Path(entry['Weights']).name in card


@pytest.mark.parametrize('name', NAMES)
def test_a_file_is_small_published_and_fills_a_tiny_backbone(name):
    path = Path(find_checkpoint(name))
    assert path.stat().st_size < 5e6 and path.stem.endswith(hashlib.sha256(path.read_bytes()).hexdigest()[:8])
    backbone = MODELS.build(dict(type='GeoSemba', arch='tiny', init_cfg=dict(type='Pretrained', checkpoint=name)))
    backbone.init_weights()
    saved = read_checkpoint(path)['state_dict']
    assert all(value.equal(saved[f'backbone.{key}']) for key, value in backbone.state_dict().items())


def test_a_name_segments_a_scan_as_it_was_downloaded(data_root, tmp_path):
    folder = data_root / 'originals/Dataset_BUSI_with_GT/benign'
    scan, mask = shutil.copy(folder / 'benign (433).png', tmp_path / 'scan.png'), folder / 'benign (433)_mask.png'
    assert main(['predict', NAMES[0], str(scan), '--out', str(tmp_path / 'masks')]) == 0
    found, truth = (np.asarray(Image.open(path)) > 0 for path in (tmp_path / 'masks/scan.png', mask))
    assert (found & truth).sum() > 0.25 * (found | truth).sum()
