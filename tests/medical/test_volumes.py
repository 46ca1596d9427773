import gzip
import json
from itertools import permutations, product

import nibabel
import numpy as np
import pydicom
import pytest
from PIL import Image

from mm_ssm.medical import DataError, Reading, fingerprint, list_inputs, open_collection, open_comparison, read_scan
from tests.medical.scan_files import chest, save_nifti, save_series

THICK = np.diag([0.7, 0.8, 5, 1])


def pair(root, name, voxels, labels, affine=THICK):
    save_nifti(root / f'images/{name}.nii.gz', voxels, affine)
    save_nifti(root / f'masks/{name}.nii.gz', labels, affine)


@pytest.mark.parametrize('axis', ['axial', 'coronal', 'sagittal'])
def test_every_storage_order_reads_alike_and_is_written_back_as_stored(tmp_path, axis):
    voxels = np.random.default_rng(0).integers(3, size=(4, 5, 6)).astype(np.int16)
    reading = Reading(volume=True, deep=True, window=[0, 255], slice_axis=axis, class_values=[0, 1, 4])
    upright = read_scan(save_nifti(tmp_path / 'a.nii', voxels, THICK), reading)
    assert upright.spacing == pytest.approx(
        dict(axial=(5, 0.8, 0.7), coronal=(0.8, 5, 0.7), sagittal=(0.7, 5, 0.8))[axis]
    )
    for order, signs in product(permutations(range(3)), product((1, -1), repeat=3)):
        stored = nibabel.Nifti1Image(voxels, THICK).as_reoriented(np.column_stack([order, signs]))
        stored.header['descrip'] = b'secret'
        nibabel.save(stored, tmp_path / 'b.nii')
        scan = read_scan(tmp_path / 'b.nii', reading)
        assert np.array_equal(scan.pixels, upright.pixels) and scan.spacing == upright.spacing
        scan.write_labels(tmp_path / 'out.nii', scan.pixels[..., 0])
        written = nibabel.load(tmp_path / 'out.nii')
        assert np.array_equal(written.dataobj, np.array([0, 1, 4])[np.asarray(stored.dataobj)])
        assert np.allclose(written.affine, stored.affine) and b'secret' not in (tmp_path / 'out.nii').read_bytes()


def test_a_mask_must_lie_on_its_image_but_may_be_stored_in_another_order(tmp_path):
    voxels, labels = chest(0)
    pair(tmp_path, 'a', voxels, labels)
    wanted = open_collection(tmp_path)
    wanted = wanted.read_labels(wanted.cases[0])
    turned = nibabel.Nifti1Image(labels.astype(np.float32), THICK).as_reoriented([[1, -1], [0, 1], [2, -1]])
    nibabel.save(turned, tmp_path / 'masks/a.nii.gz')
    data = open_collection(tmp_path)
    assert np.array_equal(data.read_labels(data.cases[0]), wanted) and wanted.shape == (6, 24, 20)
    for affine in np.eye(4), THICK * [-1, 1, 1, 1], THICK + np.eye(4, k=3):
        save_nifti(tmp_path / 'masks/a.nii.gz', labels, affine)
        with pytest.raises(DataError, match='a.nii.gz: has another geometry than its image'):
            open_collection(tmp_path)


def test_slices_go_across_the_coarsest_spacing(tmp_path):
    pair(tmp_path, 'a', *chest(0), np.diag([4, 1, 1, 1]))
    data = open_collection(tmp_path)
    found = fingerprint(data)
    assert data.reading.slice_axis == 'sagittal' and data.read_scan(data.cases[0]).shape == (20, 6, 24)
    assert (found.slices, found.positive_slices, found.median_size, found.spacing) == (20, 5, (6, 24), (4, 1, 1))


def test_covid_ct_mixes_hounsfield_units_with_windowed_bytes(tmp_path):
    voxels, labels = chest(0)
    windowed = np.clip((voxels + 1250.0) / 1500 * 255, 0, 255).round().astype(np.uint8)
    for name, image in ('coronacases_001', voxels), ('radiopaedia_4_85506_1', windowed):
        save_nifti(tmp_path / f'COVID-19-CT-Seg_20cases/{name}.nii.gz', image)
        for folder, mask in (
            ('Infection_Mask', labels),
            ('Lung_Mask', 1 - labels),
            ('Lung_and_Infection_Mask', labels + 1),
        ):
            save_nifti(tmp_path / f'{folder}/{name}.nii.gz', mask)
    data = open_collection(tmp_path)
    first, second = (data.read_scan(case).pixels for case in data.cases)
    assert data.classes == ('background', 'infection') and second.dtype == np.float32
    assert np.abs(first - second).max() <= 0.51 and data.read_labels(data.cases[1]).sum() == labels.sum()


