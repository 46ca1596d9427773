"""Two real processes, joined by gloo on the loopback interface."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from mmengine.hooks import Hook

from mm_ssm.engine import (
    RunError,
    TestOptions,
    TrainOptions,
    find_checkpoint,
    load_config,
    read_checkpoint,
    run_test,
    run_train,
)
from tests.cli.small_runs import SCORES, write_runs
from tests.engine.toy import toy_config
from tests.isolation import forget_runs
from tests.processes import PROCESSES, free_port

TOOLS = Path(__file__).parents[2] / 'tools'
LOOPBACK = dict(MASTER_ADDR='127.0.0.1', GLOO_SOCKET_IFNAME='lo0' if sys.platform == 'darwin' else 'lo')
pytestmark = pytest.mark.skipif(torch.cuda.device_count() == 1, reason='needs two GPUs or none')


class Record(Hook):
    def after_val_epoch(self, runner, metrics):
        self.validated = metrics


def config(root, host):
    forget_runs()
    return load_config(root / f'{host}.py', {'env_cfg.dist_cfg.timeout': 300}, str(root / host))


def rank_main(rank, port, root):
    os.environ.update(LOOPBACK, RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE='2', MASTER_PORT=port)
    os.chdir(root)
    torch.set_num_threads(1)
    train, results = TrainOptions(launcher='pytorch'), {}
    for host in SCORES:
        # DDP raises at the second step if a parameter got no gradient in the first.
        runner = run_train(config(root, host), train, [record := Record()])
        tested = run_test(config(root, host), TestOptions(str(root / host), launcher='pytorch'))
        weights = {name: value.cpu() for name, value in runner.model.module.state_dict().items()}
        scores = [float(metrics[SCORES[host]]) for metrics in (record.validated, tested)]
        results[host] = dict(weights=weights, scores=scores, steps=runner.iter)
    for what in ('loss', 'gradient'):  # image 0 is in one rank's share only
        with pytest.raises(RunError) as stop:
            settings = {'model.spoil': dict(what=what, index=0), 'train_dataloader.batch_size': 3}
            run_train(toy_config(root / what, **settings), train)
        results[what] = str(stop.value)
    weights = read_checkpoint(find_checkpoint(root / 'mmseg'))['state_dict']
    weights.popitem()
    torch.save(weights, root / f'short{rank}.pth')
    with pytest.raises(RunError) as stop:
        run_test(config(root, 'mmseg'), TestOptions(str(root / f'short{rank}.pth'), launcher='pytorch'))
    results['misfit'] = str(stop.value)
    torch.save(results, root / f'rank{rank}.pt')


@pytest.fixture(scope='module')
def root(tmp_path_factory):
    write_runs(root := tmp_path_factory.mktemp('ranks'))
    torch.multiprocessing.start_processes(rank_main, (free_port(), root), 2, start_method=PROCESSES.get_start_method())
    return root


@pytest.fixture(scope='module')
def ranks(root):
    return [torch.load(root / f'rank{rank}.pt', weights_only=True) for rank in range(2)]


@pytest.mark.parametrize('host', SCORES)
def test_both_ranks_end_with_the_same_weights_and_centres(ranks, host):
    first, second = (rank[host] for rank in ranks)
    torch.testing.assert_close(first['weights'], second['weights'], rtol=0, atol=0)
    updates = {int(value) for name, value in first['weights'].items() if name.endswith('.updates')}
    assert first['steps'] > 1 and updates == (set() if host == 'mmpretrain' else {first['steps']})


@pytest.mark.parametrize('host', SCORES)
def test_two_ranks_score_an_odd_number_of_cases_as_one_does(root, ranks, host):
    alone = run_test(config(root, host), TestOptions(str(root / host)))[SCORES[host]]
    assert 0 < alone < 100
    assert [score for rank in ranks for score in rank[host]['scores']] == pytest.approx([alone] * 4, rel=1e-6)


@pytest.mark.parametrize(('what', 'message'), [('loss', 'the loss is inf'), ('gradient', 'is not finite')])
def test_one_ranks_divergence_stops_both(root, ranks, what, message):
    assert message in ranks[0][what] and ranks[0][what] == ranks[1][what]
    assert not list((root / what).glob('*.pth'))


def test_a_checkpoint_that_does_not_fit_stops_both(ranks):
    assert 'does not fit' in ranks[0]['misfit'] and ranks[0]['misfit'] == ranks[1]['misfit']


# As much of srun as two tasks on this machine need.
SRUN = """#!/usr/bin/env bash
while [[ $1 == --* ]]; do shift; done
export SLURM_NTASKS=2 SLURM_NODELIST=localhost
SLURM_PROCID=1 SLURM_LOCALID=1 "$@" &
SLURM_PROCID=0 SLURM_LOCALID=0 "$@" && wait $!
"""


@pytest.fixture
def script(tmp_path):
    folder = tmp_path / 'a b'
    folder.mkdir()
    (folder / 'srun').write_text(SRUN)
    (folder / 'srun').chmod(0o755)
    toy_config('unused', custom_imports=dict(imports=['tests.engine.toy'])).dump(folder / 'toy.py')
    port = free_port()

    def start(name, *arguments, **variables):
        variables = dict(os.environ, **LOOPBACK, PORT=port, MASTER_PORT=port, OMP_NUM_THREADS='1') | variables
        variables.update(PATH=f'{folder}:{Path(sys.executable).parent}:{os.environ["PATH"]}')
        return subprocess.Popen(
            [TOOLS / name, *arguments], cwd=folder, env=variables, stdout=subprocess.PIPE, text=True
        )

    start.folder = folder
    return start


def finish(process):
    output = process.communicate(timeout=600)[0]
    assert process.returncode == 0
    return output


def test_the_scripts_pass_on_their_arguments_and_variables(script):
    (show := script.folder / 'show').write_text('#!/usr/bin/env bash\nprintf "%s|" "$@"')
    show.chmod(0o755)
    nodes = dict(PYTHON=str(show), NNODES='3', NODE_RANK='2', MASTER_ADDR='head', PORT='7')
    launch = '-m|torch.distributed.run|--nnodes=3|--node_rank=2|--nproc_per_node=4|--master_addr=head|--master_port=7|'
    printed = finish(script('dist_train.sh', 'c d.py', '4', '--cfg-options', 'a=b c', **nodes))
    assert printed == f'{launch}{TOOLS}/train.py|c d.py|--launcher|pytorch|--cfg-options|a=b c|'
    printed = finish(script('dist_test.sh', 'c.py', 'x.pth', '4', '--tta', **nodes))
    assert printed == f'{launch}{TOOLS}/test.py|c.py|x.pth|--launcher|pytorch|--tta|'

    (script.folder / 'srun').write_text(show.read_text())
    job = '--partition=p|--job-name=j|--gres=gpu:8|--ntasks=16|--ntasks-per-node=8|--cpus-per-task=5|'
    job += '--kill-on-bad-exit=1|-t|5|python|-u|'
    for name, arguments, ending in (
        ('train', ['w', '--amp'], '--launcher|slurm|--work-dir|w|--amp|'),
        ('train', ['--amp'], '--launcher|slurm|--amp|'),
        ('test', ['x.pth', '--tta'], 'x.pth|--launcher|slurm|--tta|'),
    ):
        printed = finish(script(f'slurm_{name}.sh', 'p', 'j', 'c.py', *arguments, GPUS='16', SRUN_ARGS='-t 5'))
        assert printed == f'{job}{TOOLS}/{name}.py|c.py|{ending}'


@pytest.mark.slow
@pytest.mark.parametrize('way', ['one node', 'two nodes', 'slurm'])
def test_the_scripts_train_and_test(script, way):
    scoring = ['--out', 'scores.json', '--out-item', 'metrics']
    if way == 'slurm':
        finish(script('slurm_train.sh', 'p', 'j', 'toy.py', 'run', GPUS='2'))
        finish(script('slurm_test.sh', 'p', 'j', 'toy.py', 'run', *scoring, GPUS='2'))
    else:
        nodes = [dict(NNODES='2', NODE_RANK=rank) for rank in '01'] if way == 'two nodes' else [{}]
        each = str(2 // len(nodes))
        for command in (['train', each, '--work-dir', 'run'], ['test', 'run', each, *scoring]):
            for process in [script(f'dist_{command[0]}.sh', 'toy.py', *command[1:], **node) for node in nodes]:
                finish(process)
    last = read_checkpoint(script.folder / 'run/epoch_2.pth')
    assert last['meta']['iter'] == 4  # one process would take 6 steps
    best = last['message_hub']['runtime_info']['best_score']
    assert json.loads((script.folder / 'scores.json').read_text())['error'] == pytest.approx(best)
