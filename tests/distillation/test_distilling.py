"""Whole runs of the shipped configs."""

import os
import sys
from pathlib import Path

import pytest
import timm
import torch
from mmengine.optim import build_optim_wrapper
from mmengine.registry import MODELS

import mm_ssm
from mm_ssm.cli import main
from mm_ssm.distillation import UnlabelledImages
from mm_ssm.distillation.targets import FRESH
from mm_ssm.engine import TrainOptions, find_checkpoint, load_config, load_model, publish, read_checkpoint, run_train
from mm_ssm.medical import open_collection
from tests.isolation import forget_runs
from tests.processes import PROCESSES, free_port

CPU = mm_ssm.config('distillation/geosemba-tiny_resnet18_cpu_images-128x128.py')
SMALL_HAMSA = dict(stem_width=8, widths=(8, 16, 16, 16), depths=(1, 1, 1, 1), heads=(1, 1, 1, 1))


def small(root, teacher, steps=4, **more):
    return {
        'data_root': str(root),
        **{f'model.teacher.{key}': value for key, value in teacher.items()},
        'train_dataloader.batch_size': 4,
        'train_dataloader.num_workers': 0,
        'train_dataloader.pin_memory': False,
        'train_dataloader.dataset.size': 32,
        'train_dataloader.dataset.views': 14,
        'train_cfg.max_iters': steps,
        **more,
    }


def command(folder, options, *flags):
    forget_runs()
    settings = (f'{key}={value}' for key, value in options.items())
    return main(['train', CPU, '--work-dir', str(folder), *flags, '--cfg-options', *settings])


def saved(source):
    return read_checkpoint(find_checkpoint(source))


@pytest.fixture(scope='module')
def options(phantoms, teacher):
    steady = {'model.data_preprocessor.jitter': 0, 'default_hooks.checkpoint.max_keep_ckpts': 2}
    return small(phantoms, teacher, **steady, **{'default_hooks.checkpoint.interval': 2})


@pytest.fixture(scope='module')
def run(options, tmp_path_factory):
    assert command(folder := tmp_path_factory.mktemp('run'), options) == 0
    return folder


def test_the_run_and_its_published_file_start_a_backbone_and_say_what_it_saw(run, phantoms, tmp_path, monkeypatch):
    data = open_collection(phantoms)
    seen = sorted(data.checksums[case] for case in data.split('train'))
    assert data.sides(split_file=run / 'split.json') == data.sides()
    monkeypatch.setitem(sys.modules, 'timm', None)
    for source in run, publish(run, tmp_path):
        weights, meta = (saved(source)[key] for key in ('state_dict', 'meta'))
        model = meta['description']['model']
        assert (meta['trained_on'], meta['teacher']) == (seen, 'test_resnet') and 'teacher' not in model
        assert (model['data_preprocessor']['mean'], model['data_preprocessor']['std']) == ([127.5], [64.0])
        assert {name.partition('.')[0] for name in weights} == {'backbone', 'adapters'}
        backbone = MODELS.build(dict(model['backbone'], init_cfg=dict(type='Pretrained', checkpoint=str(source))))
        backbone.init_weights()
        assert all(value.equal(weights[f'backbone.{name}']) for name, value in backbone.state_dict().items())
        assert backbone.trained_on == seen
        images = torch.randn(1, 3, 40, 40)
        torch.testing.assert_close(load_model(source).model(images), backbone.eval()(images))


