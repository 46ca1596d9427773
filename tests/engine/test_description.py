"""The description in a checkpoint, and `publish`."""

import copy
import dataclasses
import hashlib
import shutil
from pathlib import Path

import pytest
import torch
from mmengine.config import Config
from mmengine.registry import DATASETS, MODELS

import mm_ssm.classification
import mm_ssm.distillation
import mm_ssm.forecasting
import mm_ssm.segmentation
from mm_ssm.cli import main
from mm_ssm.engine import (
    CheckpointError,
    TestOptions,
    TrainOptions,
    folders,
    load_model,
    publish,
    read_checkpoint,
    run_test,
    run_train,
)
from mm_ssm.engine.allowed import refusals
from mm_ssm.engine.description import describe
from tests.engine.toy import ToyImages, toy_config

SAVED = Path(__file__).parent / 'saved'
GOLDEN = next(SAVED.glob('format1-*.pth'))


def edited(folder, edit):
    checkpoint = torch.load(GOLDEN, weights_only=True)
    edit(checkpoint['meta']['description'])
    torch.save(checkpoint, folder / 'x.pth')
    return folder / 'x.pth'


def test_names_and_defaults_become_whole_archs():
    settings = dict(type='EncoderDecoder', backbone=dict(type='GeoSemba', arch='tiny'))
    settings.update(decode_head=dict(type='GeoSembaHead', arch='tiny'), auxiliary_head=[dict(type='GeoSembaHead')])
    with torch.device('meta'):
        model = MODELS.build(dict(settings, _scope_='mmseg'))
    described = describe(Config(dict(model=settings, default_scope='mmseg')), model)['model']
    archs = [part['arch'] for part in (described['backbone'], described['decode_head'], *described['auxiliary_head'])]
    assert archs == [dataclasses.asdict(mm_ssm.layers.GEOSEMBA_ARCHS[name]) for name in ('tiny', 'tiny', 'base')]


def test_classes_become_names():
    from mmdet.models import FPN
    from mmseg.models import EncoderDecoder

    neck = dict(type=FPN, norm_cfg=dict(type=torch.nn.SyncBatchNorm))
    cfg = Config(dict(model=dict(type=EncoderDecoder, backbone=dict(type=mm_ssm.backbones.HAMSA), neck=neck)))
    assert describe(cfg, torch.nn.Module())['model'] == dict(
        type='EncoderDecoder', backbone=dict(type='HAMSA'), neck=dict(type='mmdet.FPN', norm_cfg=dict(type='SyncBN'))
    )


def test_every_shipped_config_uses_allowed_types_only():
    files = sorted(Path(mm_ssm.config('_base_/seg_runtime.py')).parents[1].glob('[!_]*/*.py'))
    assert len(files) > 30
    for file in files:
        description = describe(Config.fromfile(file), torch.nn.Module())
        assert description['test_pipeline'] or description['scope'] == 'mmengine', file  # a distiller has none
        assert not list(refusals([description['model'], description['test_pipeline']])), file


def put(path, value):
    def edit(description):
        *parents, last = path.split('/')
        for key in parents:
            description = description[int(key) if key.isdigit() else key]
        description[last] = copy.deepcopy(value)

    return edit


@pytest.mark.parametrize(
    ('path', 'value', 'message'),
    [
        ('model/neck', dict(type='os.mkdir', path='ran'), "the type 'os.mkdir'"),
        ('model/neck', [dict(type='planted')], "the type 'planted'"),
        ('model/neck', dict(type='planted.FPN'), "the type 'planted.FPN'"),
        ('model/neck', dict(type=['FPN']), 'the type'),
        ('model/backbone/_scope_', 'planted', "the scope 'planted'"),
        ('model/test_cfg/nms', dict(type='__import__("planted")'), 'the type'),
        ('test_pipeline/0/type', 'planted.step', "the type 'planted.step'"),
        ('test_pipeline/0/backend_args', dict(backend='local'), 'the setting backend_args'),
        ('model/custom_imports', dict(imports=['planted']), 'the setting custom_imports'),
        ('model/pretrained', 'weights', 'the setting pretrained'),
        ('model/backbone/init_cfg', dict(checkpoint='weights'), 'the setting init_cfg'),
        ('model/decode_head/loss_decode', dict(type='DiceLoss', class_weight='w.pkl'), 'the setting class_weight'),
        ('model/backbone/anything', ['data/w'], 'names a file'),
        ('model/backbone/anything', 'planted._private', 'names a file or a module'),
        ('model/neck', [('type', 'planted')], 'a type hidden in neck'),
        ('scope', 'planted', "is for 'planted'"),
        ('model', 'text', 'no valid model'),
        ('test_pipeline', ['text'], 'no valid test_pipeline'),
        ('model/backbone/arch/width', 4096, 'far larger model'),
        ('model/backbone/arch/colour', 1, 'cannot be built.*colour'),
        ('model/decode_head/num_classes', 3, 'do not fit.*conv_seg'),
        ('version', 2, 'format 2, from a newer mm_ssm'),
    ],
)
def test_a_description_is_only_data(tmp_path, monkeypatch, path, value, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / 'planted.py').write_text('open("ran", "w").close()')
    with pytest.raises(CheckpointError, match=f'x.pth: .*{message}'):
        load_model(edited(tmp_path, put(path, value)))
    assert not (tmp_path / 'ran').exists()


