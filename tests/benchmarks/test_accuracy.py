import numpy as np
import pytest

from benchmarks import accuracy, accuracy_tables
from mm_ssm.medical.phantoms import write_phantoms
from mm_ssm.segmentation.planning import Device
from tests.isolation import isolated_run  # noqa: F401


def test_a_restart_skips_what_is_finished(tmp_path, monkeypatch, capsys):
    write_phantoms(tmp_path / 'data/busi', 8, 40)
    arguments = [tmp_path / 'data', '--only', 'busi', '--minutes', 0.01, '--results', tmp_path, '--work-dir', tmp_path]
    measure, done = accuracy.measure, []

    def interrupted(run, *rest):
        done.append(run)
        if len(done) == 2:
            raise KeyboardInterrupt
        return measure(run, *rest)

    monkeypatch.setattr(accuracy, 'measure', interrupted)
    with pytest.raises(KeyboardInterrupt):
        accuracy.main(list(map(str, arguments)))
    accuracy.main(list(map(str, arguments)))
    assert [run.model for run in done] == ['DynUNet', 'GeoSemba', 'GeoSemba', 'GeoSemba']
    rows = list(accuracy.saved_rows(tmp_path / 'comparison.csv').values())
    assert len(rows) == 3 and rows[0]['parameters'] != rows[1]['parameters']
    for row in rows:
        assert np.array(row['dice_by_case'].split(), float).mean() == pytest.approx(float(row['dice']), abs=0.02)
    assert (tmp_path / 'comparison.md').read_text() in capsys.readouterr().out


@pytest.mark.parametrize('device', [Device(1), Device(64), Device(8, gpu_bytes=10**10)])
@pytest.mark.parametrize(('table', 'side'), [('ablation', 128), ('distillation', 96)])
def test_a_run_of_so_many_steps_has_its_model_and_size_anywhere(tmp_path, monkeypatch, device, table, side):
    write_phantoms(tmp_path / 'data', 8, 160)
    monkeypatch.setattr(Device, 'find', lambda: device)
    cfg = accuracy.plan(next(accuracy.runs(table, 1, 5)), tmp_path / 'data', tmp_path)
    assert (cfg.model.backbone.arch, cfg.size) == ('tiny', (side, side))


def test_a_gain_is_paired_and_each_dataset_counts_alike():
    def row(dataset, scores):
        return dict(dataset=dataset, dice_by_case=' '.join(map(str, scores)))

    few, many = np.array([10.0, 90.0]), np.linspace(0, 80, 50)
    rows = [
        row(name, scores + gain * times)
        for times in (0, 1, -1)
        for name, scores, gain in (('a', few, 1), ('b', many, 3))
    ]
    mean = accuracy_tables.comparison(rows).splitlines()[-1]
    assert mean.startswith('| Mean | 45.0 (') and mean.endswith('| +2.0 (+2.0 to +2.0) | -2.0 (-2.0 to -2.0) |')
