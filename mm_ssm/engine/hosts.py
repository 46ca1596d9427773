"""What differs between the OpenMMLab hosts, as one row each. Types are named, never imported."""

from dataclasses import dataclass, field
from importlib.util import find_spec
from typing import Any

from mmengine.config import Config

from .errors import ConfigError


@dataclass(frozen=True)
class Host:
    scope: str
    parts: tuple[str, ...] = ()  # the packages that register our own types for it
    loader_defaults: dict[str, Any] = field(default_factory=dict)  # what the host's own scripts add to dataloaders
    drawing_hook: dict[str, Any] = field(default_factory=dict)
    show_dir_argument: str | None = None  # of that hook; without one, the visualizer's save_dir is used
    dump_metric: str | None = 'DumpResults'  # serves --out; without one, the config's metrics get an output_dir
    tta_model: dict[str, Any] | None = None  # for configs without a tta_model
    tta_packing: dict[str, Any] = field(default_factory=dict)  # what that model needs of the last transform


HOSTS = {
    host.scope: host
    for host in (
        Host('mmengine', parts=('mm_ssm.distillation', 'mm_ssm.forecasting')),
        Host(
            'mmseg',
            parts=('mm_ssm.segmentation',),
            drawing_hook=dict(type='SegVisualizationHook', draw=True),
            dump_metric=None,
            tta_model=dict(type='SegTTAModel'),
        ),
        Host(
            'mmdet',
            drawing_hook=dict(type='DetVisualizationHook', draw=True),
            show_dir_argument='test_out_dir',
            dump_metric='DumpDetResults',
            tta_model=dict(type='DetTTAModel', tta_cfg=dict(nms=dict(type='nms', iou_threshold=0.5), max_per_img=100)),
            tta_packing=dict(
                meta_keys=('img_id', 'img_path', 'ori_shape', 'img_shape', 'scale_factor', 'flip', 'flip_direction')
            ),
        ),
        Host(
            'mmpretrain',
            parts=('mm_ssm.classification',),
            loader_defaults=dict(pin_memory=True, collate_fn=dict(type='default_collate')),
            drawing_hook=dict(type='VisualizationHook', enable=True),
            show_dir_argument='out_dir',
            tta_model=dict(type='AverageClsScoreTTA'),
        ),
    )
}


def choose_host(cfg: Config) -> Host:
    """The host that the config's `default_scope` names, or else the one that its model's type comes from."""
    scope = cfg.get('default_scope')
    if scope is None:
        model_type = cfg.model.get('type')
        source = model_type if isinstance(model_type, str) else getattr(model_type, '__module__', '')
        package = cfg.model.get('_scope_') or source.partition('.')[0]
        scope = package if package in HOSTS else 'mmengine'
    host = HOSTS.get(scope, Host(scope))
    if find_spec(scope) is None:
        advice = ' Run mm-ssm doctor for the command that installs it.' if scope in HOSTS else ''
        raise ConfigError(f'{cfg.filename}: its default_scope, {scope}, is not installed.{advice}')
    return host
