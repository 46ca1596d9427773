import numpy as np
import pytest
from PIL import Image, ImageFilter

from mm_ssm.medical import DataError, open_collection

Y, X = np.mgrid[:48, :64]
DISC = ((X - 20) ** 2 + (Y - 24) ** 2 < 12**2).astype(np.uint8)
BOX = ((abs(X - 50) < 7) & (abs(Y - 20) < 9)).astype(np.uint8)
THREE = DISC + 2 * BOX
RED, GREEN = (200, 0, 0), (0, 200, 0)


def painted(labels, values, dtype=np.uint8):
    return Image.fromarray(np.array(values, dtype)[labels])


def paletted(labels, colours):
    picture = Image.fromarray(labels)
    picture.putpalette(np.ravel(colours).tolist())
    return picture


def read_back(root, masks, **options):
    """Save {file name: picture} as masks, each with an image, and return every case's labels."""
    for name, picture in masks.items():
        picture.save(root / name.replace('.', '_mask.') if '_mask' not in name else root / name)
        Image.new('L', picture.size).save(root / f'{name[0]}.png')
    collection = open_collection(root, **options)
    return [collection.read_labels(case) for case in collection.cases]


BINARY = {
    '0/1': painted(DISC, [0, 1]),
    '0/255': painted(DISC, [0, 255]),
    '0/38': painted(DISC, [0, 38]),
    '1-bit': Image.fromarray(DISC > 0),
    '16-bit': painted(DISC, [0, 65535], np.uint16),
    'palette': paletted(DISC, [(0, 0, 0), RED]),
    'palette with white first': paletted(1 - DISC, [(255, 255, 255), (0, 0, 0)]),
    'palette with the colour first': paletted(1 - DISC, [RED, (0, 0, 0)]),
    'RGB': painted(DISC, [(0, 0, 0), (255, 255, 255)]),
    'red': painted(DISC, [(0, 0, 0), RED]),
    'opaque RGBA': painted(DISC, [(0, 0, 0, 255), (255, 255, 255, 255)]),
    'alpha only': painted(DISC, [(0, 0, 0, 0), (0, 0, 0, 255)]),
    'tint on clear white': painted(DISC, [(255, 255, 255, 0), (*RED, 100)]),
}


@pytest.mark.parametrize('kind', BINARY)
def test_binary_encodings_give_the_same_labels(tmp_path, kind):
    labels, empty = read_back(tmp_path, {'a.png': BINARY[kind], 'b.png': painted(0 * DISC, [0])})
    assert labels.dtype == np.uint8 and np.array_equal(labels, DISC) and not empty.any()


@pytest.mark.parametrize('mode', ['L', 'RGB'])
@pytest.mark.parametrize('resaved', [False, True])
def test_jpeg_noise_is_not_a_class(tmp_path, mode, resaved):
    picture = BINARY['0/255'].convert(mode)
    if resaved:
        picture.save(tmp_path / '.noisy.jpg')
        picture = Image.open(tmp_path / '.noisy.jpg')
    masks = {'a.png' if resaved else 'a.jpg': picture, 'b.png': BINARY['0/1']}
    assert all(np.array_equal(labels, DISC) for labels in read_back(tmp_path, masks))


def test_soft_edges_are_cut_in_the_middle(tmp_path):
    (labels,) = read_back(tmp_path, {'a.png': BINARY['0/255'].filter(ImageFilter.GaussianBlur(1))})
    assert (labels != DISC).sum() < 0.03 * DISC.sum()


def test_file_modes_may_mix(tmp_path):
    masks = {'a.png': BINARY['0/1'], 'b.png': BINARY['1-bit'], 'c.png': BINARY['opaque RGBA'], 'd.gif': BINARY['0/255']}
    assert all(np.array_equal(labels, DISC) for labels in read_back(tmp_path, masks))


