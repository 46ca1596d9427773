import cv2
import numpy as np
import pytest
from PIL import Image

from mm_ssm.medical import DataError, open_collection, read_image, to_byte_range

TWELVE_BIT = np.arange(4096, dtype=np.uint16).reshape(64, 64)


@pytest.mark.parametrize('name', ['a.png', 'a.tif'])
def test_deep_images_keep_every_level(tmp_path, name):
    Image.fromarray(TWELVE_BIT).save(tmp_path / name)
    image = read_image(tmp_path / name)
    assert np.array_equal(image, TWELVE_BIT)
    np.testing.assert_allclose(to_byte_range(image), TWELVE_BIT / 4095 * 255, rtol=1e-5)


def test_only_a_window_clips():
    scaled = to_byte_range(np.array([[-2000, -1250, -500, 250, 900]], np.int16), (-1250, 250))
    np.testing.assert_allclose(scaled, [[0, 0, 127.5, 255, 255]], rtol=1e-6)


@pytest.mark.parametrize('name', ['a.png', 'a.tif'])
def test_16_bit_colour_is_refused_rather_than_cut(tmp_path, name):
    cv2.imwrite(str(tmp_path / name), np.dstack([TWELVE_BIT] * 3))
    with pytest.raises(DataError, match='16-bit colour'):
        read_image(tmp_path / name)


def test_exif_rotation_is_applied_as_opencv_does(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray((TWELVE_BIT[:32] // 16).astype(np.uint8)).save(tmp_path / 'a.jpg', exif=exif)
    image = read_image(tmp_path / 'a.jpg')
    assert image.shape == (64, 32)
    np.testing.assert_allclose(image, cv2.imread(str(tmp_path / 'a.jpg'))[..., 0], atol=2)


def test_all_bad_files_are_listed_in_one_go(tmp_path):
    good = Image.fromarray((TWELVE_BIT % 251).astype(np.uint8))
    for name in ('cut', 'small', 'nan', 'stack'):
        Image.new('L', (64, 32 if name == 'small' else 64)).save(tmp_path / f'{name}_mask.png')
    good.save(tmp_path / 'small.png')
    (tmp_path / 'cut.png').write_bytes((tmp_path / 'small.png').read_bytes()[:100])
    Image.fromarray(np.full((64, 64), np.nan, np.float32)).save(tmp_path / 'nan.tif')
    good.save(tmp_path / 'stack.tif', save_all=True, append_images=[good])
    with pytest.raises(DataError) as error:
        open_collection(tmp_path)
    for problem in ('cut.png: cannot be read', 'nan.tif: holds NaN', 'small_mask.png: is 64 x 32', '2 frames'):
        assert problem in str(error.value)


def test_a_changed_file_is_checked_again(tmp_path):
    for name in ('a.png', 'a_mask.png'):
        Image.new('L', (8, 8)).save(tmp_path / name)
    assert open_collection(tmp_path).positive == [False]
    Image.fromarray(np.eye(8, dtype=bool)).save(tmp_path / 'a_mask.png')
    assert open_collection(tmp_path).positive == [True]
