import mmcv
import numpy as np
import pytest
import torch

from mm_ssm.export.resizing import RESIZERS
from mm_ssm.export.tracing import trace


class Resize(torch.nn.Module):
    def __init__(self, method, as_bytes):
        super().__init__()
        self.method, self.as_bytes = method, as_bytes

    def forward(self, x):
        return RESIZERS[self.method](x, (torch.tensor(48), torch.tensor(64)), self.as_bytes)


@pytest.mark.parametrize(
    ('method', 'dtype'),
    [(method, dtype) for method in RESIZERS for dtype in ('uint8', 'float32')[: 1 + ('cv2' in method)]],
)
def test_one_graph_resizes_any_image_as_the_library_does(session, method, dtype):
    graph = trace(Resize(method, dtype == 'uint8'), {'x': torch.zeros(1, 3, 50, 70)}, ['y'], {'x': {2: 'h', 3: 'w'}})
    run, random = session(graph).run, np.random.default_rng(0)
    whole_ratios = [(48, 64), (96, 128), (144, 256), (24, 32), (96, 64), (1, 1)]
    for size in [*whole_ratios, *random.integers(5, 200, (40, 2))]:
        image = random.uniform(0, 256, (*size, 3)).astype(dtype)
        expected = mmcv.imresize(image, (64, 48), backend=method[0], interpolation=method[1])
        (found,) = run(None, {'x': image.transpose(2, 0, 1)[None].astype('f')})
        difference = abs(found[0].transpose(1, 2, 0) - expected)
        # An exact half may round either way.
        assert difference.max() <= 1 and (difference > 0.02).mean() < 0.02, size