def test_several_masks_are_united(tmp_path):
    (labels,) = read_back(tmp_path, {'a_mask.png': BINARY['1-bit'], 'a_mask_1.png': painted(BOX, [0, 255])})
    assert np.array_equal(labels, DISC | BOX)


@pytest.mark.parametrize(
    ('draw', 'mask_values'),
    [
        (lambda labels: painted(labels, [0, 1, 2]), None),
        (lambda labels: painted(labels, [0, 1, 4]), None),
        (lambda labels: painted(labels, [0, 128, 255]), None),
        (lambda labels: paletted(labels, [(0, 0, 0), RED, GREEN]), None),
        (lambda labels: painted(labels, [255, 128, 0]), [255, 128, 0]),
        (lambda labels: painted(labels, [(0, 0, 0), RED, GREEN]), [(0, 0, 0), RED, GREEN]),
    ],
)
def test_a_file_that_lacks_a_class_keeps_the_datasets_ids(tmp_path, draw, mask_values):
    masks = {'a.png': draw(THREE), 'b.png': draw(2 * BOX)}
    both, second_only = read_back(tmp_path, masks, num_classes=3, mask_values=mask_values)
    assert np.array_equal(both, THREE) and np.array_equal(second_only, 2 * BOX)


def test_255_beside_class_ids_stays_ignored(tmp_path):
    (labels,) = read_back(tmp_path, {'a.png': painted(THREE, [0, 1, 255])})
    assert np.array_equal(labels, DISC + 255 * BOX)


@pytest.mark.parametrize(
    ('masks', 'options', 'message'),
    [
        ({'a.png': painted(THREE, [0, 1, 2])}, dict(num_classes=2), r'a_mask.png.*\(0, 1, 2\) map to 2 classes'),
        ({'a.png': painted(THREE, [0, 128, 255])}, dict(num_classes=2), 'mask_values'),
        ({'a.png': painted(DISC + np.roll(DISC, 1), [0, 128, 255])}, {}, 'threshold'),
        ({'a.png': painted(DISC * X, range(64), np.uint16), 'b.png': painted(BOX * X, range(64))}, {}, 'nonzero'),
        ({'a.png': painted(THREE, [0, 1, 255])}, dict(num_classes=3), 'mask_values'),
        ({'a.png': painted(DISC, [0, 1]), 'b.png': painted(DISC, [0, 2])}, dict(num_classes=2), 'mask_values'),
        ({'a.png': painted(THREE, [0, 1, 255]), 'b.png': BINARY['0/255']}, {}, 'mask_values'),
        ({'a.png': painted(DISC, [1, 2])}, {}, 'mask_values'),
        ({'a.png': painted(THREE, [(0, 0, 0), RED, GREEN])}, dict(num_classes=3), r'\(200, 0, 0\)'),
        ({'a.jpg': painted(THREE, [0, 128, 255])}, {}, 'must be black and white'),
        ({'a.jpg': painted(DISC, [0, 1])}, {}, 'must be black and white'),
        ({'a.jpg': painted(THREE, [0, 128, 255])}, dict(num_classes=3), 'mixed the 3 classes'),
        ({'a.jpg': painted(THREE, [(0, 0, 0), RED, (0, 0, 200)])}, {}, 'smeared'),
        ({'a.png': BINARY['palette'], 'b.png': paletted(BOX, [(0, 0, 0), GREEN])}, {}, 'b_mask.png: palette index 1'),
        ({'a.jpg': Image.effect_noise((64, 48), 60)}, {}, 'must be black and white'),
        ({'a.png': BINARY['red']}, dict(mask_values=[(0, 0, 0), (999, 0, 0)]), 'red, green, blue'),
        ({'a.tif': painted(DISC, [0, 0.7], np.float32)}, {}, 'whole numbers'),
        ({'a.png': painted(THREE, [0, 1, 2])}, dict(mask_values=[0, 1]), 'holds 2, which is not in mask_values'),
        ({'a.png': BINARY['0/1']}, dict(mask_values=[0, 0]), 'a different value'),
        (
            {'a_mask.png': painted(THREE, [0, 1, 2]), 'a_mask_1.png': painted(DISC, [0, 2])},
            dict(num_classes=3),
            'another class',
        ),
    ],
)
def test_ambiguous_masks_are_refused_with_the_cause(tmp_path, masks, options, message):
    with pytest.raises(DataError, match=message):
        read_back(tmp_path, masks, **options)


