"""A plan as the text of a config file, which stands alone and is meant to be read and edited."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jinja2

from .planning import Plan
from .starts import Start

# The arguments of RandomWarp and RandomIntensity.
MILD = dict(degrees=15, zoom=(0.75, 1.4), stretch=1.3), dict(gamma=1.3, contrast=1.25, brightness=0.08)
STRONG = dict(degrees=25, zoom=(0.7, 1.5), stretch=1.5), dict(gamma=1.4, contrast=1.3, brightness=0.1)

# Whatever comes from the user passes through `literal`, and none of it goes into a comment.
TEMPLATE = """\
# Written by mm-ssm fit. tools/train.py and tools/test.py run it as it is.
default_scope = 'mmseg'
custom_imports = dict(imports=['mm_ssm.segmentation'])
runner_type = 'SafeRunner'
randomness = dict(seed={{ seed }})

data_root = {{ data_root }}
data = dict(
    type='MedicalSegDataset',
    data_root=data_root,
    split_file={{ split_file }},
{% for name, value in options.items() %}
    {{ name | safe }}={{ value }},
{% endfor %}
)

size = {{ plan.size }}  # width, height
warp = {{ warp }}
train_pipeline = [
    {{ loader | safe }},
    dict(type='LoadAnnotations'),
{% if plan.crop_scale %}
    # The structures are too thin to survive resizing, so the model sees crops.
    dict(type='RandomPatch', size=size, scale={{ plan.crop_scale }}, **warp),
{% else %}
    dict(type='RandomWarp', size=size, shift={{ 0.15 if plan.strong else 0.1 }}, **warp),
{% endif %}
{% for direction in plan.flips %}
    dict(type='RandomFlip', prob=0.5, direction={{ direction }}),
{% endfor %}
    {{ intensity }},
    dict(type='PackSegInputs'),
]
test_pipeline = [
    {{ loader | safe }},
{% if not plan.crop_scale %}
    dict(type='Resize', scale=size, keep_ratio=False, interpolation={{ 'bilinear' if plan.enlarges else 'area' }}),
{% elif plan.crop_scale < 1 %}
    dict(type='Resize', scale_factor={{ plan.crop_scale }}, keep_ratio=False, interpolation='area'),
{% endif %}
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]

# Whether each image is decoded only once, and to what longer side it is then shrunk. The test split never is.
loading = dict(cache={{ plan.cache }}, max_side={{ plan.max_side }})
train_dataloader = dict(
    batch_size={{ plan.batch }},
    num_workers={{ plan.workers }},
    sampler=dict(type='InfiniteSampler', shuffle=True),
    dataset=dict(data, split='train', pipeline=train_pipeline, empty_slices={{ plan.empty_slices }}, **loading),
)
val_dataloader = dict(
    batch_size={{ plan.val_batch }},
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(data, split='val', pipeline=test_pipeline, **loading),
)
test_dataloader = dict(
    batch_size=1,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(data, split='test', pipeline=test_pipeline),
)
val_evaluator = dict(type='MedicalSegMetric')
test_evaluator = dict(type='MedicalSegMetric', surface=True)

arch = {{ plan.arch }}
detail = {{ plan.detail }}  # the decoder's path to full resolution
model = dict(
    type='BatchedEncoderDecoder',
    data_preprocessor=dict(
        type='MedicalDataPreProcessor',
        mean={{ plan.mean }},
        std={{ plan.std }},
        bgr_to_rgb={{ not modalities }},
        size_divisor=1,
    ),
    backbone=dict(
        type='GeoSemba',
        arch=arch,
        in_channels={{ plan.channels }},
        drop_path_rate={{ plan.drop_path }},
        out_stem=detail,
{% if start and not start.whole %}
        init_cfg=dict(type='Pretrained', checkpoint={{ start.source }}),
{% endif %}
    ),
    decode_head=dict(
        type='GeoSembaHead',
        arch=arch,
        num_classes={{ classes }},
        detail=detail,
        drop_path_rate={{ plan.drop_path }},
        loss_decode=dict(type='DiceBCELoss', dice_weight=1.0, bce_weight=1.0, batch_dice={{ plan.batch_dice }}),
    ),
{% if plan.crop_scale %}
    test_cfg=dict(mode='slide', crop_size={{ plan.size[::-1] }}, stride={{ stride }}),
{% else %}
    test_cfg=dict(mode='whole'),
{% endif %}
)
{% if start and start.whole %}
load_from = {{ start.source }}
{% endif %}

