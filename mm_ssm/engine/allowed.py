"""What a description may ask for. A registry imports and calls any dotted `type`, and mmcv evaluates that of an NMS.

A host's type belongs here only if no argument makes it open a file or import a module, other than those refused below.
"""

from collections.abc import Iterator
from typing import Any

from mmengine.registry import MODELS, TRANSFORMS

from .description import LEFT_OUT, NAMES_A_FILE
from .hosts import HOSTS

_HOST_TYPES = {
    'layers': """BN BN1d BN2d SyncBN GN LN LN2d IN Conv Conv2d ReLU ReLU6 LeakyReLU PReLU GELU SiLU Swish Sigmoid
        deconv nearest bilinear""",
    'necks': 'FPN PAFPN ChannelMapper MultiLevelNeck Feature2Pyramid GlobalAveragePooling GeneralizedMeanPooling',
    'segmentation': """EncoderDecoder CascadeEncoderDecoder SegDataPreProcessor UPerHead FCNHead PSPHead FPNHead
        ASPPHead DepthwiseSeparableASPPHead SegformerHead OCRHead""",
    'classification': """ImageClassifier ClsDataPreprocessor ClsHead LinearClsHead StackedLinearClsHead
        MultiLabelLinearClsHead""",
    'detection': """RetinaNet FCOS ATSS GFL FasterRCNN MaskRCNN CascadeRCNN DetDataPreprocessor RetinaHead FCOSHead
        ATSSHead GFLHead RPNHead StandardRoIHead CascadeRoIHead SingleRoIExtractor RoIAlign Shared2FCBBoxHead
        Shared4Conv1FCBBoxHead ConvFCBBoxHead FCNMaskHead AnchorGenerator DeltaXYWHBBoxCoder DistancePointBBoxCoder
        nms soft_nms""",
    'losses': """CrossEntropyLoss LabelSmoothLoss FocalLoss DiceLoss L1Loss SmoothL1Loss IoULoss GIoULoss DIoULoss
        CIoULoss QualityFocalLoss DistributionFocalLoss""",
    'transforms': """LoadImageFromFile LoadAnnotations Resize ResizeEdge ResizeShortestEdge ResizeToMultiple Pad
        CenterCrop EfficientNetCenterCrop Normalize CLAHE RGB2Gray PackSegInputs PackInputs PackDetInputs""",
}
HOST_TYPES = frozenset(' '.join(_HOST_TYPES.values()).split())


def refusals(node: Any, key: Any = '') -> Iterator[str]:
    """All that must not be built in a model's or a pipeline's settings. Import our own types first."""
    if key == 'type':
        if not _is_allowed(node):
            yield f'the type {node!r}'
    elif key == '_scope_':
        if not (isinstance(node, str) and node in HOSTS):
            yield f'the scope {node!r}'
    elif key in LEFT_OUT or key in ('custom_imports', 'train_cfg'):
        if node is not None:
            yield f'the setting {key}'
    elif isinstance(node, dict):
        for name, value in node.items():
            yield from refusals(value, name)
    elif isinstance(node, list | tuple):
        for item in node:
            yield from refusals(item, key)
    elif isinstance(node, str) and node == 'type':  # a part may pass a list of pairs to dict()
        yield f'a type hidden in {key}'
    elif isinstance(node, str) and NAMES_A_FILE.search(node):
        yield f'{key}={node!r}, which names a file or a module'


def _is_allowed(kind: Any) -> bool:
    if not isinstance(kind, str):
        return False
    scope, dot, name = kind.rpartition('.')
    if dot and scope not in HOSTS:
        return False
    entries = (registry.module_dict.get(name) for registry in (MODELS, TRANSFORMS))
    return name in HOST_TYPES or any(getattr(entry, '__module__', '').split('.')[0] == 'mm_ssm' for entry in entries)
