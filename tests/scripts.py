"""Running a script in this process, which has already spent seconds on importing the hosts."""

import runpy
import sys
from pathlib import Path

import pytest

from tests.isolation import forget_runs

TOOLS = Path(__file__).parents[1] / 'tools'


def script(path, *arguments):
    """As `python path`, where a relative path is one in tools/. Returns the exit code."""
    forget_runs()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, 'argv', [str(path), *map(str, arguments)])
        patch.setenv('LOCAL_RANK', '0')  # the hosts' scripts would leave it set
        try:
            runpy.run_path(str(TOOLS / path), run_name='__main__')
        except SystemExit as stop:
            return stop.code or 0
    return 0
