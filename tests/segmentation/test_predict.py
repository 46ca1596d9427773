import gc
import shutil
import tracemalloc

import nibabel
import numpy as np
import pytest
import torch
from mmengine.config import Config
from mmseg.apis import MMSegInferencer, inference_model, init_model
from mmseg.models import EncoderDecoder
from PIL import Image

from mm_ssm.cli import main
from mm_ssm.engine import find_checkpoint, folders, read_checkpoint
from mm_ssm.medical import DataError
from mm_ssm.medical.phantoms import write_phantoms
from mm_ssm.segmentation import Predictor, fit, predict
from tests.isolation import forget_runs
from tests.medical.test_volumes import chest, save_series

AFFINE = np.array([[0, -0.5, 0, 9], [0.7, 0, 0, -4], [0, 0, 3, 2], [0, 0, 0, 1]])


def command(*arguments):
    forget_runs()
    return main(list(map(str, arguments)))


def pixels(path):
    return np.asarray(Image.open(path))


def fitted(root, edits=(), steps=16):
    """A run that has learnt enough for its masks to hold both classes."""
    forget_runs()
    config = fit(root / 'data', 60, root / 'run', size=32, steps=steps, plan_only=True)[0].run / 'config.py'
    quicker = [('max_epochs=20', 'max_epochs=1'), ('batch_size=16', 'batch_size=4')]
    for old, new in [*quicker, *edits]:
        assert old in config.read_text()
        config.write_text(config.read_text().replace(old, new))
    return fit(root / 'data', out=root / 'run', resume=True)[0].run