{% if plan.optimiser == 'MuonAdamW' %}
# At the convolutions' learning rate, the CPM blocks do harm. SSR's thin layers are not worth Muon's time.
slow = {name: dict(lr_mult=0.1, muon=name != '.ssr.') for name in ('.ssr.', '.car.', '.project.', '.mlp.')}
exempt = dict(lr_mult=0.1, decay_mult=0.0, muon=False)
{% else %}
slow, exempt = {}, dict(decay_mult=0.0)
{% endif %}
optim_wrapper = dict(
    type='OptimWrapper',
    constructor='MergedGroupsConstructor',
    optimizer=dict(type={{ plan.optimiser }}, lr={{ plan.learning_rate }}, weight_decay={{ plan.weight_decay }}),
    paramwise_cfg=dict(
        norm_decay_mult=0.0,
        bias_decay_mult=0.0,
        custom_keys=dict(slow, A_log=exempt, D_skip=exempt, delta_bias=exempt),
    ),
    clip_grad=dict(max_norm=1.0),
)
# The loop fits a warm-up and a cosine decay to the time that it has. An epoch is an equal part of that schedule.
train_cfg = dict(
    type='TimedTrainLoop', minutes={{ plan.minutes }}, max_iters={{ plan.steps }}, max_epochs={{ plan.epochs }}
)
val_cfg = dict(type='ValLoop')
test_cfg = dict(type='TestLoop')

default_hooks = dict(
    check=dict(type='MedicalSegCheckHook'),
    checkpoint=dict(
        type='CheckpointHook', interval=1, max_keep_ckpts=1, save_best={{ plan.chosen_by }}, rule='greater'
    ),
    logger=dict(type='LoggerHook', interval={{ log_interval }}, log_metric_by_epoch=False),
    visualization=dict(type='SegVisualizationHook'),
)
log_processor = dict(by_epoch=False, window_size={{ log_interval }})
visualizer = dict(type='SegLocalVisualizer', name='visualizer', vis_backends=[dict(type='LocalVisBackend')])
env_cfg = dict(mp_cfg=dict(mp_start_method='fork', opencv_num_threads=0), dist_cfg=dict(backend='nccl'))
"""


def config_text(
    plan: Plan, dataset: Mapping[str, Any], split_file: Path, seed: int, modalities: int, start: Start | None = None
) -> str:
    """`dataset` holds the arguments of `MedicalSegDataset` that say where the data is and how it is read."""
    templates = jinja2.Environment(finalize=literal, trim_blocks=True, keep_trailing_newline=True)
    templates.filters['safe'] = _Code
    grey = ", color_type='grayscale'" if plan.channels == 1 else ''
    warp, intensity = STRONG if plan.strong else MILD
    return templates.from_string(TEMPLATE).render(
        plan=plan,
        seed=seed,
        start=start,
        warp=warp | {'degrees': 180} if plan.turns else warp,
        intensity=dict(type='RandomIntensity', **intensity, colour=1.1 if plan.colour else 1.0),
        data_root=dataset['data_root'],
        split_file=str(split_file.absolute()),
        options={name: value for name, value in dataset.items() if name != 'data_root'},
        classes=len(dataset['metainfo']['classes']),
        modalities=modalities,
        loader=f"dict(type='LoadImageFromFile'{grey})",
        stride=tuple(3 * length // 4 for length in plan.size[::-1]),
        log_interval=min(max(round(5 * plan.minutes), 1), 100),
    )


class _Code(str):
    pass


def literal(value: Any) -> str:
    """Python source for plain data. mmengine fills in `{{ ... }}` before it parses, so strings hold no brace."""
    if isinstance(value, _Code):
        return value
    if isinstance(value, str):
        return repr(value).replace('{', r'\x7b')
    if isinstance(value, Mapping):
        return f'dict({", ".join(f"{name}={literal(item)}" for name, item in value.items())})'
    if isinstance(value, list):
        return f'[{", ".join(map(literal, value))}]'
    if isinstance(value, tuple):
        return f'({", ".join(map(literal, value))}{"," * (len(value) == 1)})'
    return repr(value)
