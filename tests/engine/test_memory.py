import platform
import subprocess
import sys

import pytest

from mm_ssm.engine import memory

# In a process of its own, because the setting cannot be undone.
STEPS = """
import resource, runpy, sys
if len(sys.argv) > 1:
    runpy.run_path(sys.argv[1])['keep_freed_memory']()
for _ in range(3):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    activations = [b'x' * 2**20 for _ in range(64)]
    del activations
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != 'glibc', reason="the setting is glibc's")
def test_a_later_step_faults_no_pages_in():
    plain, kept = (
        int(subprocess.check_output([sys.executable, '-c', STEPS, *path])) for path in ([], [memory.__file__])
    )
    assert kept < plain / 10