@pytest.mark.parametrize(('shift', 'window'), [(0, [-1250, 250]), (520, [-200, 300]), (1300, [-500, 1500])])
def test_ct_gets_the_window_that_shows_what_is_marked(tmp_path, shift, window):
    voxels, labels = chest(0)
    pair(tmp_path, 'a', voxels + shift * labels.astype(np.int16), labels)
    assert open_collection(tmp_path).reading.window == window


def test_mri_reads_alike_at_any_scale_and_depth(tmp_path):
    voxels, labels = np.random.default_rng(0).integers(112, size=(20, 24, 6)).astype(np.uint8), chest(0)[1]
    pair(tmp_path, 'a', voxels, labels)
    pair(tmp_path, 'b', voxels * np.float32(15000), labels)
    data = open_collection(tmp_path)
    np.testing.assert_allclose(*(data.read_scan(case).pixels for case in data.cases), atol=1e-3)


@pytest.mark.parametrize(
    ('images', 'mask', 'stem'),
    [
        (['imagesTr/a_0000', 'imagesTr/a_0001'], 'labelsTr/a', 'a'),
        (['a/a_flair', 'a/a_T1ce'], 'a/a_seg', 'a'),
        (['a/t1', 'a/t2'], 'a/seg', 'a'),
        (['a/t1', 'a/t2'], 'a/lesion_mask', 'a'),
        (['imagesTr/a'], 'labelsTr/a', 'a'),
    ],
)
def test_channels_come_from_several_files_or_a_fourth_axis(tmp_path, images, mask, stem):
    labels = chest(0)[1] * 4 + np.roll(chest(0)[1], 8, axis=0)
    channels = np.stack([labels == 1, labels == 4], axis=3) * np.float32([7, 9000])
    for index, name in enumerate(images):
        save_nifti(tmp_path / f'{name}.nii.gz', channels[..., index] if len(images) > 1 else channels)
    save_nifti(tmp_path / f'{mask}.nii.gz', labels)
    data = open_collection(tmp_path)
    reading = Reading(**json.loads(json.dumps(data.reading.to_dict())))
    (source,) = list_inputs(tmp_path, reading)
    scan, ids = read_scan(source, reading), data.read_labels(data.cases[0])
    assert source == data.cases[0].source and source.stem == stem and reading.class_values == [0, 1, 4]
    assert np.array_equal(scan.pixels > 127, np.stack([ids == 1, ids == 2], axis=3)) and scan.slice(0).shape[2] == 2
    assert list_inputs(source.files[-1], reading)[0].files == source.files
    with pytest.raises(DataError, match='has 1 channel.* the model takes 2'):
        read_scan(tmp_path / f'{mask}.nii.gz', reading)


def test_a_missing_channel_is_named(tmp_path):
    for name in 'a_0000', 'a_0001', 'b_0000', 'b_0001', 'c_0001':
        save_nifti(tmp_path / f'imagesTr/{name}.nii', chest(0)[0])
        save_nifti(tmp_path / f'labelsTr/{name[0]}.nii', chest(0)[1])
    with pytest.raises(DataError, match='c_0001.nii: has the channels'):
        open_collection(tmp_path)


@pytest.mark.parametrize(
    'labels', [{'0': 'air', '1': 'mass', '2': 'rare'}, {'air': 0, 'mass': 1, 'rare': 2, 'ignore': 3}]
)
def test_dataset_json_names_the_classes_even_those_that_no_mask_has(tmp_path, labels):
    pair(tmp_path, 'a', *chest(0))
    (tmp_path / 'dataset.json').write_text(json.dumps(dict(labels=labels)), encoding='utf-8-sig')
    assert open_collection(tmp_path).classes == ('air', 'mass', 'rare')
    pair(tmp_path, 'b', chest(1)[0], chest(1)[1] * 7)
    with pytest.raises(DataError, match='b.nii.gz: holds 7, which dataset.json does not list'):
        open_collection(tmp_path)


