import pytest
import torch
import torch.nn.functional as F

from mm_ssm.layers import dice_bce


@pytest.fixture
def batch():
    torch.manual_seed(0)
    return torch.randn(3, 2, 9, 7, dtype=torch.float64), torch.randint(2, (3, 9, 7))


def dice(p, y):
    return 1 - (2 * (p * y).sum() + 1e-5) / (y.square().sum() + p.square().sum() + 1e-5)


@pytest.mark.parametrize('weights', [(1, 1), (1, 0), (0, 1), (1, 2), (2, 1)])
def test_two_classes_follow_eq_30_to_32(batch, weights):
    logits, target = batch
    p = torch.sigmoid(logits[:, 1] - logits[:, 0])
    expected = weights[0] * sum(map(dice, p, target)) / 3 + weights[1] * F.binary_cross_entropy(p, target.double())
    torch.testing.assert_close(dice_bce(logits, target, *weights), expected)


def test_several_classes_leave_the_background_out_of_dice():
    logits, target = torch.randn(1, 4, 9, 7), torch.randint(4, (1, 9, 7))
    expected = sum(dice(logits.softmax(1)[:, k], (target == k).float()) for k in (1, 2, 3)) / 3
    torch.testing.assert_close(dice_bce(logits, target), expected + F.cross_entropy(logits, target))


def test_ignored_pixels_and_images_count_for_nothing(batch):
    logits, target = batch
    target[..., 5:], target[2] = 255, 255
    loss = dice_bce(logits.requires_grad_(), target)
    torch.testing.assert_close(loss, dice_bce(logits[:2, ..., :5], target[:2, :, :5]))
    loss.backward()
    assert not logits.grad[..., 5:].any() and not logits.grad[2].any() and logits.grad[:2, ..., :5].all()


def test_a_fully_ignored_batch_gives_zero(batch):
    loss = dice_bce(batch[0].requires_grad_(), torch.full_like(batch[1], 255))
    loss.backward()
    assert loss == 0 and not batch[0].grad.any()


@pytest.mark.parametrize('fill', [0, 1], ids=['empty', 'full'])
def test_a_right_answer_costs_nothing_and_a_wrong_one_stays_finite(fill):
    target = torch.full((1, 300, 300), fill)
    logits = (F.one_hot(target, 2).permute(0, 3, 1, 2) * 200).half()
    assert dice_bce(logits, target).item() == pytest.approx(0, abs=1e-6)
    assert dice_bce(-logits, target).item() == pytest.approx(201)


def test_bad_arguments_are_refused(batch):
    logits, target = batch
    with pytest.raises(ValueError, match='^logits'):
        dice_bce(logits[:, :1], target)
    with pytest.raises(ValueError, match='^target'):
        dice_bce(logits, target[:, 1:])
    with pytest.raises(RuntimeError, match='out of bounds'):
        dice_bce(logits, target * 2)
