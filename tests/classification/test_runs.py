"""The shipped recipes, with a tiny backbone, through our scripts and mmpretrain's."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import mmengine
import mmpretrain
import pytest
import torch
from mmpretrain import ImageClassificationInferencer

from mm_ssm.engine import load_config, load_model, read_checkpoint
from tests.classification.helpers import TINY, shrink
from tests.scripts import TOOLS, script

HOST_TOOLS = Path(mmpretrain.__file__).parent / '.mim' / 'tools'
DATA = ('--cfg-options', 'data_root=cifar')


def logged(folder):
    return [json.loads(line) for path in Path(folder).glob('*/vis_data/scalars.json') for line in path.open()]


def check_test(config, folder):
    """Testing gives the accuracy that validation did, and that its predictions bear out."""
    assert script('test.py', config, f'{folder}/epoch_1.pth', '--work-dir', 'tested', '--out', 'out.pkl', *DATA) == 0
    results = mmengine.load('out.pkl')
    right = [result['pred_label'].equal(result['gt_label']) for result in results]
    metrics = mmengine.load(max(Path('tested').glob('*/*.json')))
    assert len(right) == 10 and metrics['accuracy/top1'] == pytest.approx(10 * sum(right))
    assert metrics['accuracy/top5'] == logged(folder)[-1]['accuracy/top5']
    return results


def test_a_classifier_then_teaches_a_token_labeling_run(cifar, capsys):
    teacher = shrink('hamsa-s-hybrid_8xb128_in1k', 'teacher.py')
    student = shrink('hamsa-s_8xb128-token-labeling_in1k', 'student.py')
    assert script('train.py', teacher, *DATA) == 0
    check_test(teacher, 'work_dirs/teacher')

    assert script('train.py', student, '--work-dir', 'early', *DATA) == 2
    assert 'no such label map. tools/label_maps.py' in capsys.readouterr().err
    assert script('label_maps.py', student, teacher, 'work_dirs/teacher', *DATA) == 0
    assert script('train.py', student, *DATA) == 0
    step = logged('work_dirs/student')[0]
    assert step['loss'] == pytest.approx(step['loss_class'] + step['loss_tokens']) and step['loss_tokens'] > 0.5
    result = check_test(student, 'work_dirs/student')[3]

    inferencer = ImageClassificationInferencer(student, 'work_dirs/student/epoch_1.pth')
    answer = inferencer(result['img_path'])[0]
    torch.testing.assert_close(torch.from_numpy(answer['pred_scores']), result['pred_score'])
    assert answer['pred_class'] == sorted(path.name for path in cifar.glob('test/*'))[answer['pred_label']]
    assert type(load_model('work_dirs/student').model) is type(inferencer.model)


@pytest.mark.parametrize('name', ['hamsa-s_in1k-pre_1xb64_cifar10', 'hamsa-s_in1k-pre_8xb32_in1k-384px'])
def test_a_fine_tune_never_starts_from_scratch_unasked(cifar, capsys, name):
    config = shrink(name)
    for file, arch in ('same', TINY), ('shallow', {**TINY, 'depths': (1, 1, 0, 1)}):
        model = mmpretrain.get_model(shrink('hamsa-s_8xb128_in1k', f'{file}.py', arch), head=dict(num_classes=7))
        torch.save(dict(state_dict=model.state_dict()), f'{file}.pth')
    few = ('train_dataloader.dataset.indices=2', '--no-validate')

    assert script('train.py', config, *DATA, *few) == 2
    assert '--cfg-options load_from=FILE' in capsys.readouterr().err
    assert script('train.py', config, *DATA, 'load_from=shallow.pth', *few) == 2
    assert 'only a part of the HAMSA' in capsys.readouterr().err and not list(Path('work_dirs').rglob('*.pth'))

    assert script('train.py', config, *DATA, 'load_from=same.pth', *few) == 0
    before, after = (read_checkpoint(file)['state_dict'] for file in ('same.pth', 'work_dirs/small/epoch_1.pth'))
    for key in 'head.block.query.weight', next(iter(before)):
        torch.testing.assert_close(after[key], before[key], rtol=0, atol=1e-5)
    if 'cifar' in name:
        assert script('train.py', config, '--resume', *DATA, 'train_cfg.max_epochs=2', *few) == 0
        assert Path('work_dirs/small/epoch_2.pth').exists()
        init_cfg = ('model.backbone.init_cfg.type=Pretrained', 'model.backbone.init_cfg.checkpoint=same.pth')
        assert script('train.py', config, '--work-dir', 'a', *DATA, *init_cfg, *few) == 0
        scratch = 'default_hooks.weights.allow_scratch=True'
        assert script('train.py', config, '--work-dir', 'b', *DATA, scratch, *few) == 0


def test_the_manuals_own_folders_train_and_never_score_shifted_labels(cifar, capsys):
    manual = (TOOLS.parent / 'docs/classification.md').read_text(encoding='utf-8')
    Path('mine.py').write_text(re.search(r'```python\n(_base_ = \[__import__.*?)```', manual, re.DOTALL)[1])
    (cifar / 'test').rename(cifar / 'val')
    options = {f'model.backbone.arch.{key}': value for key, value in dict(TINY, _delete_=True).items()}
    options |= {f'{split}_dataloader.num_workers': 0 for split in ('train', 'val', 'test')}
    options |= {'model.head.in_channels': 16, 'model.head.num_classes': 10, 'train_cfg.max_epochs': 1}
    options |= {'train_dataloader.dataset.indices': 2, 'default_hooks.weights.allow_scratch': True}
    flags = [*DATA, *(f'{key}={value}' for key, value in options.items())]
    assert script('train.py', 'mine.py', *flags) == 0

    shutil.rmtree(cifar / 'val/truck')  # the last class, which moves no other
    assert script('test.py', 'mine.py', 'work_dirs/mine', *flags) == 0
    shutil.rmtree(cifar / 'val/bird')
    for command in ('train.py', 'mine.py', '--work-dir', 'again'), ('test.py', 'mine.py', 'work_dirs/mine'):
        assert script(*command, *flags) == 2
        assert "'cat' is class 3 of 10 in training, but 2 of 8" in capsys.readouterr().err


def test_mmpretrains_scripts_run_our_config(cifar):
    load_config(shrink('hamsa-s_8xb128_in1k'), dict(data_root='cifar')).dump('ours.py')
    assert script(HOST_TOOLS / 'train.py', 'ours.py', '--work-dir', 'run') == 0
    flags = ('--tta', '--out', 'out.json', '--out-item', 'metrics')
    assert script(HOST_TOOLS / 'test.py', 'ours.py', 'run/epoch_1.pth', *flags) == 0
    assert mmengine.load('out.json').keys() >= {'accuracy/top1', 'accuracy/top5'}
    assert script(HOST_TOOLS / 'test.py', 'ours.py', 'run/epoch_1.pth', '--show-dir', 'pictures') == 0
    assert list(Path('pictures').glob('*.png'))


USERS = """
_base_ = ['mmpretrain::resnet/resnet18_8xb32_in1k.py']
custom_imports = dict(imports=['mm_ssm.engine'])
runner_type = 'SafeRunner'
model = dict(backbone=dict(_delete_=True, **{backbone}), head=dict(num_classes=10, in_channels={width}))
pipeline = [dict(type='LoadImageFromFile'), dict(type='Resize', scale=64), dict(type='PackInputs')]
loader = dict(batch_size=10, num_workers=0, persistent_workers=False)
images = dict(_delete_=True, type='CustomDataset', pipeline=pipeline)
train_dataloader = dict(**loader, dataset=dict(**images, data_root='cifar/train'))
val_dataloader = test_dataloader = dict(**loader, dataset=dict(**images, data_root='cifar/test'))
train_cfg = dict(max_epochs=1)
"""


@pytest.mark.parametrize(
    'backbone, width',
    [
        (dict(type='HAMSA', arch=TINY), 16),
        (dict(type='PlainHAMSA', arch=dict(width=16, layers=2, heads=2)), 16),
        (dict(type='GeoSemba', arch='tiny'), 192),
    ],
    ids=['HAMSA', 'PlainHAMSA', 'GeoSemba'],
)
def test_our_backbones_in_a_stock_config_script_and_inferencer(cifar, backbone, width):
    Path('mine.py').write_text(USERS.format(backbone=backbone, width=width))
    if backbone['type'] == 'HAMSA':  # once in a process that has imported nothing of ours
        subprocess.run([sys.executable, HOST_TOOLS / 'train.py', 'mine.py'], check=True)
    else:
        assert script(HOST_TOOLS / 'train.py', 'mine.py') == 0
    assert script(HOST_TOOLS / 'test.py', 'mine.py', 'work_dirs/mine/epoch_1.pth', '--out', 'out.pkl') == 0
    result = mmengine.load('out.pkl')[0]
    answer = ImageClassificationInferencer('mine.py', 'work_dirs/mine/epoch_1.pth')(result['img_path'])[0]
    torch.testing.assert_close(torch.from_numpy(answer['pred_scores']), result['pred_score'], rtol=0, atol=1e-4)
