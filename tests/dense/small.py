"""The shipped UperNet and detector configs, shrunk by options alone."""

import json

import mm_ssm
from tests.scripts import script

UPERNET = mm_ssm.config('hamsa/hamsa-s_upernet_8xb2-160k_ade20k-512x512.py')
DETECTORS = {
    name: mm_ssm.config(f'hamsa/{name}_hamsa-s_fpn_{schedule}_coco.py')
    for name, schedule in (('retinanet', '1x'), ('mask-rcnn', '1x'), ('gfl', 'ms-3x'), ('cascade-mask-rcnn', 'ms-3x'))
}
WIDTHS = [16, 32, 48, 64]
ARCH = dict(stem_width=16, widths=WIDTHS, depths=[1, 1, 1, 1], ffn_ratios=[2, 2, 2, 2])


def under(prefix, **settings):
    return {f'{prefix}.{key}': value for key, value in settings.items()}


def scored(key, value):
    return {f'{split}_{key}': value for split in ('val', 'test')}


def common(size):
    workers = {}
    for split in ('train', 'val', 'test'):
        workers |= under(f'{split}_dataloader', num_workers=0, persistent_workers=False)
    return workers | under('model.backbone.arch', _delete_=True, **ARCH) | {'model.backbone.img_size': size}


def upernet_model(size, channels=16):
    options = common(size) | {'model.data_preprocessor.size': (size, size)}
    options |= under('model.decode_head', in_channels=WIDTHS, channels=channels)
    return options | under('model.auxiliary_head', in_channels=WIDTHS[2], channels=channels)


def upernet(data_root, size=64, channels=16):
    """There are only three images, all in the validation folders."""
    options = upernet_model(size, channels) | {'data_root': str(data_root / 'ade20k/ADEChallengeData2016')}
    train = 'train_dataloader.dataset'
    options |= under(f'{train}.data_prefix', img_path='images/validation', seg_map_path='annotations/validation')
    options |= {f'{train}.pipeline.2.scale': (4 * size, size), f'{train}.pipeline.3.crop_size': (size, size)}
    return options | scored('dataloader.dataset.pipeline.1.scale', (4 * size, size)) | {'train_cfg.max_iters': 2}


def detector_model(name, size=64, channels=32):
    options = common(size)
    if 'rcnn' not in name:
        options |= under('model.neck', in_channels=WIDTHS[1:], out_channels=channels)
        options |= under('model.bbox_head', in_channels=channels, feat_channels=channels, stacked_convs=1)
        return options | under('model.test_cfg', score_thr=0.0, nms_pre=20, max_per_img=5)
    options |= under('model.neck', in_channels=WIDTHS, out_channels=channels)
    options |= under('model.rpn_head', in_channels=channels, feat_channels=channels)
    for branch in ('bbox', 'mask'):
        options[f'model.roi_head.{branch}_roi_extractor.out_channels'] = channels
    options |= under('model.roi_head.mask_head', in_channels=channels, conv_out_channels=channels, num_convs=1)
    for stage in ('.0', '.1', '.2') if 'cascade' in name else ('',):
        options |= under(f'model.roi_head.bbox_head{stage}', in_channels=channels, fc_out_channels=4 * channels)
        options[f'model.train_cfg.rcnn{stage}.sampler.num'] = 32
    for proposals in ('model.train_cfg.rpn_proposal', 'model.test_cfg.rpn'):
        options |= under(proposals, nms_pre=100, max_per_img=50)
    return options | under('model.test_cfg.rcnn', score_thr=0.0, max_per_img=5)


def detector(name, data_root, size=64, channels=32):
    options = detector_model(name, size, channels) | {'data_root': str(data_root / 'coco')}
    scale = [(2 * size, size // 2), (2 * size, size)] if 'ms-3x' in DETECTORS[name] else (2 * size, size)
    options |= {'train_dataloader.dataset.pipeline.2.scale': scale, 'train_dataloader.dataset.indices': 4}
    return options | scored('dataloader.dataset.pipeline.1.scale', (2 * size, size)) | {'train_cfg.max_epochs': 1}


def flags(options, work_dir):
    pairs = [f'{key}={value}' for key, value in options.items()]
    return ['--work-dir', str(work_dir), '--cfg-options', *pairs]


def last_checkpoint(work_dir):
    return (work_dir / 'last_checkpoint').read_text().strip()


def logged_metrics(work_dir):
    """What the one test run in this folder scored."""
    (log,) = work_dir.glob('*/*.json')
    return json.loads(log.read_text())


def train_and_test(config, options, folder, *test_flags):
    assert script('train.py', config, '--no-validate', '--traceback', *flags(options, folder / 'train')) == 0
    checkpoint = last_checkpoint(folder / 'train')
    assert script('test.py', config, checkpoint, '--traceback', *test_flags, *flags(options, folder / 'test')) == 0
    return logged_metrics(folder / 'test')
