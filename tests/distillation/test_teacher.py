import sys
from pathlib import Path

import huggingface_hub.constants
import pytest
import safetensors.torch
import timm
import torch

from mm_ssm.distillation.targets import FRESH, Targets
from mm_ssm.distillation.teacher import Teacher
from mm_ssm.engine import RunError


def images(count, side=64, seed=0):
    return 255 * torch.rand(count, 3, side, side, generator=torch.Generator().manual_seed(seed))


def saved(name, path, **options):
    torch.manual_seed(7)
    model = timm.create_model(name, **options).eval()
    safetensors.torch.save_file(model.state_dict(), path)
    return model


@pytest.mark.parametrize('name', ['test_resnet', 'test_convnext', 'test_efficientnet'])
def test_the_maps_are_those_of_the_files_model_under_its_own_normalisation(name, tmp_path):
    model, batch = saved(name, tmp_path / 'model.safetensors'), images(2)
    mean, std = (torch.tensor(model.pretrained_cfg[key]).view(3, 1, 1) for key in ('mean', 'std'))
    expected = model.forward_intermediates((batch / 255 - mean) / std, indices=4, intermediates_only=True)
    maps = Teacher(name, str(tmp_path / 'model.safetensors'))(batch)
    assert [item.shape[1] for item in maps] == [16, 8, 4, 2]
    for found, wanted in zip(maps, expected, strict=True):
        assert (found.permute(0, 3, 1, 2) - wanted).norm() < 1e-4 * wanted.norm()


def test_a_channels_last_teacher_of_a_fixed_size(tmp_path):
    name, options = 'swin_tiny_patch4_window7_224', dict(img_size=64, embed_dim=24, depths=(1, 1, 1, 1))
    saved(name, tmp_path / 'swin.safetensors', **options)
    swin = Teacher(name, str(tmp_path / 'swin.safetensors'), options)
    assert [item.shape[1:] for item in swin(images(1))] == [(16, 16, 24), (8, 8, 48), (4, 4, 96), (2, 2, 192)]
    with pytest.raises(RunError, match='fails on views of 96 x 96.*img_size'):
        Targets(swin, 1).calibrate([images(2, 96)])


@pytest.mark.parametrize(
    ('name', 'message'),
    [
        ('resnet18.a1_in1', 'cannot build.*Did you mean resnet18.a1_in1k'),
        ('no_such_model', 'cannot build the teacher no_such_model'),
        ('test_vit', r'has maps at the strides \[16\]'),
    ],
)
def test_an_unfit_name_is_explained(name, message):
    with pytest.raises(RunError, match=message):
        Teacher(name)


def test_a_missing_timm_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, 'timm', None)
    with pytest.raises(RunError, match='needs timm.*pip install'):
        Teacher('resnet18.a1_in1k')


def test_without_a_network_it_asks_for_a_file(monkeypatch, tmp_path):
    monkeypatch.setattr(huggingface_hub.constants, 'HF_HUB_OFFLINE', True)
    with pytest.raises(RunError, match='cannot be fetched.*model.teacher.weights=FILE'):
        Teacher('test_resnet.r160_in1k', options=dict(cache_dir=tmp_path))


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_no_wrong_file_becomes_a_teacher(teacher, tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD', '1')
    weights = torch.load(teacher['weights'], weights_only=True)
    files = {
        'refused, because loading it would run': {**weights, 'extra': Touch(tmp_path / 'ran')},
        'holds no weights': {},
        'does not fit.*would stay random': {name: value for name, value in weights.items() if 'layer3' not in name},
        'does not fit the teacher': timm.create_model('test_convnext').state_dict(),
        'does not fit.*size mismatch': {**weights, 'bn1.weight': torch.ones(1000)},
    }
    for message, content in files.items():
        torch.save(content, tmp_path / 'wrong.pth')
        with pytest.raises(RunError, match=f'wrong.pth: {message}'):
            Teacher(teacher['name'], str(tmp_path / 'wrong.pth'))
    assert not (tmp_path / 'ran').exists()
    for name, message in ('cut.pth', 'is truncated'), ('cut.safetensors', 'unreadable'):
        (tmp_path / name).write_bytes(Path(teacher['weights']).read_bytes()[:500])
        with pytest.raises(RunError, match=f'{name}: {message}'):
            Teacher(teacher['name'], str(tmp_path / name))
    with pytest.raises(RunError, match='absent.pth: no such file'):
        Teacher(teacher['name'], str(tmp_path / 'absent.pth'))


def test_targets_are_standardised_and_no_channel_dominates(teacher):
    targets, batch = Targets(Teacher(**teacher), 1), images(12)
    targets.calibrate(batch.split(5))
    for maps in targets(batch, [FRESH] * 12):
        variance, mean = torch.var_mean(maps.float(), dim=(0, 1, 2), correction=0)
        assert mean.abs().max() < 1e-2 and variance.mean() == pytest.approx(1, abs=1e-2) and variance.max() < 3


@pytest.mark.parametrize(('room', 'again'), [(0, 6), (2.5, 4), (100, 0)])
def test_kept_maps_stay_within_the_limit_and_change_no_target(teacher, room, again):
    model, batch, seen = Teacher(**teacher), images(6), []
    one_view = sum(2 * item.numel() for item in model(batch[:1]))
    targets = Targets(model, room * one_view / 1e9)
    targets.calibrate([batch])
    expected, order = targets(batch, [FRESH] * 6), [5, 0, 3, 1, 4, 2]
    targets(batch[[0, 0, 1]], [0, 0, 1])
    targets(batch, range(6))
    model.net.register_forward_pre_hook(lambda module, inputs: seen.append(len(inputs[0])))
    torch.testing.assert_close(targets(batch[order], order), [item[order] for item in expected], atol=2e-3, rtol=2e-3)
    assert sum(seen) == again