@pytest.mark.parametrize(
    ('folder', 'mask', 'suffix'),
    [
        ('images/p1', 'masks/p1', '.dcm'),
        ('images/scan', 'masks/scan', ''),
        ('scans/CT_001', 'gt/CT_001', ''),
        ('p1/DICOM', 'p1/mask', ''),
        ('p1', 'p1/liver_seg', '.IMA'),
    ],
)
def test_a_dicom_series_equals_its_nifti_and_gives_away_no_patient(tmp_path, folder, mask, suffix):
    voxels, labels = chest(0)
    affine = save_series(tmp_path / 'data' / folder, voxels, suffix)
    save_nifti(tmp_path / f'data/{mask}.nii.gz', labels, affine)
    data = open_collection(tmp_path / 'data')
    (source,) = list_inputs(tmp_path / 'data', data.reading)
    scan = read_scan(source, data.reading)
    assert scan.spacing == (2.5, 0.5, 0.75) and data.reading.window == [-1250, 250]
    assert np.array_equal(scan.pixels, read_scan(save_nifti(tmp_path / 'a.nii', voxels, affine), data.reading).pixels)
    scan.write_labels(tmp_path / 'out.nii.gz', data.read_labels(data.cases[0]))
    written = nibabel.load(tmp_path / 'out.nii.gz')
    assert np.array_equal(written.dataobj, labels) and np.allclose(written.affine, affine)
    assert 'secret' not in f'{data} {source} {gzip.decompress((tmp_path / "out.nii.gz").read_bytes())}'.lower()


@pytest.mark.parametrize(
    ('folder', 'mask'),
    [
        ('{}/CT', '{}/seg/liver'),
        ('{}/DICOM', '{}/masks/mask'),
        ('{}/images', '{}/labels/{}'),
        ('{}/study/3.0-ABD', '{}/mask'),
        ('images/{}/study/series', 'masks/{}'),
        ('data/images/scan{}', 'data/masks/scan{}'),
    ],
)
def test_each_series_is_a_case_of_its_own_from_the_split_to_the_score(tmp_path, folder, mask):
    for size, name in enumerate('xyz'):
        voxels, labels = chest(size)
        labels[10 : 10 + size] = 1
        affine = save_series(tmp_path / 'all' / folder.replace('{}', name), voxels)
        save_nifti(tmp_path / f'all/{mask}.nii.gz'.replace('{}', name), labels, affine)
    data = open_collection(tmp_path / 'all')
    cases = {case.source.files: case for case in data.cases}
    assert len({case.name for case in data.cases}) == 3
    for source in list_inputs(tmp_path / 'all', data.reading):
        labels = data.read_labels(cases[source.files])
        read_scan(source, data.reading).write_labels(tmp_path / f'out/{source.stem}.nii.gz', labels)
    found = open_comparison(tmp_path / 'out', tmp_path / 'all')
    assert len(found.pairs) == 3 and all(np.array_equal(*found.read(pair)[:2]) for pair in found.pairs)


def test_an_oblique_series_has_the_geometry_that_itk_finds(tmp_path):
    sitk = pytest.importorskip('SimpleITK')
    save_series(tmp_path / 'a', chest(0)[0], ImageOrientationPatient=[0.8, 0.6, 0, -0.6, 0.8, 0])
    scan = read_scan(list_inputs(tmp_path / 'a')[0], Reading(window=[-500, -499]))
    scan.write_labels(tmp_path / 'out.nii', scan.pixels > 0)
    theirs = sitk.ReadImage(sitk.ImageSeriesReader.GetGDCMSeriesFileNames(str(tmp_path / 'a')))
    ours = sitk.ReadImage(str(tmp_path / 'out.nii'))
    for name in 'GetOrigin', 'GetSpacing', 'GetDirection':
        assert getattr(ours, name)() == pytest.approx(getattr(theirs, name)(), abs=1e-5)
    assert np.array_equal(sitk.GetArrayFromImage(ours), sitk.GetArrayFromImage(theirs) > -500)


