"""Files that one version of torch or another would run, and the places that files come from."""

import functools
import http.server
import io
import pickle
import tarfile
import threading
from collections import Counter

import pytest
import torch

from mm_ssm.engine import CheckpointError, read_checkpoint, run_train
from tests.engine.test_checkpoints import LineModel, MakesFolder, config

WEIGHTS = dict(w=torch.arange(3.0))


class Call:
    def __init__(self, function, *arguments, state=None):
        self.parts = function, arguments, state

    def __reduce__(self):
        return self.parts

    def __call__(self):  # so that pickle takes one for the function of another
        raise AssertionError


@pytest.mark.parametrize('zipped', [True, False])
def test_tensors_and_plain_data_load_from_both_containers(tmp_path, zipped):
    weights = dict(a=torch.nn.Parameter(torch.ones(2)), b=torch.ones(2).bfloat16(), c=torch.eye(3).bool()[1:, ::2])
    meta = dict(kind=torch.bfloat16, raw=b'\xff', tags={'x'}, counts=Counter([3]), size=torch.Size([2]))
    torch.save(dict(state_dict=weights, meta=meta), tmp_path / 'x.pth', _use_new_zipfile_serialization=zipped)
    loaded = read_checkpoint(tmp_path / 'x.pth')
    torch.testing.assert_close(loaded['state_dict'], weights)
    assert loaded['meta'] == dict(kind=torch.bfloat16, raw=b'\xff', tags=['x'], counts={3: 1}, size=(2,))


def test_code_is_refused_in_the_older_container(tmp_path):
    torch.save(dict(WEIGHTS, x=MakesFolder(tmp_path / 'ran')), tmp_path / 'x.pth', _use_new_zipfile_serialization=False)
    with pytest.raises(CheckpointError, match='would run posix.mkdir'):
        read_checkpoint(tmp_path / 'x.pth')
    assert not (tmp_path / 'ran').exists()


def test_the_tar_format_is_refused(tmp_path):
    members = dict(storages=[0, []], tensors=[0], pickle=[dict(w=1)])
    with tarfile.open(tmp_path / 'x.pth', 'w') as archive:
        for name, values in members.items():
            data, info = b''.join(pickle.dumps(value, 2) for value in values), tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    with pytest.raises(CheckpointError, match='not a PyTorch checkpoint'):  # if it were read: 'holds no weights'
        read_checkpoint(tmp_path / 'x.pth')


def test_torchscript_is_refused(tmp_path):
    torch.jit.trace(torch.nn.Linear(1, 1), torch.ones(1)).save(tmp_path / 'x.pth')
    with pytest.raises(CheckpointError, match='not a PyTorch checkpoint|would run __torch__'):
        read_checkpoint(tmp_path / 'x.pth')


def test_a_file_cannot_change_a_known_class(tmp_path):
    state = pickle.dumps((None, dict(planted=1)), 2)[2:-1]
    (tmp_path / 'x.pth').write_bytes(b'\x80\x02ccollections\nCounter\n' + state + pickle.BUILD + pickle.STOP)
    with pytest.raises(CheckpointError):
        read_checkpoint(tmp_path / 'x.pth')
    assert not hasattr(Counter, 'planted')


@pytest.mark.skipif(not hasattr(torch.serialization, 'safe_globals'), reason='this torch has no allow-list')
@pytest.mark.parametrize('route', ['load_from', 'init_cfg'])
def test_what_the_process_allows_does_not_count(tmp_path, route):
    """The forks allow getattr, and `slice` too."""
    file = str(tmp_path / 'x.pth')
    changes = dict(load_from={'load_from': file}, init_cfg={'model.init_cfg': dict(type='Pretrained', checkpoint=file)})
    for extra in Call(Call(getattr, 'text', 'upper')), Call(slice, 1):
        torch.save(dict(state_dict=LineModel().state_dict(), extra=extra), file)
        with torch.serialization.safe_globals([getattr, slice, Call]):
            with pytest.raises(CheckpointError, match='would run|not a PyTorch checkpoint'):
                run_train(config(tmp_path, **changes[route]))
            assert Call in torch.serialization.get_safe_globals()


def test_urls_are_read_safely_and_kept_apart(tmp_path, monkeypatch):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path / 'cache'))
    monkeypatch.setenv('no_proxy', '127.0.0.1')
    for name, content in dict(a=WEIGHTS, b=dict(v=torch.ones(1)), c=MakesFolder(tmp_path / 'ran')).items():
        (tmp_path / name).mkdir()
        torch.save(content, tmp_path / name / 'best.pth')
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(('127.0.0.1', 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            url = f'http://127.0.0.1:{server.server_port}/{{}}/best.pth'.format
            assert [list(read_checkpoint(url(name))['state_dict']) for name in 'ab'] == [['w'], ['v']]
            for name, message in dict(c='would run posix.mkdir', d='cannot be read.*404').items():
                with pytest.raises(CheckpointError, match=message):
                    read_checkpoint(url(name))
        finally:
            server.shutdown()
    assert not (tmp_path / 'ran').exists()
