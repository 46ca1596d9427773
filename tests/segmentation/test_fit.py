import json
import shutil
from pathlib import Path

import pytest
from mmengine.config import Config

from mm_ssm.cli import main
from mm_ssm.engine import read_checkpoint
from mm_ssm.medical.phantoms import write_phantoms
from mm_ssm.segmentation import fit, fitting, progress
from tests.isolation import forget_runs

QUICK = ['--size', '32', '--steps', '2', '--minutes', '60']


def command(*arguments):
    forget_runs()
    return main(list(map(str, arguments)))


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob('*') if path.is_file()}


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_phantoms(tmp_path / 'scans', 10, 48)
    return tmp_path / 'scans'


def test_a_fit_is_an_ordinary_run_whose_score_the_other_commands_repeat(data, capsys):
    data = data.rename(data.with_name('my "scans" {{fileDirname}} it\'s'))
    before, run = files(data), Path("a run's {{$HOME:x}}")
    assert command('fit', data, '--out', run, '--classes', 'rest', "'] <b>é", *QUICK) == 0
    assert files(data) == before
    scores, split = (json.loads((run / name).read_text()) for name in ('scores.json', 'split.json'))
    assert scores['cases'] == len(split['test']) == 2 and list(scores['classes']) == ["'] <b>é"]
    assert sorted(path.stem for path in (run / 'predictions').iterdir()) == split['test']
    assert (run / 'report.html').is_file() and (run / 'config.py').read_text().startswith('# Written by mm-ssm fit')
    assert 'Iter(val)' in next(run.glob('*/*.log')).read_text() and 'Iter(val)' not in capsys.readouterr().out

    assert command('train', run / 'config.py', '--work-dir', 'again') == 0
    first, again = (read_checkpoint(str(next(Path(folder).glob('epoch_*'))))['state_dict'] for folder in (run, 'again'))
    assert all(first[name].allclose(again[name], atol=1e-5) for name in first)
    assert command('test', run / 'config.py', run, '--out-item', 'metrics', '--out', 'metrics.json') == 0
    assert json.loads(Path('metrics.json').read_text())['Dice'] == pytest.approx(scores['dice'])
    assert command('predict', run, data, '--out', 'masks') == 0
    capsys.readouterr()
    assert command('score', 'masks', run, '--json') == 0
    assert json.loads(capsys.readouterr().out)['dice'] == scores['dice']


def test_a_second_fit_never_touches_the_first(data, capsys):
    assert command('fit', data, '--plan-only') == 0
    before = files(first := Path('work_dirs/scans'))
    assert command('fit', data, '--plan-only', '--seed', 1) == 0 and Path('work_dirs/scans-2/config.py').is_file()
    for flags in (['--out', first], ['--out', first / 'config.py'], ['--out', data, '--resume']):
        assert command('fit', data, *flags) == 2 and 'overwrites nothing' in capsys.readouterr().err
    other = shutil.copytree(data, 'other')
    assert command('fit', other, '--out', first, '--resume') == 2 and 'is a fit of' in capsys.readouterr().err
    assert files(first) == before


def test_a_fit_goes_on_after_an_interruption_in_training_or_testing_and_scores_once(data, monkeypatch, capsys):
    def interrupt(*args, **kwargs):
        raise KeyboardInterrupt

    flags, run = ['fit', '.', *QUICK], data / 'work_dirs/scans'
    monkeypatch.chdir(data)  # so the run lies inside its data
    for owner, name in ((progress.ProgressHook, 'after_val_epoch'), (fitting, 'write_report')):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, interrupt)
            assert command(*flags, '--resume') == 130 and '--resume' in capsys.readouterr().err
        assert list(run.glob('epoch_*.pth')) and not (run / 'scores.json').exists()
    assert command(*flags, '--resume') == 0
    assert json.loads((run / 'scores.json').read_text())['steps'] == 2
    done = files(data)
    assert command(*flags, '--resume') == 0 and files(data) == done


def test_each_fold_keeps_its_own_log_and_curves(data):
    for result in fit(data, 15, 'cv', folds=2, size=32, steps=2):
        (scalars,) = result.run.glob('*/vis_data/scalars.json')
        (log,) = result.run.glob('*/*.log')
        assert '"Dice"' in scalars.read_text() and log.parent == scalars.parents[1]


def test_folds_share_the_minutes_and_the_test_split_and_each_case_is_validated_once(data):
    runs = [result.run for result in fit(data, 6, 'cv', folds=3, plan_only=True, window=[0, 99], group_by='duplicates')]
    splits = [json.loads((run / 'split.json').read_text()) for run in runs]
    assert len({tuple(split['test']) for split in splits}) == 1
    assert sorted(name for split in splits for name in split['val']) == sorted(splits[0]['train'] + splits[0]['val'])
    cfg = Config.fromfile(runs[1] / 'config.py')
    assert cfg.train_cfg.minutes == 2 and cfg.test_dataloader.dataset.window == [0, 99]
    assert (
        command('fit', data, '--folds', 3, '--fold', 1, '--group-by', 'duplicates', '--out', 'one', '--plan-only') == 0
    )
    assert json.loads(Path('one/split.json').read_text())['val'] == splits[1]['val']


def test_three_cases_are_enough_and_fewer_get_a_message(tmp_path, capsys):
    for count, code in ((1, 2), (2, 2), (3, 0)):
        write_phantoms(tmp_path / 'few', count, 48)
        assert command('fit', tmp_path / 'few', '--out', tmp_path / 'run', *QUICK) == code
        assert ('needs at least 3' in capsys.readouterr().err) == bool(code) == (not (tmp_path / 'run').exists())


@pytest.mark.parametrize(
    'flags',
    ['--minutes 0', '--minutes nan', '--steps 0', '--size 8', '--folds 1', '--fold 0', '--folds 50', '--seed -1'],
)
def test_an_impossible_option_is_refused_before_anything_is_written(data, flags, capsys):
    assert command('fit', data, *flags.split()) == 2
    assert capsys.readouterr().err.startswith('error: ') and not Path('work_dirs').exists()


@pytest.mark.slow
@pytest.mark.parametrize(('name', 'least'), [('drive', 70), ('hippocampus', 70), ('dsb2018', 75)])
def test_a_short_fit_learns_real_data(data_root, tmp_path, name, least):
    assert fit(data_root / name, 15, tmp_path / 'run', steps=400)[0].scores['dice'] > least
