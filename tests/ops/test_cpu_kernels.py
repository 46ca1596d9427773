"""What only the Numba back ends have: their vector maths, their threads and their cache."""

import multiprocessing
import sys

import numba
import numpy as np
import pytest
import torch

from mm_ssm.ops.affinity_aggregate.numba_cut import selection_network
from mm_ssm.ops.cpu import jit, threads
from mm_ssm.ops.cpu.simd import exp2, load, store


@numba.njit
def exp2_in_place(rows):
    for i in range(len(rows)):
        store(rows, i, 0, exp2(load(rows, i, 0, 8)))


@numba.njit(nogil=True)
def halve(part, parts, numbers):
    if numbers[part] < 0:
        raise ValueError('negative')
    numbers[part] /= 2


@pytest.fixture(params=['openmp', 'pool'])
def either_launcher(request, monkeypatch):
    if request.param == 'pool':
        monkeypatch.setattr(threads, '_start_openmp', None)


def test_exp2_is_right_to_two_rounding_steps():
    x = np.linspace(-125, 127, 80_000, dtype=np.float32).reshape(-1, 8)
    expected = np.exp2(x.astype(np.float64))
    exp2_in_place(x)
    np.testing.assert_allclose(x, expected, rtol=2.4e-7)


def test_exp2_at_the_edges():
    x = np.float32([[0, -127, -1e30, -np.inf, 128, 1e30, np.inf, np.nan]])
    exp2_in_place(x)
    np.testing.assert_array_equal(x, [[1, 0, 0, 0, np.inf, np.inf, np.inf, np.nan]])


@pytest.mark.parametrize('count', range(1, 14))
def test_selection_network_finds_every_rank(count):
    """A network that is right for every input of zeros and ones is right for all inputs."""
    patterns = np.arange(2**count) >> np.arange(count)[:, None] & 1
    for keep in range(1, count + 1):
        rows = patterns.copy()
        for i, j in selection_network(count, keep):
            rows[i], rows[j] = rows[i] | rows[j], rows[i] & rows[j]
        np.testing.assert_array_equal(rows[keep - 1], patterns.sum(0) >= keep)


def test_parts_follow_torchs_thread_count_and_the_amount_of_work(monkeypatch):
    monkeypatch.setattr(torch, 'get_num_threads', lambda: 5)
    assert [threads.count_parts(*work) for work in ((100, 1.0), (3, 1.0), (100, 1e-9))] == [5, 3, 1]


def test_every_part_runs_once(either_launcher):
    numbers = np.ones(7)
    threads.run_parts(halve, 7, numbers)
    assert numbers.tolist() == [0.5] * 7


def test_error_in_a_part_reaches_the_caller(either_launcher):
    with pytest.raises(ValueError, match='negative'):
        threads.run_parts(halve, 2, np.array([1.0, -1.0]))


@pytest.mark.parametrize('was_flushing', [False, True])
def test_denormals_are_flushed_inside_a_kernel_only(was_flushing):
    numbers, halved_by_torch = np.full(2, sys.float_info.min), torch.full((2**17,), torch.finfo().tiny)
    threads.run_parts(halve, 2, np.ones(2))  # compiles
    if not torch.set_flush_denormal(was_flushing):
        pytest.skip('this processor cannot flush denormals')
    try:
        threads.run_parts(halve, 2, numbers)
        halved_by_torch /= 2
    finally:
        torch.set_flush_denormal(False)
    assert numbers.tolist() == [0, 0]
    assert (halved_by_torch == 0).any() == was_flushing


@pytest.mark.skipif('fork' not in multiprocessing.get_all_start_methods(), reason='no fork')
@pytest.mark.filterwarnings('ignore:.*fork.*:DeprecationWarning')
def test_forked_child_may_use_several_threads():
    threads.run_parts(halve, 2, np.ones(2))
    child = multiprocessing.get_context('fork').Process(target=threads.run_parts, args=(halve, 2, np.ones(2)))
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


def test_kernel_runs_where_no_cache_can_be_written():
    homeless = {}
    exec('def double(x): return 2 * x', homeless)  # Numba finds no cache folder for code without a file
    assert jit.kernel(homeless['double'])(21) == 42
