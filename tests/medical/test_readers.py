import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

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
def test_16_bit_colour_keeps_every_level(tmp_path, name):
    rgb = np.dstack([TWELVE_BIT, TWELVE_BIT.T, TWELVE_BIT // 2])
    cv2.imwrite(str(tmp_path / name), rgb[..., ::-1])
    assert np.array_equal(read_image(tmp_path / name), rgb)


@pytest.mark.parametrize('dtype', ['uint8', 'int16', 'uint16', 'float32', 'float64'])
@pytest.mark.parametrize('planes', [None, 'contig', 'separate'])
def test_tiffs_of_any_type(tmp_path, dtype, planes):
    pixels = (
        np.random.default_rng(0).uniform(0, 120, (9, 7, 3) if planes else (9, 7)) - 50 * ('u' not in dtype)
    ).astype(dtype)
    stored = np.moveaxis(pixels, 2, 0) if planes == 'separate' else pixels
    tifffile.imwrite(tmp_path / 'a.tif', stored, planarconfig=planes, photometric='rgb' if planes else 'minisblack')
    np.testing.assert_allclose(read_image(tmp_path / 'a.tif'), pixels, rtol=1e-6)


@pytest.mark.parametrize('dtype', ['int8', 'int16', 'uint16', 'int32', 'uint32', 'float32'])
@pytest.mark.parametrize('byteorder', '<>')
@pytest.mark.parametrize('compression', [None, 'lzw'])
def test_tiffs_over_their_whole_range_in_either_byte_order(tmp_path, dtype, byteorder, compression):
    limits = np.iinfo('int16' if 'float' in dtype else dtype)
    pixels = np.linspace(limits.min, limits.max, 63).reshape(9, 7).astype(dtype)
    tifffile.imwrite(tmp_path / 'a.tif', pixels, byteorder=byteorder, compression=compression)
    assert np.array_equal(read_image(tmp_path / 'a.tif'), pixels)


@pytest.mark.parametrize('dtype', ['bool', 'uint8', 'uint16'])
def test_a_tiff_whose_white_is_0(tmp_path, dtype):
    bright = TWELVE_BIT > 1000
    tifffile.imwrite(tmp_path / 'a.tif', (~bright).astype(dtype), photometric='miniswhite', software='a scanner')
    pixels = read_image(tmp_path / 'a.tif')
    assert np.array_equal(pixels == pixels.max(), bright)


def test_a_boolean_array_saved_by_tifffile_keeps_its_true_pixels(tmp_path):
    tifffile.imwrite(tmp_path / 'a.tif', TWELVE_BIT > 1000)
    assert np.array_equal(read_image(tmp_path / 'a.tif') > 0, TWELVE_BIT > 1000)


@pytest.mark.parametrize('dtype', ['uint8', 'uint16'])
def test_a_tiffs_preview_is_no_frame_and_its_channels_are_no_alpha(tmp_path, dtype):
    pixels, path = TWELVE_BIT.astype(dtype), tmp_path / 'a.tif'
    with tifffile.TiffWriter(path) as file:
        file.write(pixels)
        file.write(pixels[::4, ::4], subfiletype=1)
    assert np.array_equal(read_image(path), pixels)
    for count in 2, 4:
        tifffile.imwrite(path, np.dstack([pixels] * count), photometric='minisblack', planarconfig='contig')
        with pytest.raises(DataError, match=f'has {count} channels'):
            read_image(path)


def test_cvc_clinicdb_is_in_colour(data_root):
    path = data_root / 'originals/CVC-ClinicDB/Original/1.tif'
    assert read_image(path).shape == (288, 384, 3) and np.array_equal(read_image(path), tifffile.imread(path))


@pytest.mark.filterwarnings('ignore::PIL.Image.DecompressionBombWarning')
@pytest.mark.parametrize('side', [12700, 60000])
def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path, side):
    Image.new('L', (1, 1)).save(tmp_path / 'a.bmp')
    header = (tmp_path / 'a.bmp').read_bytes()
    (tmp_path / 'a.bmp').write_bytes(header[:18] + 2 * side.to_bytes(4, 'little') + header[26:])
    with pytest.raises(DataError, match='a.bmp: .*over the limit of 160 M pixels'):
        read_image(tmp_path / 'a.bmp')


def tagged_pair(root, name, orientation, frame, shape=(32, 48)):
    """An image with an EXIF tag, and its mask without one."""
    stored, exif = np.random.default_rng(orientation).integers(2, size=shape, dtype=np.uint8) * 255, Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(stored).save(root / name, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(root / name)))
    Image.fromarray(upright if frame == 'upright' else stored).save(root / f'{name[0]}_mask.png')


@pytest.mark.parametrize('extension', ['png', 'tif'])
@pytest.mark.parametrize('frame', ['upright', 'stored'])
def test_a_tag_on_the_image_alone_is_settled_by_the_sizes_or_asked_about(tmp_path, frame, extension):
    def fits(**options):
        data = open_collection(tmp_path, **options)
        return all(np.array_equal(data.read_labels(case), read_image(case.image) > 0) for case in data.cases)

    for orientation in range(2, 9):
        tagged_pair(tmp_path, f'{orientation}.{extension}', orientation, frame, (32, 32))
    with pytest.raises(DataError, match='has an EXIF orientation and its mask has none.*--mask-frame'):
        open_collection(tmp_path)
    assert fits(mask_frame=frame) and not fits(mask_frame='stored' if frame == 'upright' else 'upright')
    tagged_pair(tmp_path, 'a.png', 6, frame)
    assert fits()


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