def write_pictures(root, colour):
    write_phantoms(root, 10, 64)
    for index, path in enumerate(sorted((root / 'images').iterdir())):
        mask = root / 'masks' / path.name
        box = (0, 0, 64 - index, 53)
        grey = np.asarray(Image.open(path).crop(box)) // 2 + np.asarray(Image.open(mask).crop(box)) // 2
        Image.open(mask).crop(box).save(mask)
        path.unlink()
        image = np.dstack([grey, grey // 2, 255 - grey]) if colour else grey
        Image.fromarray(image).save(path.with_suffix('.jpg' if index % 2 else '.png'))


@pytest.fixture(scope='module')
def runs(tmp_path_factory):
    one_channel = [
        ("'LoadImageFromFile'", "'LoadImageFromFile', color_type='grayscale'"),
        ('in_channels=3', 'in_channels=1'),
    ]
    sliding = [
        ("dict(mode='whole')", "dict(mode='slide', crop_size=(32, 40), stride=(24, 20))"),
        ("dict(type='Resize', scale=size", "dict(type='Resize', scale_factor=0.9"),
    ]
    made = {}
    for name, edits in dict(colour=(), grey=one_channel, sliding=sliding).items():
        root = tmp_path_factory.mktemp(name)
        write_pictures(root / 'data', colour=name == 'colour')
        made[name] = fitted(root, edits)
    return made


@pytest.fixture
def run(runs):
    return runs['colour']


@pytest.fixture
def images(run, tmp_path):
    return shutil.copytree(run.parent / 'data/images', tmp_path / 'images')


@pytest.mark.parametrize('name', ['colour', 'grey', 'sliding'])
def test_mmsegs_own_functions_give_the_same_masks(runs, name, tmp_path):
    run, images = runs[name], runs[name].parent / 'data/images'
    config, checkpoint, paths = str(run / 'config.py'), find_checkpoint(run), sorted(images.iterdir())[:2]
    assert {path.suffix for path in paths} == {'.png', '.jpg'}
    predictor, model = Predictor(run), init_model(config, checkpoint, 'cpu')
    inferencer = MMSegInferencer(config, checkpoint, device='cpu')
    for path in paths:
        ours = predictor(path)
        assert 0 < ours.mean() < 1 and ours.shape == pixels(path).shape[:2]
        assert np.array_equal(ours, inference_model(model, str(path)).pred_sem_seg.data[0])
        assert np.array_equal(ours, inferencer(str(path))['predictions'])

    assert command('test', config, run, '--tta', '--out', tmp_path / 'host', '--work-dir', tmp_path / 'log') == 0
    assert command('predict', run, images, '--tta', '--out', tmp_path / 'ours') == 0
    hosts = {path.name: pixels(path) > 0 for path in (tmp_path / 'host').glob('*.png')}
    assert hosts and all(np.array_equal(mask, pixels(tmp_path / 'ours' / name) > 0) for name, mask in hosts.items())
    assert any((mask != predictor(next(images.glob(f'{name[:-4]}.*')))).any() for name, mask in hosts.items())


@pytest.mark.parametrize('shape', [(2, 3, 70, 45), (1, 3, 32, 40), (1, 3, 9, 61)])
def test_the_batched_window_equals_the_stock_one(runs, shape):
    model, inputs = Predictor(runs['sliding']).model, torch.randn(shape, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        stock = EncoderDecoder.slide_inference(model, inputs, [{}])
        torch.testing.assert_close(model.slide_inference(inputs, [{}]), stock, atol=1e-4, rtol=1e-4)


def test_masks_are_grey_pngs_of_the_inputs_size_and_a_bad_file_stops_no_other(run, images, tmp_path, capsys):
    (images / 'broken.png').write_bytes((images / 'phantom_0000.png').read_bytes()[:200])
    Image.new('RGBA', (1, 3)).save(images / 'dot.v2.png')
    assert command('predict', run, images, '--out', tmp_path / 'out', '--overlay') == 2
    printed = capsys.readouterr()
    assert 'broken.png' in printed.err and '11 of 12' in printed.out
    for path in set(images.iterdir()) - {images / 'broken.png'}:
        mask, overlay = (Image.open(tmp_path / folder / f'{path.stem}.png') for folder in ('out', 'out/overlays'))
        assert mask.mode == 'L' and mask.size == overlay.size == Image.open(path).size
        assert set(np.unique(mask)) <= {0, 255}
        painted = (np.asarray(overlay) != np.asarray(Image.open(path).convert('RGB'))).any(axis=2)
        assert np.array_equal(painted, np.asarray(mask) > 0)


def test_a_file_that_the_model_cannot_run_on_stops_no_other(runs, images, tmp_path):
    config = tmp_path / 'config.py'
    config.write_text((runs['sliding'] / 'config.py').read_text().replace('scale_factor=0.9', 'scale_factor=0.4'))
    Image.new('L', (1, 1)).save(images / 'dot.png')
    result = predict(runs['sliding'], images, tmp_path / 'out', config=config)
    assert len(result.masks) == 10 and 'cannot be run at its size, 1 x 1' in result.failed[images / 'dot.png']


def test_a_predictor_takes_whatever_predict_takes_for_one_scan(run, images, tmp_path):
    predictor, voxels = Predictor(run), chest(0, (20, 24, 3))[0]
    save_series(tmp_path / 'series', voxels)
    for scan in tmp_path / 'series', next(images.iterdir()):
        (mask,) = predict(run, scan, tmp_path / 'out').masks.values()
        saved = pixels(mask) if mask.suffix == '.png' else np.asarray(nibabel.load(mask).dataobj)
        labels = predictor(scan)
        assert sorted(labels.shape) == sorted(saved.shape) and np.count_nonzero(labels) == np.count_nonzero(saved)
    with pytest.raises(DataError, match='Name one'):
        predictor(images)


def test_inputs_of_one_stem_get_masks_of_their_own(run, images, tmp_path):
    folder = tmp_path / 'mixed'
    names = ['a/x.png', 'b/x.png', 'b/x.bmp', 'y.png', 'y.jpg', 'Y.png']
    for width, name in enumerate(names, 40):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new('L', (width, 40)).save(folder / name)
    masks = predict(run, folder, tmp_path / 'out').masks
    assert [Image.open(masks[folder / name]).width for name in names] == list(range(40, 46))


def test_no_file_but_an_earlier_prediction_is_ever_replaced(run, images, tmp_path):
    truth = shutil.copytree(run.parent / 'data/masks', tmp_path / 'truth')
    (tmp_path / 'link').symlink_to(images)
    (tmp_path / 'linked').mkdir()
    (tmp_path / 'linked/phantom_0000.png').hardlink_to(images / 'phantom_0000.png')
    before = {path: path.read_bytes() for path in tmp_path.rglob('*.*')}
    for out in (images, tmp_path / 'link', tmp_path / 'linked', truth, images / 'phantom_0000.png'):
        with pytest.raises(DataError, match='Choose another --out|cannot be made a folder'):
            predict(run, images, out)
    assert {path: path.read_bytes() for path in tmp_path.rglob('*.*')} == before

    first = predict(run, images, images / 'out', overlay=True)
    assert predict(run, images, images / 'out', overlay=True) == first and len(first.masks) == 10
    with pytest.raises(DataError, match='is an input'):
        predict(run, images / 'out/phantom_0000.png', images / 'out')


def test_memory_does_not_grow_with_the_folder(run, tmp_path):
    for index in range(12):
        Image.new('L', (500, 500), index).save(tmp_path / f'{index}.jpg')
    held = []

    def track(sources):
        tracemalloc.start()
        for number, source in enumerate(sources):
            yield source
            if number in (1, 11):
                gc.collect()
                held.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()

    predict(run, tmp_path, tmp_path / 'out', track=track)
    assert held[1] - held[0] < 500 * 500


def test_a_model_is_a_checkpoint_alone_a_zoo_name_or_an_old_one_with_its_config(run, tmp_path, monkeypatch, capsys):
    image = next((run.parent / 'data/images').iterdir())
    expected = Predictor(run)(image)
    monkeypatch.setattr(folders, 'ZOO', tmp_path)
    assert np.array_equal(Predictor(shutil.copy(find_checkpoint(run), tmp_path / 'lesions.pth'))(image), expected)
    assert np.array_equal(Predictor('lesions')(image), expected)

    old = dict(state_dict=read_checkpoint(find_checkpoint(run))['state_dict'], meta=dict(dataset_meta={}))
    torch.save(old, tmp_path / 'old.pth')
    flags = ['predict', tmp_path / 'old.pth', image, '--out', tmp_path / 'out']
    assert command(*flags) == 2 and '--config' in capsys.readouterr().err
    assert command(*flags, '--config', run / 'config.py') == 0
    assert np.array_equal(pixels(tmp_path / 'out' / f'{image.stem}.png'), expected)
    assert command(*flags, '--device', 'abacus') == 2 and '--device abacus' in capsys.readouterr().err


@pytest.mark.parametrize('kind', ['16-bit', 'volumes'])
def test_deep_models_refuse_the_hosts_loader_and_predict_reads_as_the_training_did(kind, tmp_path):
    write_phantoms(tmp_path / 'flat', 6, 40)
    for path in (tmp_path / 'flat/masks').iterdir():
        marked = pixels(path)[:, :36].astype(np.uint16) // 255
        labels = marked if kind == '16-bit' else np.dstack([marked * 4, np.roll(marked, 9, 0) * 4, marked])
        noise = np.random.default_rng(0).integers(200, size=labels.shape, dtype=np.uint16)
        for folder, values in (('images', labels * 1000 + noise), ('masks', labels)):
            (target := tmp_path / 'data' / folder / path.name).parent.mkdir(parents=True, exist_ok=True)
            if kind == '16-bit':
                Image.fromarray(values).save(target)
            else:
                nibabel.save(nibabel.Nifti1Image(values, AFFINE), target.with_suffix('.nii.gz'))
    run, picture = fitted(tmp_path, steps=25), str(tmp_path / 'flat/images/phantom_0000.png')
    config, checkpoint = Config.fromfile(run / 'config.py'), find_checkpoint(run)
    with pytest.raises(DataError, match='mm_ssm.segmentation.predict'):
        MMSegInferencer(config, checkpoint, device='cpu')(picture)
    with pytest.raises(DataError, match='mm_ssm.segmentation.predict'):
        inference_model(init_model(config, checkpoint, 'cpu'), picture)

    assert command('test', run / 'config.py', run, '--out', tmp_path / 'host', '--work-dir', tmp_path / 'log') == 0
    assert command('predict', run, tmp_path / 'data', '--out', tmp_path / 'ours', '--overlay') == 0
    host = next((tmp_path / 'host').glob('phantom*'))
    read = pixels if kind == '16-bit' else lambda path: np.asarray(nibabel.load(path).dataobj)
    ours = read(tmp_path / 'ours' / host.name)
    assert len(np.unique(ours)) > 1 and (ours != read(host)).mean() < 1e-3
    if kind == 'volumes':
        assert ours.shape == (40, 36, 3) and set(np.unique(ours)) <= {0, 1, 4} and ours.max() == 4
        np.testing.assert_allclose(nibabel.load(tmp_path / 'ours' / host.name).affine, AFFINE, atol=1e-5)
