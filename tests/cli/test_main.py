import pytest
import torch
from mmengine.hooks import Hook

from mm_ssm.cli.main import VERBS, main, report_mistakes
from mm_ssm.engine import RunError, run_train
from mm_ssm.medical import DataError
from tests.engine.toy import toy_config


class WorkerFails(Hook):
    """Hands an error over as torch's loader does."""

    def __init__(self, error, step):
        self.error, self.step = error, step

    def before_train_iter(self, runner, batch_idx, data_batch):
        try:
            if runner.iter == self.step:
                raise self.error from OSError('what lay beneath')
        except Exception:
            sent = torch._utils.ExceptionWrapper(where='in DataLoader worker process 0')
        else:
            return
        sent.reraise()


@pytest.mark.parametrize(
    ('error', 'step', 'message'),
    [
        (DataError('a.png: is empty.', 'b.png: is grey.'), 0, 'a.png: is empty.\nb.png: is grey.'),
        (DataError('a.png: is empty.'), 1, 'a.png: is empty.'),
        (RunError('a.pt: no such map.'), 1, 'a.pt: no such map.'),
        (ValueError('two\nlines'), 0, 'None: ValueError: two\nlines'),
        (KeyError('img'), 0, "None: KeyError: 'img'"),
        (AssertionError(), 0, 'None: AssertionError:'),
    ],
)
def test_an_error_from_a_loaders_worker_is_one_message(tmp_path, capsys, error, step, message):
    assert report_mistakes(lambda: run_train(toy_config(tmp_path), hooks=[WorkerFails(error, step)])) == 2
    assert capsys.readouterr().err.partition('error: ')[2] == f'{message}\n'


def test_help_names_every_verb(capsys):
    with pytest.raises(SystemExit):
        main(['--help'])
    assert set(VERBS) <= set(capsys.readouterr().out.split())
