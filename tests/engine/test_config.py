import pytest
from mmengine.config import Config

from mm_ssm.engine import ConfigError, load_config
from mm_ssm.engine.hosts import choose_host


def test_data_root_moves_the_paths_built_from_it_and_no_others(tmp_path):
    (tmp_path / 'c.py').write_text(
        """
model = dict()
data_root = 'data/'
train_dataloader = dict(dataset=dict(datasets=[dict(data_root=data_root + 'a'), dict(data_root='database')]))
val_dataloader = dict(dataset=dict(data_root=data_root, ann_file='data/val.json'))
val_evaluator = dict(ann_file=data_root + 'val.json')
test_dataloader = dict(dataset=dict(data_root=data_root))
"""
    )
    cfg = load_config(tmp_path / 'c.py', {'data_root': '/new', 'test_dataloader.dataset.data_root': 'own'})
    assert [part.data_root for part in cfg.train_dataloader.dataset.datasets] == ['/new/a', 'database']
    assert cfg.val_dataloader.dataset == dict(data_root='/new/', ann_file='data/val.json')
    assert cfg.val_evaluator.ann_file == '/new/val.json'
    assert cfg.test_dataloader.dataset.data_root == 'own'
    assert cfg.work_dir == 'work_dirs/c'


@pytest.mark.parametrize(
    ('text', 'options', 'message'),
    [
        ('model = dict(', None, 'c.py: SyntaxError'),
        ("_base_ = ['gone.py']", None, 'gone.py'),
        ('x = 1', None, 'defines no model'),
        ("model = dict()\ncustom_imports = dict(imports=['absent'])", None, "No module named 'absent'"),
        ('model = dict()', dict(data_root='x'), 'no top-level data_root'),
        ("model = {}\ndata_root = 'a'\nval_dataloader = dict(data_root='b')", dict(data_root='x'), 'no dataset lies'),
    ],
)
def test_broken_configs_are_named(tmp_path, text, options, message):
    (tmp_path / 'c.py').write_text(text)
    with pytest.raises(ConfigError, match=message):
        load_config(tmp_path / 'c.py', options)


@pytest.mark.parametrize(
    ('settings', 'scope'),
    [
        (dict(default_scope='mmdet', model=dict(type='mmseg.X')), 'mmdet'),
        (dict(model=dict(type='mmseg.EncoderDecoder')), 'mmseg'),
        (dict(model=dict(type='X', _scope_='mmpretrain')), 'mmpretrain'),
        (dict(model=dict(type='X')), 'mmengine'),
    ],
)
def test_the_config_chooses_the_host(settings, scope):
    assert choose_host(Config(settings)).scope == scope


def test_an_absent_host_is_named():
    with pytest.raises(ConfigError, match='mmsegg, is not installed'):
        choose_host(Config(dict(default_scope='mmsegg', model={})))
