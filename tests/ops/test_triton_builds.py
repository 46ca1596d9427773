"""Every launch configuration compiles for Ampere and Hopper."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

# An A100 gives a block 163 KB and an H100 227, but the consumer cards that run the sm_80 tiles only 99.
SHARED_BYTES = {80: 99 * 1024, 90: 227 * 1024}
AFFINITY_KERNELS = {'aggregate', 'token_gradients', 'support_gradients'}
SCAN_KERNELS = {'sweep_states', 'carry', 'sweep_along', 'sweep_against', 'add_shares'}


@pytest.fixture(scope='module')
def builds():
    pytest.importorskip('triton', '3.6')
    environment = {**os.environ, 'TRITON_INTERPRET': '0', 'PYTHONPATH': os.pathsep.join(sys.path)}

    def build(capability):
        command = [sys.executable, Path(__file__).with_name('compile_kernels.py'), str(capability)]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return [json.loads(line) for line in result.stdout.splitlines()]

    with ThreadPoolExecutor() as pool:
        return dict(zip(SHARED_BYTES, pool.map(build, SHARED_BYTES), strict=True))


@pytest.mark.parametrize('capability', SHARED_BYTES)
def test_every_kernel_fits_shared_memory(builds, capability):
    assert {build['kernel'] for build in builds[capability]} == AFFINITY_KERNELS | SCAN_KERNELS
    assert [build for build in builds[capability] if build['shared'] > SHARED_BYTES[capability]] == []


@pytest.mark.parametrize('capability', SHARED_BYTES)
def test_the_affinity_uses_tensor_cores(builds, capability):
    assert {build['mma'] for build in builds[capability] if build['kernel'] in AFFINITY_KERNELS} == {True}


def test_warpgroup_products_serve_only_the_shapes_checked_on_a_card(builds):
    assert {(build['R2'], build['wgmma']) for build in builds[90]} == {(None, False), (256, False), (1024, True)}
