"""Checkpoints of the tiny and small of 0.1 and 0.2, under configs that name those sizes as theirs did."""

import hashlib
from pathlib import Path

import pytest
import torch
from mmengine.registry import MODELS
from mmseg.apis import init_model

import mm_ssm
from mm_ssm.cli import main
from mm_ssm.engine import CheckpointError, load_model, read_checkpoint
from mm_ssm.engine.migrations import with_saved_archs
from mm_ssm.layers import GeoSembaDecoder
from mm_ssm.medical.phantoms import write_phantoms
from tests.isolation import forget_runs

CONFIG = mm_ssm.config('geosemba/geosemba-tiny_cpu_busi-96x96.py')


def network(arch):
    return torch.nn.Sequential(MODELS.build(dict(type='GeoSemba', arch=arch)), GeoSembaDecoder(arch))


def fingerprint(model):
    """The names and shapes of the weights in their order, and the output once they are filled by a formula."""
    layout = [(name, tuple(value.shape)) for name, value in model.state_dict().items()]
    for number, (name, value) in enumerate(model.state_dict().items()):
        if value.is_floating_point() and 'running_var' not in name:
            wave = (torch.arange(value.numel()).double().square() * 0.37 + number).sin().view_as(value)
            value.copy_(wave / value[0].numel() ** 0.5)
    out = model.eval()(torch.arange(3 * 40 * 36).double().mul(0.11).square().sin().view(1, 3, 40, 36).float())
    return hashlib.sha256(repr(layout).encode()).hexdigest()[:12], out[0, 0, ::13, 7].tolist()


@pytest.mark.parametrize(
    ('arch', 'layout', 'values'),
    [
        ('tiny-0.2', '8ef996b7f51f', [-0.165, -0.1087, -0.0508, 0.0134]),
        ('small-0.2', '86361f3583f2', [-0.1053, -0.0608, -0.1249, -0.0667]),
    ],
)
def test_the_earlier_networks_are_those_that_0_2_0_built(arch, layout, values):
    assert fingerprint(network(arch)) == (layout, pytest.approx(values, abs=1e-3))


def test_every_part_is_renamed_wherever_it_lies_and_the_given_settings_stay(tmp_path):
    def settings(arch):
        head = dict(type='GeoSembaHead', arch=arch)
        return dict(module=dict(backbone=dict(type='mmseg.GeoSemba', arch=arch), auxiliary_head=[head]))

    for saved in 'tiny', 'tiny-0.2':
        torch.save(MODELS.build(dict(type='GeoSemba', arch=saved)).state_dict(), tmp_path / 'weights.pth')
        assert with_saved_archs(given := settings('tiny'), tmp_path / 'weights.pth') == settings(saved)
        assert given == settings('tiny')


def command(verb, *arguments, options=()):
    forget_runs()
    settings = ['data_root=data', 'train_cfg.max_epochs=1', 'default_hooks.checkpoint.interval=1', *options]
    return main([verb, CONFIG, *arguments, '--traceback', '--cfg-options', *settings])


def test_every_way_of_loading_gets_the_earlier_network_or_names_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_phantoms(Path('data'), 6, size=32)
    earlier = [f'model.{part}.arch=tiny-0.2' for part in ('backbone', 'decode_head')]
    assert command('train', '--work-dir', 'old', options=earlier) == 0
    old, names = 'old/epoch_1.pth', read_checkpoint('old/epoch_1.pth')['state_dict'].keys()

    assert command('test', old, '--work-dir', 'test') == 0
    assert command('test', old, '--work-dir', 'test', '--tta') == 0
    assert load_model(old, config=CONFIG).model.state_dict().keys() == names
    pretrained = [f'model.backbone.init_cfg.{setting}' for setting in ('type=Pretrained', f'checkpoint={old}')]
    for saved, flags, options in (
        ('tuned/epoch_1.pth', [], [f'load_from={old}']),
        ('pretrained/epoch_1.pth', [], pretrained),
        ('whole/epoch_1.pth', [], [setting.replace('.backbone', '') for setting in pretrained]),
        ('old/epoch_2.pth', ['--resume'], ['train_cfg.max_epochs=2']),
    ):
        assert command('train', '--work-dir', str(Path(saved).parent), *flags, options=options) == 0
        assert load_model(saved).model.state_dict().keys() == names

    backbone = MODELS.build(dict(type='GeoSemba', arch='tiny', init_cfg=dict(type='Pretrained', checkpoint=old)))
    hosted, images = init_model(CONFIG, old, 'cpu'), torch.randn(1, 3, 40, 36)
    maps = hosted.backbone(images)
    assert torch.equal(hosted.decode_head(maps), load_model(old).model(images, mode='tensor'))
    hosted.train()
    for train in backbone.init_weights, lambda: hosted.backbone(images), lambda: hosted.decode_head.forward(maps):
        with pytest.raises(CheckpointError, match='tiny-0.2'):
            train()
