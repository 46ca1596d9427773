import pytest
import timm
import torch
import torch.nn.functional as F

from mm_ssm.distillation import DistillationPreprocessor, FeatureDistiller
from mm_ssm.distillation.distiller import shared_cells
from mm_ssm.distillation.targets import FRESH

TINY = dict(type='GeoSemba', arch='tiny')
PREPROCESSOR = dict(type='DistillationPreprocessor', mean=[127.5], std=[64.0])


def views(count, height, width):
    pixels = torch.randint(256, (count, height, width, 3), generator=torch.Generator().manual_seed(0))
    return dict(inputs=list(pixels.byte()), views=[FRESH] * count)


@pytest.mark.parametrize(('name', 'size'), [('test_convnext', (67, 45)), ('test_resnet', (33, 70))])
def test_at_odd_sizes_the_loss_starts_at_one_and_reaches_every_parameter_but_the_teachers(name, size, tmp_path):
    torch.manual_seed(5)
    torch.save(timm.create_model(name).state_dict(), tmp_path / 'weights.pth')
    teacher = dict(name=name, weights=str(tmp_path / 'weights.pth'))
    model = FeatureDistiller(TINY, PREPROCESSOR, teacher, stage_weights=(3, 1, 0, 0)).train()
    batch = model.data_preprocessor(views(4, *size), True)
    model.targets.calibrate([batch['images']])
    assert [value.item() for value in model(**batch, mode='loss').values()] == pytest.approx([1] * 5, abs=0.01)

    torch.nn.init.normal_(model.adapters[0].weight)
    losses = model(**batch, mode='loss')
    torch.testing.assert_close(model.parse_losses(losses)[0], 0.75 * losses['stride4'] + 0.25 * losses['stride8'])
    losses['loss'].backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    assert next(model.backbone.stem.parameters()).grad.any()
    net = model.targets.teacher.net
    assert not net.training and net not in model.modules() and all(item.grad is None for item in net.parameters())
    assert {key.partition('.')[0] for key in model.state_dict()} == {'backbone', 'adapters'}


def test_the_shared_cells_show_the_same_pixels():
    image = torch.rand(1, 1, 38, 43)
    student = F.avg_pool2d(image, 4, ceil_mode=True).permute(0, 2, 3, 1)
    for teacher in F.avg_pool2d(image, 4), F.avg_pool2d(image[..., 4:-4, 4:-4], 4):  # rounded down; without padding
        teacher = teacher.permute(0, 2, 3, 1)
        torch.testing.assert_close(shared_cells(student, teacher), (teacher, teacher))


def test_only_the_student_sees_other_colours_and_only_in_training():
    preprocessor, data = DistillationPreprocessor([10, 20, 30], [2, 4, 8], jitter=0.2), views(3, 32, 32)
    clean = torch.stack(data['inputs']).permute(0, 3, 1, 2).float()
    plain, varied = preprocessor(data), preprocessor(data, training=True)
    assert varied['images'].equal(clean)
    torch.testing.assert_close(plain['inputs'][:, 2], (clean[:, 2] - 30) / 8)
    assert 0.9 < torch.corrcoef(torch.stack([plain['inputs'].flatten(), varied['inputs'].flatten()]))[0, 1] < 0.9999


@pytest.mark.parametrize(
    ('settings', 'message'),
    [
        (dict(backbone=dict(TINY, out_indices=-1)), 'all four out_indices'),
        (dict(backbone=dict(TINY, in_channels=1)), 'in_channels=3'),
        (dict(stage_weights=(0, 0, 0, 0)), 'stage_weights'),
        (dict(teacher='resnet18'), 'model.teacher.name=resnet18'),
    ],
)
def test_wrong_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        FeatureDistiller(**{'backbone': TINY, 'data_preprocessor': PREPROCESSOR, **settings})
