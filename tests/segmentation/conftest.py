import pytest
from mmengine.registry import init_default_scope

import mm_ssm.segmentation  # noqa: F401
from tests.isolation import isolated_run  # noqa: F401


@pytest.fixture(autouse=True)
def mmseg_scope(isolated_run):  # noqa: F811
    init_default_scope('mmseg')
