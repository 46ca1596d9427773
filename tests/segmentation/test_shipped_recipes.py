"""The medical configs, run small: on volumes and 16-bit files, and under mmseg's own functions."""

import json
import shutil

import numpy as np
import pytest
from mmengine.config import Config
from mmengine.registry import DATASETS
from mmengine.runner import Runner
from mmseg.apis import MMSegInferencer, inference_model, init_model
from PIL import Image

import mm_ssm
from mm_ssm.cli import main
from mm_ssm.engine import load_config
from mm_ssm.medical import DataError, open_collection
from mm_ssm.medical.phantoms import write_phantoms
from tests.medical.scan_files import chest, save_nifti

TINY = mm_ssm.config('geosemba/geosemba-tiny_cpu_busi-96x96.py')


def run(verb, root, *arguments, options=()):
    flags = ['--work-dir', root / 'run', '--cfg-options', f'data_root={root}/data', 'train_cfg.max_epochs=1', *options]
    return main(list(map(str, [verb, TINY, *arguments, *flags])))


@pytest.mark.parametrize(
    ('name', 'folder'),
    [
        ('busi', 'Dataset_BUSI_with_GT'),
        ('isic2018', 'ISIC'),
        ('dsb2018', 'stage1_train'),
        ('cvc-clinicdb', 'CVC-ClinicDB'),
        ('drive', 'DRIVE'),
    ],
)
def test_the_papers_recipe_trains_on_its_dataset_as_downloaded(data_root, name, folder):
    path = mm_ssm.config(f'geosemba/geosemba-base_1xb8-120e_{name}-512x512.py')
    cfg = load_config(path, dict(data_root=data_root / 'originals' / folder))
    item = DATASETS.build(cfg.train_dataloader.dataset)[0]
    assert (
        item['inputs'].shape == (3, 512, 512) and 0 < (item['data_samples'].gt_sem_seg.data == 1).float().mean() < 0.7
    )


def test_each_loss_ratio_changes_nothing_else():
    for loss, weights in {'dice': (1, 0), 'bce': (0, 1), 'dice1-bce2': (1, 2), 'dice2-bce1': (2, 1)}.items():
        for name in 'isic2018', 'covid19', 'busi':
            plain, varied = (
                load_config(mm_ssm.config(f'geosemba/geosemba-base{part}_1xb8-120e_{name}-512x512.py'), work_dir='x')
                for part in ('', f'_{loss}')
            )
            plain.model.decode_head.loss_decode.update(dice_weight=weights[0], bce_weight=weights[1])
            assert plain.to_dict() == varied.to_dict()


@pytest.mark.parametrize('deep', [False, True])
def test_mmsegs_own_tools_serve_an_8_bit_model_and_are_refused_by_a_deep_one(tmp_path, deep):
    write_phantoms(tmp_path / 'data', 5, size=32)
    image = tmp_path / 'data/images/phantom_0000.png'
    if deep:
        Image.fromarray(np.asarray(Image.open(image)).astype(np.uint16) * 16).save(image)
    assert run('train', tmp_path) == 0
    saved = json.loads((tmp_path / 'run/split.json').read_text())
    assert saved['test'] == [case.name for case in open_collection(tmp_path / 'data').split('test')]

    checkpoint = str(tmp_path / 'run/epoch_1.pth')
    model, inferencer = init_model(str(TINY), checkpoint, 'cpu'), MMSegInferencer(str(TINY), checkpoint, device='cpu')
    for call in lambda: inference_model(model, str(image)).pred_sem_seg, lambda: inferencer(str(image))['predictions']:
        if deep:
            with pytest.raises(DataError, match='mm_ssm.segmentation.predict'):
                call()
        else:
            assert call().shape == (32, 32)

    # What mmseg's test.py does with --tta.
    cfg = Config.fromfile(TINY)
    cfg.test_dataloader.dataset.update(data_root=str(tmp_path / 'data'), pipeline=cfg.tta_pipeline)
    cfg.model = {**cfg.tta_model, 'module': cfg.model}
    cfg.update(load_from=checkpoint, work_dir=str(tmp_path / 'tta'))
    assert cfg.tta_pipeline[:2] == cfg.test_pipeline[:2] and Runner.from_cfg(cfg).test()['cases'] == 1


def test_a_volume_model_is_not_scored_in_another_window(tmp_path, capsys):
    def write(shift):
        for index in range(3):
            voxels, labels = chest(index + shift, (32, 32, 4))
            voxels[12:] = np.random.default_rng(index + shift).integers(-200, 900, (20, 32, 4))
            save_nifti(tmp_path / f'data/images/{index}.nii', voxels + shift * labels.astype(np.int16))
            save_nifti(tmp_path / f'data/masks/{index}.nii', labels)

    write(0)
    assert run('train', tmp_path) == 0
    write(520)
    assert run('test', tmp_path, tmp_path / 'run') == 2 and 'Set window=[-1250.0, 250.0]' in capsys.readouterr().err
    assert run('test', tmp_path, tmp_path / 'run', options=['test_dataloader.dataset.window=-1250,250']) == 0


def test_an_official_split_is_scored_though_it_repeats_an_image(tmp_path):
    for side, seed in ('train', 0), ('test', 1):
        write_phantoms(tmp_path / 'data' / side, 3, size=32, seed=seed)
    for path in tmp_path.glob('data/train/*/*'):
        shutil.copy(path, tmp_path / 'data/test' / path.parent.name / f'again_{path.name}')
    assert run('train', tmp_path) == 0 and run('test', tmp_path, tmp_path / 'run') == 0
