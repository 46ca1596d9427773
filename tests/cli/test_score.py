import base64
import json
import re
import shutil
import subprocess
import sys

import nibabel
import numpy as np
import pydicom
import pytest
from PIL import Image

from benchmarks.scoring import monai_scores
from mm_ssm.cli import main
from mm_ssm.medical import Reading, list_inputs, open_collection, read_scan, save_split
from mm_ssm.medical.phantoms import write_phantoms
from mm_ssm.medical.scoring import score_cases, score_predictions

COLOURS = np.array([[0, 0, 0], [200, 0, 0], [0, 200, 0], [0, 0, 200]], np.uint8)


def palette(labels):
    picture = Image.fromarray(labels)
    picture.putpalette(COLOURS.tobytes())
    return picture


BINARY = {
    'ones.png': Image.fromarray,
    'white.png': lambda mask: Image.fromarray(mask * 255),
    'bit.png': lambda mask: Image.fromarray(mask > 0),
    'deep.png': lambda mask: Image.fromarray(mask * np.uint16(65535)),
    'palette.png': palette,
    'colour.bmp': lambda mask: Image.fromarray(COLOURS[mask]),
    'rgba.png': lambda mask: Image.fromarray(mask * 255).convert('RGBA'),
    'alpha.png': lambda mask: Image.fromarray(np.stack([0 * mask] * 3 + [255 * mask], axis=-1)),
    'noisy.jpg': lambda mask: Image.fromarray(mask * 255).convert('RGB'),
    'soft.png': lambda mask: Image.fromarray(
        (mask * 135 + np.roll(mask, 1, 0) * 70 + np.roll(mask, 1, 1) * 50).astype(np.uint8)
    ),
    'white.gif': lambda mask: Image.fromarray(mask * 255),
    'float.tif': lambda mask: Image.fromarray(mask.astype(np.float32)),
}
SEVERAL = {
    'ids.png': Image.fromarray,
    'gaps.png': lambda labels: Image.fromarray(np.array([0, 1, 2, 4], np.uint8)[labels]),
    'levels.png': lambda labels: Image.fromarray(labels * 85),
    'deep.tif': lambda labels: Image.fromarray(labels * np.uint16(1000)),
    'palette.png': palette,
    'colour.png': lambda labels: Image.fromarray(COLOURS[labels]),
}


@pytest.fixture
def score(capsys):
    def run(*args):
        code = main(['score', *map(str, args), '--json'])
        out, err = capsys.readouterr()
        return json.loads(out) if code == 0 else (code, err)

    return run


@pytest.fixture
def phantoms(tmp_path):
    """Ten cases, and a perfect prediction of each."""
    write_phantoms(tmp_path / 'data', 10, size=48)
    return shutil.copytree(tmp_path / 'data/masks', tmp_path / 'pred'), tmp_path / 'data'


def save_all(root, encodings, masks):
    for name, encode in encodings.items():
        (root / name).mkdir()
        for index, mask in enumerate(masks):
            encode(mask).save(root / name / f'case{index}{name[-4:]}', **({'quality': 95} if 'jpg' in name else {}))


def stripes():
    return [np.kron(np.array([row], np.uint8), np.ones((8, 8), np.uint8)) for row in ([0, 1, 2, 3], [0, 3, 0, 1])]


def assert_perfect(scores, label):
    summary = scores.summary(intervals=False)
    assert [summary[key] for key in scores.measures] == [100, 100, 100, 100, 0, 100], label
    assert summary['lesion']['cases'] == 2, label


def test_a_mask_scores_100_against_itself_in_any_two_encodings(data_root, tmp_path):
    paths = sorted((data_root / 'isic2016/masks').iterdir())[:2]
    masks = [(np.asarray(Image.open(path).convert('L'))[::2, ::2] > 127).astype(np.uint8) for path in paths]
    save_all(tmp_path, BINARY, [*masks, 0 * masks[0]])
    for pred in BINARY:
        for truth in BINARY:
            assert_perfect(score_predictions(tmp_path / pred, tmp_path / truth), (pred, truth))


