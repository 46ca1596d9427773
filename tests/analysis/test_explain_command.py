"""`mm-ssm explain`: its figures, its files and its messages."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest
import torch
from mmengine.config import Config
from PIL import Image

from mm_ssm.analysis import explain
from mm_ssm.cli import main
from mm_ssm.medical import list_inputs
from tests.analysis.explained import PLAIN, RESIZE, classifier, detector, load, picture, save, segmentor

FIRST = 'backbone.stages.0.0'


def rms(values):
    return np.sqrt((abs(values) ** 2).mean(-1))


def relative(values):
    return values / values.max()


def shares(values):
    return values.mean(-1) * values[..., 0].size


DRAWN = {
    'groups': lambda a: [a['groups']],
    'steps': lambda a: [a['steps'].mean(-1), relative(rms(a['scan']))],
    'affinity': lambda a: [a['affinity'].mean(-1), np.where(a['kept'], a['scores'], 0).mean(-1), shares(a['gathered'])],
    'filters': lambda a: [rms(a['taps']), rms(a['response'])],
    'gates': lambda a: [a['pulse_gate'].mean(-1), a['sagu_gate'].mean(-1), rms(a['branch_gate'])],
    'attention': lambda a: [shares(a['attention'])],
    'field': lambda a: [relative(a['field'])],
}


@pytest.mark.parametrize('settings', [segmentor(), classifier([RESIZE])], ids=['geosemba', 'hamsa'])
def test_figures_show_the_arrays_where_they_lie(tmp_path, settings):
    found = explain(load(tmp_path, settings), picture(tmp_path), blocks=FIRST, point=(44, 37))
    assert found.blocks[FIRST].cell == (7, 9)
    for name in found.figures[1:]:
        panels = [axes for axes in found.draw(name).axes[1:] if axes.images]
        for row, (axes, expected) in enumerate(zip(panels, DRAWN[name](found.blocks[FIRST].arrays), strict=False)):
            image = axes.images[-1]
            np.testing.assert_allclose(image.get_array(), expected, rtol=1e-4, atol=1e-12)
            if name == 'filters' or (name == 'gates' and row < 2):
                left, right, bottom, top = image.get_extent()
                assert (-left / (right - left) * 16, -top / (bottom - top) * 12) == pytest.approx((8.5, 6.5))
                continue
            # 16 x 12 tokens of 4 pixels reach beyond the 62 x 45 pixels of the input.
            extent = (0, 70, 53, 0) if name == 'field' else (0, 70 * 64 / 62, 53 * 48 / 45, 0)
            assert image.get_extent() == pytest.approx(extent) and axes.axis() == pytest.approx((0, 70, 53, 0))
        assert len(panels) == len(DRAWN[name](found.blocks[FIRST].arrays)) + (name == 'field')


def test_any_number_of_groups_get_colours_and_numbers_of_their_own(tmp_path):
    found = explain(load(tmp_path, segmentor()), picture(tmp_path), blocks=FIRST)
    for count in 8, 12:
        found.blocks[FIRST].arrays['groups'] = groups = np.arange(12 * 16).reshape(12, 16) % count
        axes = found.draw('groups').axes[1]
        assert len(np.unique(axes.images[-1].to_rgba(groups).reshape(-1, 4), axis=0)) == count
        cells = [np.array(found.frame.index(text.get_position())) // 4 for text in axes.texts]
        assert (
            [int(text.get_text()) for text in axes.texts] == [groups[tuple(cell)] for cell in cells] == [*range(count)]
        )


def test_the_outline_and_the_radii_are_in_the_pictures_pixels(tmp_path):
    found = explain(load(tmp_path, segmentor()), picture(tmp_path, 90, 124), blocks=FIRST, point=(40, 30))
    labels, field = np.zeros((90, 124), np.int16), np.zeros((45, 62))
    labels[10:30, 50:80] = 2
    found = dataclasses.replace(found, prediction=dataclasses.replace(found.prediction, labels=labels))
    (line,) = found.draw('input').axes[0].collections[0].get_segments()
    assert (*line.min(0), *line.max(0)) == pytest.approx((50, 10, 80, 30))
    assert found.draw('steps').axes[1].collections
    labels[:, ::4] = 1  # so dense an outline is drawn on the picture alone
    heading, first, *_ = found.draw('steps').axes
    assert heading.collections and not first.collections
    field[15, 20], field[15, 25], field[35, 20] = 0.4, 0.4, 0.2
    assert found.radii(field) == [11, 41]


@pytest.mark.parametrize(('size', 'settings'), [((1, 1), segmentor([])), ((3, 90), classifier())])
def test_a_blank_sliver_is_drawn(tmp_path, size, settings):
    Image.new('L', size).save(tmp_path / 'blank.png')
    paths = explain(save(tmp_path, settings), tmp_path / 'blank.png', blocks='backbone.stages.3').save(tmp_path)
    assert len(paths) == 5 and all(np.asarray(Image.open(path)).std() > 0 for path in paths.values())


def test_the_command_writes_figures_and_replaces_nothing(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (folder := Path('data')).mkdir()
    name = r'$\x$ 乳 (1)'
    image = picture(folder, name=f'{name}.png')
    model = save(tmp_path, classifier([], PLAIN | dict(attention_layers=(0,), out_indices=0)))
    assert main(['explain', str(model), str(image)]) == 0
    heading, *lines = capsys.readouterr().out.splitlines()[-4:]
    assert heading == 'Drawn for --point 35 26'
    assert lines == [f'explanations/{name}_{figure}.png' for figure in ('input', 'attention', 'field')]

    found = explain(model, image, blocks=FIRST)
    (folder / f'{name}_field.png').write_bytes(b'mine')
    (folder / f'{name}-2_input.png').symlink_to(tmp_path / 'absent')
    assert found.save(folder)['input'] == folder / f'{name}-3_input.png' and not (tmp_path / 'absent').exists()
    assert (folder / f'{name}_field.png').read_bytes() == b'mine'
    assert not any('-3_' in source.stem for source in list_inputs(folder))
    assert found.save(folder, 'pdf')['field'].read_bytes().startswith(b'%PDF')


def test_a_detector_is_drawn_with_its_box(tmp_path):
    found = explain(save(tmp_path, detector('retinanet')), picture(tmp_path), blocks=FIRST)
    (line,) = found.draw('field').axes[0].collections[0].get_segments()
    assert (*line.min(0), *line.max(0)) == pytest.approx(found.prediction.box) and list(found.blocks) == [FIRST]


def refusal(capsys, *arguments):
    assert main(['explain', *map(str, arguments)]) == 2
    (message,) = capsys.readouterr().err.splitlines()
    return message


@pytest.mark.parametrize(
    ('arguments', 'message'),
    [
        (['scan.png', '--point', 10, 20], 'outside what the model sees, which is x from 19 to 50 and y from 10 to 41'),
        (['scan.png', '--point', 30, 42], '--point 30 42 is outside'),
        (['scan.png', '--slice', 3], 'scan.png: is a picture, not a volume'),
        (['scan.png', '--blocks', 'neck'], f'--blocks neck: the model runs no such block. It runs {FIRST}, '),
        (['scan.png', '--device', 'abacus'], '--device abacus: '),
        (['scan.png', '--out', 'model.pth'], 'model.pth: the figures cannot be written there'),
        (['absent.png'], 'absent.png: no such file'),
        (['cut.png'], 'cut.png: '),
        (['.'], '.: holds 2 scans. Name one.'),
    ],
)
def test_a_mistake_gets_one_message_and_no_files(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    model = save(tmp_path, classifier([dict(type='CenterCrop', crop_size=32)], PLAIN))
    Path('cut.png').write_bytes(picture(tmp_path).read_bytes()[:200])
    assert message in refusal(capsys, model, *arguments) and len(list(tmp_path.iterdir())) == 3


def test_models_that_cannot_be_explained_get_one_message(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    resnet = dict(type='ResNet', depth=18, stem_channels=4, base_channels=4)
    settings = classifier([], resnet, 'LinearClsHead', 32, neck=dict(type='GlobalAveragePooling'))
    model, image = save(tmp_path, settings), picture(tmp_path)
    Config(settings).dump('config.py')
    for flags in (), ('--config', 'config.py'):
        message = refusal(capsys, model, image, *flags)
        assert message.endswith('its backbone is ResNet, and explain draws only GeoSemba, HAMSA and PlainHAMSA.')

    headless = classifier([], PLAIN)
    del headless['model']['head']
    assert 'is not a segmentor, classifier or detector' in refusal(capsys, save(tmp_path, headless), image)

    for step in dict(type='RandomFlip', prob=1.0), dict(type='RandomCrop', crop_size=32):
        Config(settings := classifier([step], PLAIN)).dump('config.py')
        assert f'has {step["type"]}, which moves' in refusal(
            capsys, save(tmp_path, settings), image, '--config', 'config.py'
        )

    checkpoint = torch.load(save(tmp_path, classifier([], PLAIN)))
    checkpoint['state_dict']['backbone.stages.1.0.mixer.w_u.bias'][0] = np.nan
    torch.save(checkpoint, model)
    assert 'NaN' in refusal(capsys, model, image)
