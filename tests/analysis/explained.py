"""Small models of every host, with weights far from their start, at which some branches do next to nothing."""

import copy

import numpy as np
import torch
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.registry import MODELS, init_default_scope
from PIL import Image

import mm_ssm.classification
import mm_ssm.segmentation  # noqa: F401
from mm_ssm.engine import load_config, load_model
from mm_ssm.engine.description import describe
from mm_ssm.medical import Reading, read_scan
from tests.dense import small

ARCH = dict(width=8, groups=2, states=4, support=4, key_size=3, head_width=4, mlp_ratio=1, prototypes=3)
GEOSEMBA = dict(type='GeoSemba', arch=dict(ARCH, depths=(2, 1, 0, 1), decoder_depths=(1, 0, 0, 0)))
PYRAMID = dict(stem_width=4, widths=(8, 8, 16, 16), depths=(1, 1, 1, 1), heads=(1, 1, 2, 2), ffn_ratios=(1,) * 4)
HYBRID = dict(type='HAMSA', arch=PYRAMID, img_size=48, attention_stages=(2,))
PLAIN = dict(type='PlainHAMSA', arch=dict(width=16, layers=2, heads=2, patch_size=8), img_size=32)
COLOURS = dict(mean=[120.0, 110.0, 90.0], std=[60.0, 50.0, 70.0])
RESIZE = dict(type='Resize', scale=(62, 45), interpolation='area')
WINDOWS = dict(mode='slide', crop_size=(32, 40), stride=(24, 30))


def segmentor(steps=(RESIZE,), backbone=GEOSEMBA, head=None, preprocessor=None, loader=None, **model):
    preprocessor = dict(COLOURS, type='MedicalDataPreProcessor', bgr_to_rgb=True) | (preprocessor or {})
    ablations = {key: backbone[key] for key in ('ssr', 'car') if key in backbone}
    head = head or dict(type='GeoSembaHead', arch=backbone['arch'], num_classes=3, **ablations)
    model = dict(type='EncoderDecoder', test_cfg=dict(mode='whole')) | model
    return dict(
        default_scope='mmseg',
        model=dict(model, data_preprocessor=preprocessor, backbone=backbone, decode_head=head),
        test_pipeline=[dict(type='LoadImageFromFile', **loader or {}), *steps, dict(type='PackSegInputs')],
    )


def classifier(steps=(), backbone=HYBRID, head='HAMSAClsHead', width=16, **model):
    head, preprocessor = dict(type=head, in_channels=width, num_classes=10), dict(COLOURS, to_rgb=True)
    return dict(
        default_scope='mmpretrain',
        model=dict(model, type='ImageClassifier', data_preprocessor=preprocessor, backbone=backbone, head=head),
        test_pipeline=[dict(type='LoadImageFromFile'), *steps, dict(type='PackInputs')],
    )


def detector(name):
    options = small.detector_model(name) | {'test_dataloader.dataset.pipeline.1.scale': (100, 60)}
    return load_config(small.DETECTORS[name], options)


def save(folder, settings, reading=None, example=None):
    cfg = settings if isinstance(settings, Config) else Config(settings)
    init_default_scope(cfg.default_scope)
    torch.manual_seed(0)
    model = MODELS.build(copy.deepcopy(cfg.model))
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    if cfg.default_scope == 'mmseg':  # so that no class wins everywhere
        example = torch.randn(1, model.backbone.in_channels, 32, 32) if example is None else example
        with torch.no_grad():
            model.decode_head.conv_seg.bias -= model.eval()(example, mode='tensor').mean((0, 2, 3))
    dataset_meta = dict(classes=['ground', 'lésion'], reading=(reading or Reading()).to_dict())
    meta = dict(description=describe(cfg, model), dataset_meta=dataset_meta)
    torch.save(dict(state_dict=dict(model.state_dict()), meta=meta), folder / 'model.pth')
    return folder / 'model.pth'


def load(folder, settings, reading=None):
    return load_model(save(folder, settings, reading))


def picture(folder, height=53, width=70, name='scan.png'):
    coarse = np.random.default_rng(0).integers(0, 256, (7, 9, 3), np.uint8)
    Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC).save(folder / name)
    return folder / name


@torch.no_grad()
def watch(loaded, path):
    """The host's own prediction, and each call's (input, output) for the backbone and every block."""
    calls, hooks = {}, []
    for name, module in loaded.model.named_modules():
        if name == 'backbone' or type(module).__name__ in ('CPMBlock', 'HAMSABlock', 'ClassAttentionBlock'):
            seen = calls[name] = []
            hooks.append(module.register_forward_hook(lambda _, x, y, seen=seen: seen.append((x[0].clone(), y))))
    image = read_scan(path).slice(0)
    item = dict(img=image, img_shape=image.shape[:2], ori_shape=image.shape[:2], img_id=0, img_path='')
    pipeline = loaded.pipeline(skip=('LoadImageFromFile', 'LoadAnnotations'))
    (sample,) = loaded.model.test_step(pseudo_collate([pipeline(item)]))
    for hook in hooks:
        hook.remove()
    return sample, calls
