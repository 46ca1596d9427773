import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from mm_ssm.cli import main
from mm_ssm.medical import fingerprint, open_collection
from mm_ssm.medical.phantoms import write_phantoms
from tests.medical.scan_files import chest, save_nifti, save_series


def check(capsys, *arguments):
    code = main(['check', *map(str, arguments), '--json'])
    out, err = capsys.readouterr()
    return code, json.loads(out), err


@pytest.mark.parametrize(
    ('name', 'cases', 'masks'),
    [
        ('originals/CVC-ClinicDB', 3, 'Ground Truth/*'),
        ('originals/DRIVE', 2, '*/1st_manual/*'),
        ('originals/Dataset_BUSI_with_GT', 8, '*/*_mask*'),
        ('originals/ISIC', 3, '*GroundTruth/*'),
        ('originals/Kvasir-SEG', 3, 'masks/*'),
        ('originals/stage1_train', 3, '*/masks/*'),
        ('drive', 40, '*/1st_manual/*'),
        ('covid_ct', 98, '*/GT/*'),
    ],
)
def test_public_datasets_as_downloaded(capsys, data_root, name, cases, masks):
    united = {}
    for path in (data_root / name).glob(masks):
        case = path.parent if 'stage1' in name else str(path).partition('_mask')[0]
        united[case] = united.get(case, False) | (np.asarray(Image.open(path).convert('L')) > 127)
    code, found, _ = check(capsys, data_root / name)
    assert (code, found['cases'], len(united)) == (0, cases, cases)
    assert found['foreground'] == pytest.approx(100 * np.concatenate([m.ravel() for m in united.values()]).mean())


def test_the_fingerprint_tells_vessels_from_nuclei_and_volumes(data_root):
    drive, nuclei, volumes = (
        fingerprint(open_collection(data_root / name)) for name in ('drive', 'originals/stage1_train', 'hippocampus')
    )
    assert drive.thin and 2 < drive.thickness < 4 and not nuclei.thin and not volumes.thin
    assert (drive.channels, drive.median_size, drive.deep) == (3, (584, 565), False) and drive.mean[0] > drive.mean[2]
    assert (volumes.cases, volumes.volume, len(volumes.class_shares), volumes.spacing) == (68, True, 3, (1, 1, 1))


def test_every_bad_file_is_listed_in_one_go(capsys, tmp_path):
    write_phantoms(tmp_path, 16, size=32)
    images, masks = (sorted(tmp_path.glob(f'{folder}/*')) for folder in ('images', 'masks'))
    masks[0].unlink()
    images[1].unlink()
    Image.new('L', (32, 31)).save(masks[2])
    for path in *images[3:14], masks[3]:
        path.write_bytes(b'')
    code, found, err = check(capsys, tmp_path)
    assert code == 2 and len(found['problems']) == 15 and 'Traceback' not in err
    assert all(str(path) in err for path in (images[0], *masks[1:4], *images[3:14]))


def test_one_case_is_enough_and_torch_stays_unloaded(tmp_path):
    write_phantoms(tmp_path, 1, size=32)
    code = 'import sys; from mm_ssm.cli import main; sys.exit(main(sys.argv[1:]) or "torch" in sys.modules)'
    printed = subprocess.check_output([sys.executable, '-c', code, 'check', tmp_path], text=True)
    assert '1: 1 train, 0 val, 0 test' in printed and '255 -> class 1' in printed


def test_flags_settle_what_is_ambiguous(capsys, tmp_path):
    for folder, values in ('x', [0, 0, 0]), ('y', [(255, 255, 255), (9, 0, 0), (0, 0, 9)]):
        (tmp_path / folder).mkdir()
        Image.fromarray(np.array([values], np.uint8)).save(tmp_path / folder / 'a.png')
    assert '--images and --masks' in check(capsys, tmp_path)[2]
    flags = [tmp_path, '--images', 'x', '--masks', 'y']
    assert '--mask-values' in check(capsys, *flags)[2]
    _, found, _ = check(capsys, *flags, '--mask-values', 255, '9,0,0', '0,0,9', '--classes', 'air', 'vein', 'artery')
    assert [(row['name'], row['cases']) for row in found['classes']] == [('air', 1), ('vein', 1), ('artery', 1)]


def test_no_patient_field_is_printed(capsys, tmp_path):
    voxels, labels = chest(0)
    for name in 'a', 'b':
        save_nifti(tmp_path / f'masks/{name}.nii', labels, save_series(tmp_path / 'images' / name, voxels))
    for code in 0, 2:
        for flags in [], ['--json']:
            assert main(['check', str(tmp_path), *flags]) == code
            printed = ''.join(capsys.readouterr()).lower()
            assert 'secret' not in printed and '1901' not in printed.replace(str(tmp_path).lower(), '')
        (path := tmp_path / 'images/a/IM0.dcm').write_bytes(path.read_bytes()[:-20])
