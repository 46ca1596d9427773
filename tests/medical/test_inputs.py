import numpy as np
import pytest
from PIL import Image

from mm_ssm.medical import DataError, find_cases, is_prediction, list_inputs, read_scan
from tests.medical.scan_files import chest, save_nifti


@pytest.mark.parametrize(
    ('files', 'stems'),
    [
        ('a.png b.v2.JPG c.nii.gz notes.txt .d.png', 'a b.v2 c'),
        ('x/a.png x/a_mask.png x/a_mask_1.png', 'a'),
        ('images/a.png masks/a.png', 'a'),
        ('a_0000.png a_0001.png', 'a_0000 a_0001'),
        ('x/a.png y/A.png y/b.png', 'x/a y/A b'),
        ('a.jpg a.png', 'a.jpg a.png'),
        ('a.jpg a.png a.png.png', 'a.jpg a.png-1 a.png.png-2'),
    ],
)
def test_masks_are_skipped_and_no_two_inputs_share_an_output(tmp_path, files, stems):
    for name in files.split():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [source.stem for source in list_inputs(tmp_path)] == stems.split()


def test_nothing_to_read_is_an_error_but_a_named_file_is_taken_as_it_is(tmp_path):
    (tmp_path / 'a_mask.png').touch()
    assert [source.stem for source in list_inputs(tmp_path / 'a_mask.png')] == ['a_mask']
    for path, cause in (tmp_path, 'holds no images'), (tmp_path / 'absent', 'no such file'):
        with pytest.raises(DataError, match=cause):
            list_inputs(path)


def test_predictions_and_runs_inside_a_dataset_are_not_its_images(tmp_path):
    for name in 'a.png', 'a_mask.png', 'runs/x/curve.png':
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new('L', (4, 4)).save(tmp_path / name)
    for name in 'split.json', 'config.py':
        (tmp_path / 'runs/x' / name).touch()
    volume = save_nifti(tmp_path / '.volume.nii', chest(0)[1])
    for source, name in (tmp_path / 'a.png', 'a.png'), (volume, 'b.nii.gz'):
        scan = read_scan(source)
        scan.write_labels(tmp_path / 'out' / name, np.zeros(scan.shape))
        assert is_prediction(tmp_path / 'out' / name) and not is_prediction(source)
    assert [source.stem for source in list_inputs(tmp_path)] == [case.stem for case in find_cases(tmp_path)] == ['a']
