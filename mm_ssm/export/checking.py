"""Running a graph in onnxruntime beside the host's own pipeline and model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import torch

from .deployed import Deployed
from .steps import ExportError

# No bound on the largest difference would hold: where two scores all but tie, rounding decides CAR's top-K cut.
MAX_ERROR, MIN_SAME_LABELS = 1e-3, 0.999
MAX_IMAGES = 16


@dataclass(frozen=True)
class Agreement:
    images: int
    error: float  # relative RMS, of all their logits
    same_labels: float  # the share of pixels, or of images for a classifier

    def __str__(self) -> str:
        return f'{self.images} images: relative RMS error {self.error:.1e}, {self.same_labels:.3%} of labels equal'


def start_session(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    try:
        return onnxruntime.InferenceSession(graph, options, providers=['CPUExecutionProvider'])
    except Exception as error:  # its errors have no class in common
        raise ExportError(f'onnxruntime {onnxruntime.__version__} refuses the graph: {error}') from error


def check(graph: bytes, deployed: Deployed, images: Iterable[np.ndarray]) -> Agreement:
    session, totals, count = start_session(graph), np.zeros(4), 0
    for image in images:
        # Neither batch has the size of the traced one.
        batch = image[None] if count else np.stack([image, image[::-1], image[:, ::-1]])
        logits, labels = map(torch.from_numpy, session.run(None, {'images': batch}))
        right_logits, right_labels = deployed.expected(batch)
        if deployed.segments and logits.shape[1] == 1:
            logits = logits.sigmoid()
        squares = (logits - right_logits).square().sum(), right_logits.square().sum()
        totals += *map(float, squares), int((labels == right_labels).sum()), labels.numel()
        count += len(batch)
    agreement = Agreement(count, float(np.sqrt(totals[0] / max(totals[1], 1e-30))), float(totals[2] / totals[3]))
    if not (agreement.error <= MAX_ERROR and agreement.same_labels >= MIN_SAME_LABELS):
        raise ExportError(f'onnxruntime differs from PyTorch on {agreement}')
    return agreement


def generated_images(deployed: Deployed) -> Iterator[np.ndarray]:
    """Blotches with grain, at sizes that the graph was not traced with if it takes any."""
    random, (height, width) = np.random.default_rng(0), deployed.example
    for size in [deployed.shape] * 2 if deployed.shape else [(height + 59, width + 101), (width + 37, height + 75)]:
        planes = [cv2.resize(random.uniform(20, 235, (7, 7)), size[::-1]) for _ in range(deployed.channels)]
        yield (np.dstack(planes) + random.uniform(-20, 20, (*size, deployed.channels))).astype(deployed.dtype)


def read_images(deployed: Deployed, path: str | Path) -> list[np.ndarray]:
    """An even sample of a file or folder, read as in training; of a volume, the middle slice."""
    from ..medical import Reading, list_inputs, read_scan  # it needs packages that a classifier's user may lack

    reading = deployed.parse_reading(Reading)
    sources, images = list_inputs(Path(path).expanduser(), reading), []
    for source in sources[:: -(-len(sources) // MAX_IMAGES)]:
        scan = read_scan(source, reading)
        image = np.atleast_3d(scan.slice(len(scan.pixels) // 2, grey=deployed.channels == 1))
        if deployed.shape:
            image = np.atleast_3d(cv2.resize(image, deployed.shape[::-1]))
        elif not deployed.takes(image.shape[:2]):
            raise ExportError(
                f"{source.path} is smaller than the model's window, so give the images' size with --shape"
            )
        images.append(np.ascontiguousarray(image[..., ::-1] if deployed.loads_bgr else image, deployed.dtype))
    return images
