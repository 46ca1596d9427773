import pytest
import torch
from mmengine.config import ConfigDict
from mmengine.structures import PixelData
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample

from mm_ssm.layers import dice_bce
from mm_ssm.segmentation import DiceBCELoss, GeoSembaHead


def segmentor(test_cfg=None, backbone='tiny', **head):
    torch.manual_seed(0)
    model = MODELS.build(
        ConfigDict(
            type='EncoderDecoder',
            backbone=dict(type='GeoSemba', arch=backbone),
            decode_head=dict(type='GeoSembaHead', arch='tiny', **head),
            test_cfg=test_cfg or dict(mode='whole'),
        )
    )
    model.init_weights()
    return model


def samples(labels):
    return [SegDataSample(gt_sem_seg=PixelData(data=label[None])) for label in labels]


@pytest.mark.parametrize('num_classes', [2, 4])
def test_padding_is_cropped_and_never_stretched(num_classes):
    model = segmentor(num_classes=num_classes).eval()
    images, labels = torch.randn(2, 3, 37, 50), torch.randint(num_classes, (2, 37, 50))
    with torch.no_grad():
        padded = model(images, mode='tensor')
        assert padded.shape == (2, num_classes, 40, 52)
        cropped = padded[..., :37, :50]
        torch.testing.assert_close(model(images, mode='predict')[1].seg_logits.data, cropped[1])
        losses = model(images, samples(labels), mode='loss')
    torch.testing.assert_close(losses['decode.loss_dice_bce'], dice_bce(cropped, labels))


@torch.no_grad()
def test_sliding_windows_are_cropped_too():
    model = segmentor(dict(mode='slide', crop_size=(33, 35), stride=(33, 35))).eval()
    image = torch.randn(1, 3, 33, 70)
    window = model(image[..., 35:], mode='tensor')[0, :, :33, :35]
    torch.testing.assert_close(model(image, mode='predict')[0].seg_logits.data[..., 35:], window)


def test_every_parameter_gets_a_gradient():
    model = segmentor()
    losses = model(torch.randn(2, 3, 64, 64), samples(torch.randint(2, (2, 64, 64))), mode='loss')
    losses['decode.loss_dice_bce'].backward()
    assert [name for name, parameter in model.named_parameters() if parameter.grad is None] == []


def test_wrong_settings_are_explained():
    with pytest.raises(ValueError, match='count the background'):
        GeoSembaHead('tiny', num_classes=1)
    with pytest.raises(ValueError, match='same arch'):
        segmentor(backbone='small')(torch.randn(2, 3, 32, 32))
    with pytest.raises(ValueError, match='out_channels=2'):
        DiceBCELoss()(torch.zeros(1, 1, 4, 4), torch.zeros(1, 4, 4, dtype=torch.long))


def test_loss_trains_the_lesion_and_not_its_inverse():
    target = torch.zeros(1, 8, 8, dtype=torch.long)
    target[0, 2:4, 2:5] = 1
    logits = torch.zeros(1, 2, 8, 8, requires_grad=True)
    DiceBCELoss(bce_weight=0)(logits, target).backward()
    assert torch.equal((-logits.grad).argmax(1), target)


def test_loss_passes_on_its_weights_and_the_samplers_choice():
    logits, target = torch.randn(2, 2, 8, 8), torch.randint(2, (2, 8, 8))
    chosen = torch.ones(2, 8, 8)
    chosen[:, 4:] = 0
    loss = DiceBCELoss(dice_weight=2, bce_weight=0.5, loss_weight=0.4)(logits, target, weight=chosen)
    torch.testing.assert_close(loss, 0.4 * dice_bce(logits[:, :, :4], target[:, :4], 2, 0.5))


def test_a_fully_ignored_batch_has_no_loss():
    losses = segmentor()(torch.randn(2, 3, 32, 32), samples(torch.full((2, 32, 32), 255)), mode='loss')
    assert losses['decode.loss_dice_bce'].item() == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize('size', [(32, 32), (33, 38), (35, 41)])
def test_the_detail_path_gives_each_pixel_its_own_logits(size):
    torch.manual_seed(0)
    backbone, head = MODELS.build(dict(type='GeoSemba', arch='tiny', out_stem=True)), GeoSembaHead('tiny', detail=True)
    maps = backbone(images := torch.randn(2, 3, *size))
    assert [map_.shape[1] for map_ in maps] == backbone.out_channels == [24, 48, 96, 192, 16]
    assert (logits := head(maps)).shape == (2, 2, *(side + side % 2 for side in size))
    assert torch.equal(head.predict_by_feat(logits, [dict(img_shape=size)]), logits[..., : size[0], : size[1]])
    logits.square().sum().backward()
    assert all(parameter.grad is not None for parameter in (*backbone.parameters(), *head.parameters()))
    backbone.out_stem = False
    with pytest.raises(ValueError, match='out_stem=True'):
        head(backbone(images))
