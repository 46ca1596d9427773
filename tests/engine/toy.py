"""Real backbones, as small as they come, on a task that needs mmengine alone and has no randomness but the order."""

import copy

import torch
from mmengine.config import Config
from mmengine.evaluator import BaseMetric
from mmengine.model import BaseModel
from mmengine.registry import DATASETS, METRICS, MODELS

from mm_ssm.engine import read_checkpoint
from tests.isolation import forget_runs

SMALL = dict(width=4, depths=(1, 0, 0, 1), decoder_depths=(1, 0, 0, 0), states=2, groups=2, support=4, mlp_ratio=1)
BACKBONES = dict(
    GeoSemba=dict(type='GeoSemba', arch=SMALL),
    HAMSA=dict(
        type='HAMSA',
        arch=dict(stem_width=4, widths=(4, 8, 16, 32), depths=(1, 0, 0, 1), heads=(1,) * 4, ffn_ratios=(1,) * 4),
        img_size=32,
    ),
    PlainHAMSA=dict(type='PlainHAMSA', arch=dict(width=32, layers=2, heads=1, ffn_ratio=1, patch_size=8), img_size=32),
)


@MODELS.register_module()
class ToyModel(BaseModel):
    def __init__(self, backbone, spoil=None):
        super().__init__()
        self.backbone = MODELS.build(dict(backbone, out_indices=-1))
        self.head = torch.nn.Linear(32, 1)
        self.spoil, self.dtypes = spoil, set()

    def forward(self, image, index, mode):
        guess = self.head(self.backbone(image)[0].mean((2, 3)))[:, 0]
        self.dtypes.add(guess.dtype)
        error = (guess - image.mean((1, 2, 3))).square()
        if mode != 'loss':
            return error.tolist()
        if self.spoil and self.spoil['index'] in index:
            # The root of 0 is finite, and its gradient is not.
            error = error / 0 if self.spoil['what'] == 'loss' else (error * 0).sqrt()
        return dict(loss=error.mean())


@DATASETS.register_module()
class ToyImages:
    read = []  # the indices that were asked for in this process
    metainfo = dict(classes=('dark', 'bright'))

    def __init__(self, count=6):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.read.append(index)
        noise = torch.randn(3, 40, 40, generator=torch.Generator().manual_seed(index))
        return dict(image=noise + index % 3 - 1, index=index)


@METRICS.register_module()
class ToyError(BaseMetric):
    default_prefix = ''

    def process(self, data_batch, data_samples):
        self.results += data_samples

    def compute_metrics(self, results):
        return dict(error=sum(results) / len(results))


def toy_config(work_dir, backbone='GeoSemba', **changes):
    forget_runs()
    loaders = {
        f'{stage}_dataloader': dict(
            batch_size=2,
            dataset=dict(type='ToyImages', count=6 if stage == 'train' else 3),
            sampler=dict(type='DefaultSampler', shuffle=stage == 'train'),
            collate_fn=dict(type='default_collate'),
        )
        for stage in ('train', 'val', 'test')
    }
    checkpoint = dict(type='CheckpointHook', interval=1, max_keep_ckpts=1, save_best='error', rule='less')
    cfg = Config(
        dict(
            work_dir=str(work_dir),
            model=dict(type='ToyModel', backbone=copy.deepcopy(BACKBONES[backbone])),
            randomness=dict(seed=0),
            optim_wrapper=dict(type='OptimWrapper', optimizer=dict(type='AdamW', lr=0.01)),
            param_scheduler=[dict(type='CosineAnnealingLR', by_epoch=False)],
            train_cfg=dict(by_epoch=True, max_epochs=2),
            val_cfg={},
            test_cfg={},
            val_evaluator=dict(type='ToyError'),
            test_evaluator=dict(type='ToyError'),
            default_hooks=dict(checkpoint=checkpoint),
            **loaders,
        ),
        format_python_code=False,
    )
    cfg.merge_from_dict(changes)
    return cfg


def outcome(folder):
    """All that a finished run leaves that must not depend on how often it was stopped."""
    files = {file.name: read_checkpoint(file) for file in folder.glob('*.pth')}
    return {
        name: dict(
            weights=dict(saved['state_dict']),
            average=saved.get('ema_state_dict', {}),
            optimizer=saved.get('optimizer', {}).get('state', {}),
            schedule=[(item['last_step'], item['_last_value']) for item in saved.get('param_schedulers', ())],
            best=saved['message_hub']['runtime_info'].get('best_score', 0.0),
        )
        for name, saved in files.items()
    }