@pytest.mark.parametrize('route', ['test', 'resume', 'load_from', 'init_cfg', 'publish'])
def test_a_file_from_a_later_version_is_refused_everywhere(tmp_path, route):
    file = str(edited(tmp_path, put('version', 2)))
    pretrained = {'model.backbone.init_cfg': dict(type='Pretrained', checkpoint=file)}
    routes = dict(
        test=lambda: run_test(toy_config(tmp_path), TestOptions(file)),
        resume=lambda: run_train(toy_config(tmp_path), TrainOptions(resume=file)),
        load_from=lambda: run_train(toy_config(tmp_path, load_from=file)),
        init_cfg=lambda: run_train(toy_config(tmp_path, **pretrained)),
        publish=lambda: publish(file, tmp_path),
    )
    with pytest.raises(CheckpointError, match='from a newer mm_ssm'):
        routes[route]()


@pytest.fixture(scope='module')
def own(tmp_path_factory):
    """A run of a user's own model, with their paths and objects wherever they fit."""
    folder = tmp_path_factory.mktemp('private')
    start = run_train(toy_config(folder / 'start')).work_dir

    @DATASETS.register_module()
    class Labelled(ToyImages):
        metainfo = dict(classes=('cat/dog', 'n.a'), root=folder, files=[f'{folder}/a'], tags={'x'}, thing=object())

    cfg = toy_config(folder / 'run', inference=dict(window=3, cache=f'{folder}/cache'))
    cfg.train_dataloader.dataset.type = 'Labelled'
    cfg.model.spoil = dict(index=-1, table=f'{folder}/table.csv', relative='private/table.csv')
    cfg.model.backbone.init_cfg = dict(type='Pretrained', checkpoint=f'{start}/epoch_2.pth')
    return Path(run_train(cfg).work_dir)


def test_a_users_own_model_is_saved_and_needs_its_config(own):
    for file in own.glob('*.pth'):
        assert torch.load(file, weights_only=True)['meta']['description']['model']['type'] == 'ToyModel'
    with pytest.raises(CheckpointError, match="the type 'ToyModel'.*--config"):
        load_model(own)
    assert not load_model(own, config=toy_config(own)).model.training


def test_publish_writes_a_small_hash_named_file_without_paths(own, tmp_path, capsys):
    assert main(['publish', str(own), str(tmp_path / 'new/model.pth')]) == 0
    file = Path(capsys.readouterr().out.strip())
    content = file.read_bytes()
    assert file == tmp_path / f'new/model-{hashlib.sha256(content).hexdigest()[:8]}.pth'
    assert b'private' not in content and len(content) < (own / 'epoch_2.pth').stat().st_size / 2
    assert publish(file, tmp_path).name == file.name

    published = torch.load(file, weights_only=True)
    assert published.keys() == {'meta', 'state_dict'}
    assert published['meta']['dataset_meta']['classes'] == ('cat/dog', 'n.a')
    assert published['meta']['description']['inference'] == dict(window=3)
    torch.testing.assert_close(published['state_dict'], dict(read_checkpoint(next(own.glob('best_*')))['state_dict']))


def test_a_published_file_serves_load_from_and_init_cfg(own, tmp_path):
    file = str(publish(own, own.parent))
    weights = read_checkpoint(file)['state_dict']
    for name, changes in dict(a={'load_from': file}, b={'model.backbone.init_cfg.checkpoint': file}).items():
        cfg = toy_config(tmp_path / name, **changes, **{'optim_wrapper.optimizer.lr': 0.0, 'train_cfg.max_epochs': 1})
        for key, value in run_train(cfg).model.backbone.named_parameters(prefix='backbone'):
            assert torch.equal(value, weights[key])


def test_testing_with_other_equations_is_pointed_out(own, tmp_path, capsys):
    run_test(toy_config(tmp_path, **{'model.backbone.arch.skip': 'u'}), TestOptions(str(own)))
    assert "GeoSemba was trained with skip='z', not 'u'" in capsys.readouterr().out
    load_model(own, config=toy_config(tmp_path, **{'model.backbone.arch.skip': 'u'}))
    assert "GeoSemba was trained with skip='z', not 'u'" in capsys.readouterr().out


def test_config_text_is_not_handed_on_by_resuming(own, tmp_path):
    checkpoint = torch.load(own / 'epoch_2.pth', weights_only=True)
    checkpoint['message_hub']['runtime_info']['cfg'] = 'planted'
    torch.save(checkpoint, tmp_path / 'x.pth')
    run_train(toy_config(tmp_path, **{'train_cfg.max_epochs': 3}), TrainOptions(resume=str(tmp_path / 'x.pth')))
    assert b'planted' not in (tmp_path / 'epoch_3.pth').read_bytes()


def test_a_zoo_name_is_a_published_file_in_the_package(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, 'ZOO', tmp_path)
    shutil.copy(GOLDEN, tmp_path)
    assert load_model('format1').path == str(tmp_path / GOLDEN.name)
    with pytest.raises(CheckpointError, match='format2: no such checkpoint.*The zoo has: format1.$'):
        load_model('format2')