def test_a_resumed_run_ends_as_an_unbroken_one(run, options, tmp_path):
    assert command(tmp_path, options, '--resume', str(run / 'iter_2.pth')) == 0
    torch.testing.assert_close(saved(tmp_path)['state_dict'], saved(run)['state_dict'], atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize('way', ['load_from', 'model.backbone.init_cfg.checkpoint'])
def test_going_on_with_other_images_remembers_the_earlier_ones(way, run, phantoms, teacher, tmp_path):
    start = {way: run} if way == 'load_from' else {'model.backbone.init_cfg.type': 'Pretrained', way: run}
    assert command(tmp_path, small(phantoms, teacher, 1, **start, **{'train_dataloader.dataset.split_seed': 1})) == 0
    before, own = set(saved(run)['meta']['trained_on']), set(UnlabelledImages(phantoms, split_seed=1).checksums)
    assert before != own and set(saved(tmp_path)['meta']['trained_on']) == before | own


def test_a_mistake_is_one_message(phantoms, teacher, tmp_path, capsys):
    assert command(tmp_path, small(phantoms, dict(name='test_vit'))) == 2
    assert capsys.readouterr().err.startswith('error: The teacher test_vit has maps at the strides [16]')


def test_a_real_teacher_teaches_what_holds_on_unseen_images(data_root, tmp_path):
    settings = small(data_root / 'kvasir', {}, 40, **{'train_dataloader.dataset.views': 1, 'param_scheduler': None})
    model = run_train(load_config(CPU, settings, str(tmp_path))).model.eval()
    data = open_collection(data_root / 'kvasir')
    (tmp_path / 'unseen').mkdir()
    for case in data.split('val')[:32]:
        (tmp_path / 'unseen' / case.image.name).symlink_to(case.image)
    views = dict(inputs=UnlabelledImages(tmp_path / 'unseen', 32, least_area=0.4).spread(32), views=[FRESH] * 32)
    batch = model.data_preprocessor(views)
    of_the_mean = model.targets(batch['images'], batch['views'])[0].float().square().mean()
    assert model(**batch, mode='loss')['stride4'] < 0.95 * of_the_mean


@pytest.mark.parametrize('path', sorted(Path(CPU).parent.glob('*.py')), ids=lambda path: path.stem)
def test_each_config_builds_and_its_state_parameters_take_no_weight_decay(path):
    cfg = load_config(path, dict(data_root='elsewhere'))
    assert cfg.train_dataloader.dataset.data_root == 'elsewhere' and cfg.model.teacher.name in timm.list_pretrained()
    with torch.device('meta'):
        model = MODELS.build(dict(cfg.model, teacher=None))
    groups = build_optim_wrapper(model, cfg.optim_wrapper).optimizer.param_groups
    decay = {parameter: group['weight_decay'] for group in groups for parameter in group['params']}
    ends = ('.psi', '.b_g', '.A_log', '.D_skip', '.delta_bias')
    state = [decay[parameter] for name, parameter in model.named_parameters() if name.endswith(ends)]
    assert state and not any(state) and any(decay.values())


def rank_main(rank, port, options, folder):
    loopback = dict(MASTER_ADDR='127.0.0.1', GLOO_SOCKET_IFNAME='lo0' if sys.platform == 'darwin' else 'lo')
    os.environ.update(loopback, RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE='2', MASTER_PORT=port)
    torch.set_num_threads(1)
    path = mm_ssm.config('distillation/hamsa-s_convnext-tiny_8xb64-100k_images-224x224.py')
    cfg = load_config(path, options, str(folder))
    cfg.model.backbone.arch = SMALL_HAMSA
    runner = run_train(cfg, TrainOptions(launcher='pytorch', amp=True))
    parameters = {name: value.detach().cpu() for name, value in runner.model.module.named_parameters()}
    torch.save([parameters, runner.train_dataloader.dataset.checksums], folder / f'rank{rank}.pt')


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason='needs two GPUs or none')
def test_hamsa_on_two_ranks_in_mixed_precision_with_fresh_views(phantoms, teacher, tmp_path):
    changes = {'train_dataloader.dataset.views': None, 'train_dataloader.dataset.cache_gb': 0}
    changes |= {'model.backbone.img_size': 32, 'env_cfg.dist_cfg.timeout': 300}
    arguments = free_port(), small(phantoms, teacher, 3, **changes), tmp_path
    torch.multiprocessing.start_processes(rank_main, arguments, 2, start_method=PROCESSES.get_start_method())
    (first, ours), (second, theirs) = (torch.load(tmp_path / f'rank{rank}.pt', weights_only=True) for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    assert first['adapters.3.weight'].any() and ours == theirs == UnlabelledImages(phantoms).checksums
    start = dict(type='Pretrained', checkpoint=str(tmp_path))
    backbone = MODELS.build(dict(type='HAMSA', arch=SMALL_HAMSA, img_size=64, out_indices=-1, init_cfg=start))
    backbone.init_weights()
    assert backbone.norms[3].weight.equal(first['backbone.norms.3.weight'])
