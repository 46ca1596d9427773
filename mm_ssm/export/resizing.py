"""OpenCV's and Pillow's resizing, for a graph that takes images of any size.

ONNX's own Resize has no area mode, and differs from both by a grey level in many pixels, which moves a model's logits
by far more than the rest of the export does. So these follow the libraries' arithmetic down to their rounding.
Images are float NCHW tensors, and `as_bytes` says that they stand for uint8 ones. Sizes are 0-d int64 tensors.
"""

from collections.abc import Callable

import PIL
import torch
from torch import Tensor

Size = tuple[Tensor, Tensor]
Taps = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


def size_of(x: Tensor) -> Size:
    """Height and width, which follow the input in a trace."""
    return torch._shape_as_tensor(x)[2], torch._shape_as_tensor(x)[3]


def _count(size: Tensor) -> Tensor:
    return torch.arange(size).float()  # type: ignore[call-overload]


def _bilinear_taps(old: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    """For each new pixel, the first of its two sources and the second one's share."""
    place = ((2 * _count(new) + 1) * old - new) / (2 * new)
    return place.floor().long(), place - place.floor()


def _area_taps(old: Tensor, new: Tensor) -> tuple[Tensor, Tensor]:
    # In float64 and by the reciprocal, as OpenCV has it: where pixel edges meet, its rounding picks the source.
    zoom, pixels = new[None].double() / old[None].double(), _count(new).double()  # the exporter narrows 0-d floats
    step = torch.tensor([2.0], dtype=torch.float64) / (
        zoom + zoom
    )  # onnxruntime would turn x · (1 / zoom) into x / zoom
    first = (pixels * step).long()
    share = (pixels + 1 - (first + 1).double() * zoom).float().clamp(min=0)
    return first, share - share.floor()


def _two_taps(x: Tensor, size: Size, as_bytes: bool, taps: Taps = _bilinear_taps) -> Tensor:
    for axis, old, new in zip((3, 2), size_of(x)[::-1], size[::-1], strict=True):
        first, share = taps(old, new)
        share = share * ((first >= 0) & (first < old - 1)) if axis == 3 else share[:, None]
        a, b = (x.index_select(axis, torch.minimum((first + step).clamp(min=0), old - 1)) for step in (0, 1))
        if not as_bytes:
            x = a * (1 - share) + b * share
            continue
        # Weights of 11 bits; the sums lose 4 bits after the first axis, and each product 16 in the second.
        a, b = (pixels.int() * (2048 * weight).round().int() for pixels, weight in ((a, 1 - share), (b, share)))
        x = _shift(a + b, 4) if axis == 3 else _shift(_shift(a, 16) + _shift(b, 16) + 2, 2).float()
    return x


def _shift(x: Tensor, bits: int) -> Tensor:
    return torch.div(x, torch.tensor(1 << bits, dtype=torch.int32), rounding_mode='trunc')


def _overlaps(old: Tensor, new: Tensor) -> Tensor:
    """(new, old): how much of each new pixel each old one covers."""
    new_edges, old_edges = _count(new)[:, None] * old, _count(old) * new
    return (torch.minimum(new_edges + old, old_edges + new) - torch.maximum(new_edges, old_edges)).clamp(min=0) / old


def _area(x: Tensor, size: Size, as_bytes: bool) -> Tensor:
    (height, width), (new_height, new_width) = size_of(x), size
    means = _overlaps(height, new_height) @ (x @ _overlaps(width, new_width).t())
    if as_bytes:
        # At whole ratios OpenCV scales an exact sum. Halves go to the even number, but upwards if it halves the image.
        cell = ((height // new_height) * (width // new_width)).clamp(min=1).float()
        halving = (height == 2 * new_height) & (width == 2 * new_width)
        scaled_sums = ((means * cell).round() + halving * 0.5) * (torch.tensor(2.0) / (cell + cell))
        means = torch.where((height % new_height == 0) & (width % new_width == 0), scaled_sums, means).round()
    # OpenCV averages only if neither side grows.
    return torch.where((height >= new_height) & (width >= new_width), means, _two_taps(x, size, as_bytes, _area_taps))


def _cubic(t: Tensor) -> Tensor:
    return torch.where(t < 1, (1.5 * t - 2.5) * t * t + 1, (((t - 5) * t + 8) * t - 4) * -0.5 * (t < 2))


def _pillow_bicubic(x: Tensor, size: Size, as_bytes: bool) -> Tensor:
    """A kernel that widens as the image shrinks. Pillow takes bytes only, and rounds after each axis."""

    def weights(old: Tensor, new: Tensor) -> Tensor:
        offsets = (2 * _count(old) + 1) * new - (2 * _count(new)[:, None] + 1) * old
        matrix = _cubic(offsets.abs() / (2 * torch.maximum(old, new)))
        return matrix / matrix.sum(1, keepdim=True)

    def rounded(x: Tensor) -> Tensor:
        return (x + 0.5).floor().clamp(0, 255)

    (height, width), (new_height, new_width) = size_of(x), size
    down, across = weights(height, new_height), weights(width, new_width).t()
    usual = rounded(down @ rounded(x @ across))
    if int(PIL.__version__.partition('.')[0]) < 13:
        return usual
    tall = (height > new_height) & (height - new_height > 2 * (width - new_width))
    return torch.where(tall, rounded(rounded(down @ x) @ across), usual)


# By mmcv's `backend` and `interpolation`.
RESIZERS: dict[tuple[str, str], Callable[[Tensor, Size, bool], Tensor]] = {
    ('cv2', 'bilinear'): _two_taps,
    ('cv2', 'area'): _area,
    ('pillow', 'bicubic'): _pillow_bicubic,
}