def test_several_classes_score_100_in_their_own_encoding_and_as_predict_writes_them(tmp_path):
    save_all(tmp_path, SEVERAL, stripes())
    for name in SEVERAL:
        assert_perfect(score_predictions(tmp_path / name, tmp_path / name), name)
    for name in ('levels.png', 'deep.tif', 'palette.png'):
        assert_perfect(score_predictions(tmp_path / 'ids.png', tmp_path / name), name)


def test_a_class_that_is_never_predicted_shifts_no_other(score, tmp_path):
    save_all(tmp_path, {'truth.png': SEVERAL['gaps.png']}, stripes())
    save_all(tmp_path, {'pred.png': SEVERAL['gaps.png']}, [labels * (labels != 2) for labels in stripes()])
    classes = score(tmp_path / 'pred.png', tmp_path / 'truth.png')['classes']
    assert {name: row['dice'] for name, row in classes.items()} == dict(class_1=100, class_2=0, class_4=100)


@pytest.mark.parametrize('name', ['BUSI', 'ISIC', 'Kvasir-SEG', 'CVC-ClinicDB', 'DRIVE', 'stage1_train'])
def test_a_dataset_as_downloaded_is_a_truth(score, data_root, tmp_path, name):
    root = next(path for path in (data_root / 'originals').iterdir() if name.lower() in path.name.lower())
    data = open_collection(root)
    for case in data.cases:
        data.read_scan(case).write_labels(tmp_path / f'{case.stem}.png', data.read_labels(case))
    result = score(tmp_path, root)
    assert (result['cases'], result['dice'], result['hd95']) == (len(data.cases), 100, 0)


def test_files_of_two_observers_score_as_in_monai(score, data_root):
    pair = [data_root / 'drive/test' / folder for folder in ('2nd_manual', '1st_manual')]
    files = [min(folder.iterdir()) for folder in pair]
    masks = [np.asarray(Image.open(path).convert('L')) > 127 for path in files]
    result = score(*files, '--tolerance', 1)
    keys = ('dice', 'iou', 'precision', 'recall', 'hd95', 'surface_dice')
    assert [result[key] for key in keys] == pytest.approx(monai_scores(*masks, 2, None, 1)[0], rel=1e-5)
    whole = score(pair[0], data_root / 'drive', '--split', 'test')
    assert whole['cases'] == 20 and whole['intervals']['dice'][0] < whole['dice'] < whole['intervals']['dice'][1] < 85


def test_a_volume_is_one_case_in_millimetres_in_any_orientation(score, data_root, tmp_path):
    truth = np.asarray(nibabel.load(min((data_root / 'hippocampus/labelsTr').glob('hippo*'))).dataobj).astype(np.uint8)
    prediction, spacing = np.roll(truth, (1, 3, 1), (0, 1, 2)), (0.5, 1.25, 3.0)
    images = [nibabel.Nifti1Image(labels, np.diag([*spacing, 1])) for labels in (prediction, truth)]
    nibabel.save(images[0].as_reoriented([[2, -1], [0, 1], [1, -1]]), tmp_path / 'pred.nii.gz')
    nibabel.save(images[1], tmp_path / 'truth.nii')
    result = score(tmp_path / 'pred.nii.gz', tmp_path / 'truth.nii')
    assert (result['cases'], result['unit']) == (1, 'mm')
    expected = monai_scores(prediction, truth, 3, spacing, 2)[:, 4:]
    assert np.allclose([[row['hd95'], row['surface_dice']] for row in result['classes'].values()], expected)

    nibabel.save(nibabel.Nifti1Image(prediction, np.eye(4)), tmp_path / 'pred.nii.gz')
    code, message = score(tmp_path / 'pred.nii.gz', tmp_path / 'truth.nii')
    assert code == 2 and 'pred.nii.gz: has another geometry' in message


def test_a_run_gives_its_saved_split(score, phantoms, tmp_path):
    pred, root = phantoms
    data, run = open_collection(root), tmp_path / 'run'
    save_split(run / 'split.json', data, ['test'] * 3 + ['val'] + ['train'] * 6)
    for case in data.cases[3:]:
        Image.new('L', (48, 48)).save(pred / case.image.name)
    results = [score(pred, run), score(pred, run, '--split', 'val'), score(pred, root, '--run', run), score(pred, root)]
    assert [(one['cases'], one['dice']) for one in results] == [(3, 100), (1, 0), (3, 100), (10, 30)]
    assert score_cases(data, data.cases[:3], data.read_labels).summary()['classes'] == results[0]['classes']

    moved = root.rename(tmp_path / 'moved')
    assert 'is no longer here' in score(pred, run)[1] and score(pred, moved, '--run', run)['cases'] == 3
    assert "is no run's folder" in score(pred, moved, '--run', pred)[1]


