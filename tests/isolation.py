"""mmengine keeps its scope, logger, message hub and visualizer in globals, which would leak from run to run."""

import pytest
from mmengine.logging import MessageHub, MMLogger
from mmengine.registry import DefaultScope
from mmengine.visualization import Visualizer


def forget_runs():
    for manager in (DefaultScope, MessageHub, MMLogger, Visualizer, *Visualizer.__subclasses__()):
        manager._instance_dict.clear()


@pytest.fixture(autouse=True)
def isolated_run():
    forget_runs()
    yield
    forget_runs()
