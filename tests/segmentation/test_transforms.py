import numpy as np
import pytest

from mm_ssm.segmentation import RandomIntensity, RandomPatch, RandomWarp


def centroid(weights):
    return np.array([np.average(axis, weights=weights) for axis in np.indices(weights.shape)])


@pytest.mark.parametrize('shape', [(300, 500), (40, 30)])
def test_warp_moves_image_and_mask_together(shape):
    y, x = np.indices(shape)
    mask = (np.hypot(y / shape[0] - 0.45, x / shape[1] - 0.55) < 0.2).astype(np.uint8)
    warp = RandomWarp((96, 64), degrees=30, zoom=(0.7, 1.2), stretch=1.2, shift=0.1)
    np.random.seed(0)
    results = [warp(dict(img=mask * np.float32(255), gt_seg_map=mask, seg_fields=['gt_seg_map'])) for _ in range(20)]
    images, masks = (np.stack([result[key] for result in results]) for key in ('img', 'gt_seg_map'))
    assert images.shape == masks.shape == (20, 64, 96) and set(np.unique(masks)) == {0, 1, 255}
    centres = np.array([[centroid(image), centroid(labels == 1)] for image, labels in zip(images, masks, strict=True)])
    assert np.abs(centres[:, 0] - centres[:, 1]).max() < 0.2
    assert centres[:, 0].std(axis=0).min() > 2


def test_intensity_varies_and_is_the_identity_by_default():
    image = np.arange(256, dtype=np.uint8).reshape(16, 16)
    np.testing.assert_allclose(RandomIntensity()(dict(img=image))['img'], image, atol=1e-3)
    np.random.seed(0)
    for option in (dict(gamma=1.5), dict(contrast=1.5), dict(brightness=0.1), dict(colour=1.2)):
        assert np.std([RandomIntensity(**option)(dict(img=image))['img'][4, 0] for _ in range(10)]) > 3


def test_intensity_treats_bytes_as_floats_and_colour_scales_each_channel():
    image, results = np.random.default_rng(0).integers(1, 256, (5, 7, 3), np.uint8), []
    for pixels in image, image.astype(np.float32):
        np.random.seed(0)
        results.append(RandomIntensity(1.5, 1.5, 0.1, 1.2)(dict(img=pixels))['img'])
    np.testing.assert_allclose(*results, atol=1e-3)
    gains = RandomIntensity(colour=1.2)(dict(img=image))['img'] / image
    assert gains.std((0, 1)).max() < 1e-4 < gains[0, 0].std() and results[0].dtype == np.float32


@pytest.mark.parametrize('channels', [1, 6])
@pytest.mark.parametrize('size', [(32, 16), (131, 16)])
def test_a_patch_is_an_exact_crop_and_finds_a_single_pixel(channels, size):
    image = np.dstack([np.arange(1, 12001, dtype=np.float32).reshape(100, 120)] * channels)
    mask = (image[..., 0] == 11000).astype(np.uint8)
    np.random.seed(0)
    for foreground, least, most in (1.0, 30, 30), (0.0, 0, 12):
        crop = RandomPatch(size, foreground)
        results = [crop(dict(img=image, gt_seg_map=mask, seg_fields=['gt_seg_map'])) for _ in range(30)]
        images, masks = (
            np.stack([np.atleast_3d(r['img']) for r in results]),
            np.stack([r['gt_seg_map'] for r in results]),
        )
        assert images.shape == (30, 16, size[0], channels) and least <= (masks == 1).sum() <= most
        assert np.array_equal(masks == 1, images[..., -1] == 11000) and np.array_equal(
            masks == 255, images[..., 0] == 0
        )
        assert ((masks != 255).sum(axis=(1, 2)) == 16 * min(size[0], 120)).all()


def test_a_scaled_and_turned_patch_stays_aligned():
    mask = (np.hypot(*(np.indices((200, 300)) - 100)) < 12).astype(np.uint8)
    np.random.seed(0)
    for _ in range(10):
        crop = RandomPatch((48, 48), 1.0, scale=0.5, degrees=30, zoom=(0.9, 1.1))
        result = crop(dict(img=np.dstack([mask * np.float32(255)] * 5), gt_seg_map=mask, seg_fields=['gt_seg_map']))
        assert np.abs(centroid(result['img'][..., 4]) - centroid(result['gt_seg_map'] == 1)).max() < 0.3