def test_kvasir_jpeg_masks(data_root):
    collection = open_collection(data_root / 'originals/Kvasir-SEG')
    for case in collection.cases:
        raw = np.asarray(Image.open(case.masks[0]).convert('L'))
        assert len(np.unique(raw)) > 2
        assert np.array_equal(collection.read_labels(case), raw >= 200)


@pytest.mark.parametrize(
    ('name', 'picture'),
    [
        ('a.jpg', BINARY['red']),
        ('a.png', BINARY['red'].filter(ImageFilter.GaussianBlur(1))),
        ('a.gif', BINARY['red'].filter(ImageFilter.GaussianBlur(1))),
        (
            'a.png',
            painted(np.asarray(BINARY['0/255'].filter(ImageFilter.GaussianBlur(1))), range(0, 65536, 257), np.uint16),
        ),
    ],
)
def test_noise_and_soft_edges_in_colour_or_16_bits(tmp_path, name, picture):
    labels, hard = read_back(tmp_path, {name: picture, 'b.png': BINARY['red']})
    assert (labels != DISC).sum() < 0.03 * DISC.sum() and np.array_equal(hard, DISC)


@pytest.mark.parametrize(
    ('first', 'second', 'written'),
    [
        (painted(THREE, [0, 1, 4]), painted(BOX, [0, 4]), [0, 1, 4]),
        (painted(THREE, [0, 128, 255]), painted(BOX, [0, 255]), [0, 128, 255]),
        (painted(THREE, [0, 300, 900], np.uint16), painted(BOX, [0, 900], np.uint16), [0, 1, 2]),
        (painted(THREE, [(0, 0, 0), GREEN, RED]), painted(BOX, [(0, 0, 0), RED]), [0, 1, 2]),
        (paletted(THREE, [(0, 0, 0), RED, GREEN]), painted(BOX, [(0, 0, 0), GREEN]), [0, 1, 2]),
    ],
)
def test_classes_are_inferred_and_written_back_in_their_own_values(tmp_path, first, second, written):
    both, second_only = read_back(tmp_path, {'a.png': first, 'b.png': second})
    assert np.array_equal(both, THREE) and np.array_equal(second_only, 2 * BOX)
    data = open_collection(tmp_path)
    assert open_collection(tmp_path, classes=data.classes).encoding == data.encoding
    data.read_scan(data.cases[0]).write_labels(tmp_path / '.out.png', both)
    assert np.array_equal(Image.open(tmp_path / '.out.png'), painted(THREE, written))


@pytest.mark.parametrize(('mask_values', 'label'), [([0, 1], 1), ([(0, 0, 0), RED, GREEN], 2)])
def test_stated_values_settle_an_index_of_two_colours(tmp_path, mask_values, label):
    masks = {'a.png': BINARY['palette'], 'b.png': paletted(BOX, [(0, 0, 0), GREEN])}
    assert np.array_equal(read_back(tmp_path, masks, mask_values=mask_values), [DISC, label * BOX])


def test_classes_of_one_palette_stay_apart_though_they_share_a_colour(tmp_path):
    masks = {name: paletted(labels, [(0, 0, 0), RED, RED]) for name, labels in (('a.png', DISC), ('b.png', 2 * BOX))}
    assert np.array_equal(read_back(tmp_path, masks), [DISC, 2 * BOX])


def test_numbered_objects_can_be_merged(tmp_path):
    (labels,) = read_back(tmp_path, {'a.png': painted(DISC * X, range(64))}, mask_values='nonzero')
    assert np.array_equal(labels, DISC)