def test_a_missing_or_cut_dicom_slice_is_an_error(tmp_path):
    save_series(tmp_path, chest(0)[0])
    middle = next(path for path in tmp_path.iterdir() if pydicom.dcmread(path).ImagePositionPatient[2] == 35)
    middle.write_bytes(middle.read_bytes()[:-50])
    with pytest.raises(DataError, match=f'{middle.name}: cannot be read as DICOM'):
        read_scan(list_inputs(tmp_path)[0])
    middle.unlink()
    with pytest.raises(DataError, match='not parallel and evenly spaced'):
        read_scan(list_inputs(tmp_path)[0])


def test_dicom_slices_with_png_masks_are_pictures_split_by_patient(tmp_path):
    (tmp_path / 'masks').mkdir()
    for patient in range(4):
        voxels, labels = chest(patient, (20, 24, 3))
        save_series(tmp_path / 'images', voxels, f'{"abcd"[patient]}.dcm', PatientID=str(patient))
    for path in tmp_path.glob('images/*'):
        Image.fromarray(labels[..., 1].T).save(tmp_path / f'masks/{path.stem}.png')
    data = open_collection(tmp_path)
    assert len(list_inputs(tmp_path, data.reading)) == 12 and data.read_scan(data.cases[0]).spacing == (0.5, 0.75)
    assert len({(case.name[-1], side) for case, side in zip(data.cases, data.sides(), strict=True)}) == 4


def test_volumes_past_the_limit_or_damaged_are_refused(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((1024, 1024, 1024))
    header['vox_offset'] = 352
    (tmp_path / 'huge.nii').write_bytes(header.binaryblock + bytes(4))
    save_series(tmp_path / 'wide', chest(0)[0], Rows=20000, Columns=20000)
    whole = save_nifti(tmp_path / 'cut.nii.gz', chest(0)[0]).read_bytes()
    (tmp_path / 'cut.nii.gz').write_bytes(whole[:-500])
    for name, cause in (
        ('huge.nii', '1000 M voxels'),
        ('wide', '160 M pixels'),
        ('cut.nii.gz', 'cannot be read as NIfTI'),
    ):
        with pytest.raises(DataError, match=cause):
            read_scan(list_inputs(tmp_path / name)[0])


@pytest.mark.parametrize('syntax', [pydicom.uid.RLELossless, pydicom.uid.ExplicitVRLittleEndian])
def test_an_enhanced_multi_frame_file_equals_its_series(tmp_path, syntax):
    save_series(tmp_path / 'a', chest(0)[0])
    slices = [pydicom.dcmread(path) for path in sorted(tmp_path.glob('a/*'))]
    file = pydicom.dcmread(tmp_path / 'a/IM0.dcm')
    file.set_pixel_data(np.stack([part.pixel_array for part in slices]), 'MONOCHROME2', 16)

    def group(source, **sequences):
        item = pydicom.Dataset()
        for sequence, names in sequences.items():
            setattr(item, sequence, [pydicom.Dataset({source[name].tag: source.pop(name) for name in names.split()})])
        return item

    file.PerFrameFunctionalGroupsSequence = [group(s, PlanePositionSequence='ImagePositionPatient') for s in slices]
    shared = dict(PlaneOrientationSequence='ImageOrientationPatient', PixelMeasuresSequence='PixelSpacing')
    shared['PixelValueTransformationSequence'] = 'RescaleSlope RescaleIntercept'
    file.SharedFunctionalGroupsSequence = [group(file, **shared)]
    del file.ImagePositionPatient
    if syntax.is_compressed:
        file.compress(syntax)
    file.save_as(tmp_path / 'b.dcm')
    series, single = (read_scan(source, Reading(window=[-1000, 200])) for source in list_inputs(tmp_path)[::-1])
    assert np.array_equal(series.pixels, single.pixels) and np.allclose(series.grid.affine, single.grid.affine)


def test_an_x_ray_whose_white_is_0_is_inverted(tmp_path):
    for name in 'MONOCHROME1', 'MONOCHROME2':
        save_series(tmp_path / name, chest(0, (20, 24, 1))[0], PhotometricInterpretation=name, Modality='CR')
    first, second = (read_scan(source).pixels for source in list_inputs(tmp_path))
    np.testing.assert_allclose(first, 255 - second, atol=1e-3)
