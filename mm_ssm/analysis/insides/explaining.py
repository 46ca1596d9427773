"""From a model and an image to an `Explanation`."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch

from ...engine import CheckpointError, LoadedModel, usable_device
from ...medical import DataError, Scan, Source, list_inputs, read_scan
from .choices import check_point, choose_point, choose_slice
from .explanation import Explanation
from .frames import Frame, window_around
from .subjects import Subject, load_subject
from .tracing import borrowed, trace

MAX_PIXELS = 2**23  # of one pass through the network, whose backward pass needs far more memory than a prediction


@torch.inference_mode(False)
def explain(
    model: str | Path | LoadedModel,
    image: str | Path,
    *,
    config: str | Path | None = None,
    point: Sequence[int] | None = None,
    slice_index: int | None = None,
    blocks: str | Sequence[str] | None = None,
    fields: bool = True,
    device: str | None = None,
) -> Explanation:
    """Run a GeoSemba or HAMSA model on one image, and keep what its blocks computed.

    Args:
        model: A run's folder, a checkpoint, a zoo name, or the result of `load_model`, which is left as it was.
        image: A picture, a volume or a DICOM series.
        config: The model's config, for a checkpoint that does not describe its model.
        point: (x, y) in the image's pixels. By default it is inside what the model found.
        slice_index: Of a volume, from 0.
        blocks: Names of blocks or of what holds them, or 'all'. By default each stage's last.
        fields: False leaves out the receptive fields, which take most of the time.
        device: By default a GPU, if torch sees one.
    """
    subject = Subject(model if isinstance(model, LoadedModel) else load_subject(model, usable_device(device), config))
    sources = list_inputs(image, subject.reading)
    if len(sources) != 1:
        raise DataError(f'{image}: holds {len(sources)} scans. Name one.')
    scan = read_scan(sources[0], subject.reading)
    wanted = [blocks] if isinstance(blocks, str) else blocks
    try:
        with borrowed(subject.model), torch.set_grad_enabled(fields):
            return _explain(subject, sources[0], scan, point, slice_index, wanted)
    except (cv2.error, MemoryError, RuntimeError) as error:  # too small to resize, or too large for the device
        size = ' x '.join(map(str, scan.shape[::-1]))
        raise DataError(f'{sources[0].path}: the model cannot be run at its size, {size} ({error!r:.200}).') from error


def _explain(
    subject: Subject,
    source: Source,
    scan: Scan,
    point: Sequence[int] | None,
    index: int | None,
    wanted: Sequence[str] | None,
) -> Explanation:
    height, width = np.minimum(subject.prepare(scan, 0).shape, subject.windows[0] if subject.windows else MAX_PIXELS)
    if height * width > MAX_PIXELS:
        raise DataError(
            f'{source.path}: the network would take {width} x {height} pixels at once, over the limit of '
            f'{MAX_PIXELS / 1e6:.1f} M. Crop it, or give a --config that resizes it or slides a window.'
        )
    index = choose_slice(subject, scan, source.path, index)
    picture, prepared = scan.pixels[index], subject.prepare(scan, index)
    frame = prepared.frame
    seen = frame.box(prepared.shape).within(Frame().box(picture.shape))
    given = None if point is None else check_point(point, seen, source.path)
    prediction = subject.predict(prepared)
    chosen = given or choose_point(prediction, seen)

    inputs = subject.inputs(prepared)
    row, column = np.clip(frame.index(chosen), 0, np.subtract(prepared.shape, 1)).tolist()
    if subject.windows:
        rows, columns = map(window_around, (row, column), inputs.shape[2:], *subject.windows)
        inputs, frame = inputs[..., rows, columns].clone(), frame.shifted((columns.start, rows.start))
        row, column = row - rows.start, column - columns.start
    blocks = trace(subject, inputs, row, column, wanted)
    for name, block in blocks.items():
        if not all(np.isfinite(values).all() for values in block.arrays.values()):
            raise CheckpointError(f'{subject.path}: gives NaN or infinity at {name}, as after a run that diverged.')

    return Explanation(
        name=Path(source.stem).name,
        model=f'{type(subject.model.backbone).__name__} in {"/".join(Path(subject.path).parts[-2:])}',
        picture=np.array(picture[..., :1] if scan.reading.modalities else picture),
        aspect=scan.spacing[-2] / scan.spacing[-1] if scan.spacing else 1.0,
        slice_index=index if scan.volume else None,
        point=chosen,
        prediction=prediction,
        inputs=inputs[0].cpu().numpy(),
        frame=frame,
        blocks=blocks,
    )