@pytest.mark.parametrize(
    ('spoil', 'cause'),
    [
        (lambda path: path.unlink(), 'no prediction'),
        (lambda path: path.write_text('not a picture'), 'cannot be read'),
        (lambda path: Image.new('L', (9, 48)).save(path), '9 x 48'),
    ],
)
def test_every_bad_prediction_is_named_and_nothing_is_scored(score, phantoms, tmp_path, spoil, cause):
    pred, root = phantoms
    for name in ('phantom_0002.png', 'phantom_0007.png'):
        spoil(pred / name)
    code, message = score(pred, root / 'masks', '--out', tmp_path / 'out')
    assert code == 2 and message.count(cause) == 2 and 'phantom_0002' in message and 'phantom_0007' in message
    assert not (tmp_path / 'out').exists()


def test_mistaken_arguments_get_one_message(score, phantoms, tmp_path):
    pred, root = phantoms
    (tmp_path / 'empty').mkdir()
    for args, cause in [
        ((tmp_path / 'absent', root), 'absent'),
        ((pred, tmp_path / 'absent'), 'absent'),
        ((tmp_path / 'empty', root), 'empty'),
        ((pred, tmp_path / 'empty'), 'empty'),
        ((pred, root, '--tolerance', 'nan'), 'tolerance'),
        ((pred, root / 'masks', '--split', 'test'), 'only masks'),
        ((pred, root, '--out', pred / 'phantom_0000.png'), 'is a file'),
        ((pred, root, '--out', pred / 'phantom_0000.png/below'), 'cannot be written'),
    ]:
        code, message = score(*args)
        assert code == 2 and cause in message and message.count('\n') == 1, args


def test_no_patient_field_reaches_any_output(capsys, tmp_path):
    labels = np.zeros((4, 16, 16), np.uint8)
    labels[1:3, 4:10, 4:12] = 1
    series, folder = pydicom.uid.generate_uid(), tmp_path / 'data/images/case7'
    folder.mkdir(parents=True)
    for index, pixels in enumerate(labels):
        file = pydicom.Dataset()
        file.PatientName, file.PatientID, file.PatientBirthDate = 'SECRET^NAME', 'SECRET-ID', '19610203'
        file.SOPClassUID, file.SeriesInstanceUID, file.Modality = pydicom.uid.MRImageStorage, series, 'MR'
        file.ImageOrientationPatient, file.ImagePositionPatient = [1, 0, 0, 0, 1, 0], [0, 0, 3 * index]
        file.PixelSpacing = [0.5, 0.5]
        file.set_pixel_data(pixels * np.uint16(900), 'MONOCHROME2', 16)
        file.save_as(folder / f'{index}.dcm', enforce_file_format=True)
    scan = read_scan(*list_inputs(folder, Reading(volume=True)))
    scan.write_labels(tmp_path / 'data/masks/case7.nii.gz', labels)
    scan.write_labels(tmp_path / 'pred/case7.nii.gz', np.roll(labels, 2, axis=2))

    assert main(['score', str(tmp_path / 'pred'), str(tmp_path / 'data'), '--out', str(tmp_path / 'out')]) == 0
    page, table = ((tmp_path / 'out' / name).read_text() for name in ('report.html', 'scores.csv'))
    assert 'Dice 75.0, HD95 1.0 mm, slice 2 of 4' in page
    embedded = [base64.b64decode(data).decode('latin-1') for data in re.findall(r'base64,([^"]+)', page)]
    for text in (page, table, capsys.readouterr().out, *embedded):
        assert not re.search('SECRET|19610203', text)


def test_score_and_its_report_load_no_torch(phantoms, tmp_path):
    script = "import sys; from mm_ssm.cli import main; sys.exit(main(sys.argv[1:]) or 'torch' in sys.modules)"
    command = [sys.executable, '-c', script, 'score', *phantoms, '--out', tmp_path / 'out']
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r'All cases +10 +100.00', done.stdout) and (tmp_path / 'out/report.html').exists()
