"""From a module to an ONNX graph of standard operators."""

import copy
import io
import warnings

import onnx
import torch
import torch.onnx.utils
from torch import Tensor, nn

from ..layers import SASS
from ..layers.maps import average_pool, to_nchw, to_nhwc
from .fourier import MatrixSASS
from .kernels import OPSET, expand


class _MatrixPool(nn.Module):
    """ONNX has no adaptive pooling, which UperNet's pyramid uses."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.size = size

    def forward(self, x: Tensor) -> Tensor:
        return to_nchw(average_pool(to_nhwc(x), self.size))


def _replace_layers(module: nn.Module) -> nn.Module:
    if isinstance(module, SASS):
        return MatrixSASS(module)
    if isinstance(module, nn.AdaptiveAvgPool2d) and isinstance(module.output_size, int):
        return _MatrixPool(module.output_size)
    for name, child in module.named_children():
        setattr(module, name, _replace_layers(child))
    return module


def trace(
    module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], axes: dict[str, dict[int, str]]
) -> onnx.ModelProto:
    """`axes` names the dynamic axes of the inputs and outputs. The module is left as it was."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The tracer warns of every size that it makes a constant. What counts is the check of the result.
        warnings.simplefilter('ignore')
        # This is the tracing exporter in every torch from 2.1 on; `torch.onnx.export` changes its default.
        torch.onnx.utils.export(
            _replace_layers(copy.deepcopy(module)).eval().requires_grad_(False),
            tuple(inputs.values()),
            file,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=axes,
            opset_version=OPSET,
        )
    model = onnx.load_from_string(file.getvalue())
    _narrow_fill_values(model.graph)
    _share_constants(model.graph)
    return expand(model)


def _narrow_fill_values(graph: onnx.GraphProto) -> None:
    """torch 2.1 writes a Python float in `torch.where` as a float64, beside a float32 tensor."""
    choices = {name for node in graph.node if node.op_type == 'Where' for name in node.input}
    for node in graph.node:
        if node.op_type == 'Constant' and node.output[0] in choices:
            value = node.attribute[0].t
            if value.data_type == onnx.TensorProto.DOUBLE:
                value.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(value).astype('f')))


def _share_constants(graph: onnx.GraphProto) -> None:
    """The tracer copies a constant for each use, and all the blocks of a stage use the same Fourier matrices."""
    names: dict[bytes, str] = {}
    for node in graph.node:
        if node.op_type == 'Constant' and len(node.attribute[0].t.raw_data) > 1024:
            first = names.setdefault(node.attribute[0].t.SerializeToString(), node.output[0])
            if first != node.output[0]:
                node.CopyFrom(onnx.helper.make_node('Identity', [first], list(node.output)))
