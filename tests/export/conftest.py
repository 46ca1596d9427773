import onnxruntime
import pytest

from tests.isolation import isolated_run  # noqa: F401


@pytest.fixture
def session():
    def start(graph):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        source = graph.SerializeToString() if hasattr(graph, 'SerializeToString') else str(graph)
        return onnxruntime.InferenceSession(source, options, providers=['CPUExecutionProvider'])

    return start
