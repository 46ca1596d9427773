"""Real processes that start in a moment: each is forked from a server that has only done the slow imports."""

import multiprocessing
import socket

PROCESSES = multiprocessing.get_context('forkserver')
PROCESSES.set_forkserver_preload(
    ['torch._dynamo', 'mm_ssm.backbones', 'mm_ssm.segmentation', 'mm_ssm.classification', 'mmdet.models', 'pytest']
)


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return str(probe.getsockname()[1])
