"""From a checkpoint to an ONNX file that is known to agree with it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch

from .. import __version__
from ..engine import LoadedModel, load_model, write_atomically
from .checking import Agreement, check, generated_images, read_images
from .deployed import Deployed
from .steps import ExportError
from .tracing import trace


@dataclass(frozen=True)
class Exported:
    path: Path
    input: str  # what `images` must be, in words
    agreement: Agreement


def export_onnx(
    model: str | Path,
    out: str | Path,
    *,
    config: str | Path | None = None,
    shape: Sequence[int] | None = None,
    images: str | Path | None = None,
    force: bool = False,
) -> Exported:
    """Write `out` only if onnxruntime gives what PyTorch does. The arguments are those of `mm-ssm export`."""
    out = Path(out).expanduser()
    if out.suffix != '.onnx' or out.is_dir():
        raise ExportError(f'{out}: --out must name a file that ends in .onnx.')
    if out.exists() and not force:
        raise ExportError(f'{out}: exists. Choose another --out, or replace it with --force.')
    if shape is not None and (len(shape) != 2 or min(shape) < 1):
        raise ExportError(f'--shape must be a height and a width above 0, got {" ".join(map(str, shape))}.')
    loaded = load_model(model, 'cpu', config)
    try:
        deployed = Deployed(loaded, shape)
        samples = generated_images(deployed) if images is None else read_images(deployed, images)
        graph = to_graph(deployed, loaded).SerializeToString()
        agreement = check(graph, deployed, samples)
    except (ExportError, torch.onnx.OnnxExporterError) as error:
        raise ExportError(f'{loaded.path}: not exported: {str(error).splitlines()[0].rstrip(". ")}.') from error
    try:
        with write_atomically(out) as file:
            file.write(graph)
    except OSError as error:
        raise ExportError(f'{out}: cannot be written: {error.strerror}.') from error
    return Exported(out, _describe_input(deployed), agreement)


def to_graph(deployed: Deployed, loaded: LoadedModel) -> onnx.ModelProto:
    size: Sequence[Any] = deployed.shape or ('height', 'width')
    example = torch.from_numpy(np.zeros((2, *deployed.example, deployed.channels), deployed.dtype))
    axes = {axis: name for axis, name in enumerate(('batch', *size)) if isinstance(name, str)}
    graph = trace(deployed, {'images': example}, ['logits', 'labels'], {'images': axes})

    # The tracer loses track of some sizes, and takes others for constants.
    classes = deployed.expected(example[:1].numpy())[0].shape[1]
    place = size if deployed.segments else ()
    shapes: list[list[Any]] = [['batch', classes, *place], ['batch', *place]]
    for output, dims in zip(graph.graph.output, shapes, strict=True):
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, output.type.tensor_type.elem_type, dims))
    graph.producer_name, graph.producer_version = 'mm_ssm', __version__
    facts = dict(classes=list(loaded.dataset_meta.get('classes') or ()), reading=deployed.reading)
    onnx.helper.set_model_props(
        graph, dict(images=_describe_input(deployed), **{name: json.dumps(fact) for name, fact in facts.items()})
    )
    onnx.checker.check_model(graph)
    return graph


def _describe_input(deployed: Deployed) -> str:
    height, width = deployed.shape or ('any height', 'any width')
    text = f'{deployed.dtype} (batch, {height}, {width}, {deployed.channels}){", RGB" * deployed.loads_bgr}'
    if deployed.dtype != np.uint8 or deployed.reading.get('window') or deployed.reading.get('modalities'):
        return f'{text}, brought to the range 0 to 255 as mm_ssm.medical.read_scan does'
    return text
