import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mm_ssm.engine import find_checkpoint, read_checkpoint
from mm_ssm.medical.phantoms import write_phantoms
from tests.engine.test_saved import SAVED
from tests.segmentation.test_fit import QUICK, command, data  # noqa: F401

ZOO = 'geosemba-tiny_busi'


def likeness(run, source, name):
    first, second = (read_checkpoint(find_checkpoint(path))['state_dict'][name].flatten() for path in (run, source))
    return float(first @ second / first.norm() / second.norm())


def sides(run):
    return json.loads(Path(run, 'split.json').read_text())


@pytest.mark.parametrize('source', [ZOO, 'geosemba-tiny_dsb2018'])
def test_a_fit_starts_from_the_backbone_and_the_decoder(data, source):  # noqa: F811
    assert command('fit', data, '--out', 'run', '--from', source, *QUICK) == 0
    for name in 'backbone.stages.2.1.mlp.1.weight', 'decode_head.decoder.stages.1.0.conv.weight':
        assert likeness('run', source, name) > 0.99


@pytest.mark.parametrize('detail', [False, True])
def test_a_model_of_other_classes_or_another_detail_path_gives_all_that_fits(data, detail):  # noqa: F811
    assert command('fit', data, '--out', 'first', '--plan-only', *QUICK) == 0
    config = Path('first/config.py')
    config.write_text(re.sub(r'(?m)^detail = \w+', f'detail = {detail}', config.read_text()))
    assert command('fit', data, '--out', 'first', '--resume') == 0
    for path in (data / 'masks').iterdir():
        mask = (np.asarray(Image.open(path)) > 0).astype(np.uint8)
        mask[:6] = 2
        Image.fromarray(mask).save(path)
    assert command('fit', data, '--out', 'run', '--from', 'first', '--seed', 1, *QUICK) == 0
    assert len(read_checkpoint(find_checkpoint('run'))['state_dict']['decode_head.conv_seg.bias']) == 3
    for name in 'backbone.stages.2.1.mlp.1.weight', 'decode_head.decoder.stages.1.0.conv.weight':
        assert likeness('run', 'first', name) > 0.99


def test_other_channels_take_the_backbone_alone(data):  # noqa: F811
    for path in (data / 'images').iterdir():
        Image.fromarray(np.asarray(Image.open(path)).astype(np.uint16) * 200).save(path)
    assert command('fit', data, '--out', 'run', '--from', ZOO, *QUICK) == 0
    assert likeness('run', ZOO, 'backbone.stem.1.conv.weight') > 0.99


def test_what_the_first_model_trained_on_is_never_scored(data, capsys):  # noqa: F811
    assert command('fit', data, '--out', 'first', *QUICK) == 0
    write_phantoms(Path('more'), 4, 48, seed=1)
    for path in Path('more').glob('*/*'):
        shutil.move(path, data / path.parent.name / f'new_{path.name}')
    for seed in range(1, 4):
        assert command('fit', data, '--out', f'run{seed}', '--from', 'first', '--seed', seed, '--plan-only') == 0
        split = sides(f'run{seed}')
        assert split['val'] and split['test'] and set(sides('first')['train']) <= set(split['train'])

    for path in [path for path in data.glob('*/*') if path.stem not in sides('first')['train']]:
        path.unlink()
    assert command('fit', data, '--out', 'seen', '--from', 'first') == 2
    assert 'no others can take their place' in capsys.readouterr().err and not Path('seen').exists()


@pytest.mark.parametrize(
    ('flags', 'message'),
    [
        (['--from', 'nothing'], f'The zoo has: {ZOO}'),
        (['--from', ZOO, '--arch', 'base'], 'is tiny'),
        (['--from', SAVED / '0.1.0-epoch_1.pth'], 'Give --from the copy'),
        (['--from', *SAVED.glob('format1-*')], 'needs a whole GeoSemba'),
    ],
)
def test_a_wrong_start_is_refused(data, flags, message, capsys):  # noqa: F811
    assert command('fit', data, *flags) == 2 and message in capsys.readouterr().err
