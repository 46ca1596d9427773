"""Writing the label maps that a token-labeling config reads."""

import hashlib
import json
from collections import Counter
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dataset import BaseDataset, Compose, default_collate
from mmengine.registry import DefaultScope
from mmpretrain.models import ImageClassifier
from mmpretrain.registry import DATASETS
from rich.progress import track
from torch.utils.data import DataLoader, Dataset

from ..engine import ConfigError, write_atomically
from .label_maps import LabelMapError, map_path, pack_map
from .teacher import cell_logits, reads_cells, window_logits

RECORD = 'teacher.json'


class _Images(Dataset):
    """Whole images at the teacher's size: its own test pipeline would crop them."""

    def __init__(self, teacher: ImageClassifier, paths: list[str], size: int | None) -> None:
        steps = teacher._config.test_dataloader.dataset.pipeline
        load = next((step for step in steps if step['type'] == 'LoadImageFromFile'), None)
        self.paths, self.load = paths, Compose([load or dict(type='LoadImageFromFile')])
        self.rgb = load is None  # mmpretrain's datasets of arrays, such as CIFAR10, are not in BGR order
        rest = Compose([step for step in steps if step is not load])
        self.shape = (size, size) if size else tuple(rest(self._read(0))['inputs'].shape[1:])
        resize = dict(type='Resize', scale=self.shape[::-1], backend='pillow', interpolation='bicubic')
        self.pack = Compose([resize, dict(type='PackInputs')])

    def _read(self, index: int) -> dict[str, Any]:
        try:
            results = self.load(dict(img_path=self.paths[index]))
        except Exception as error:  # mmcv asserts, and OpenCV has an error class of its own
            raise LabelMapError(f'{self.paths[index]}: is missing, or is not an image.') from error
        return {**results, 'img': results['img'][..., ::-1].copy()} if self.rgb else results

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[str, Any]:
        return dict(inputs=self.pack(self._read(index))['inputs'], index=index)


def _training_set(cfg: Config) -> tuple[BaseDataset, str | None]:
    """The config's training images, and the folder in which it looks for their maps."""
    try:
        dataset = cfg.train_dataloader.dataset
        while 'dataset' in dataset:
            dataset = dataset.dataset
        folder = next((step['data_root'] for step in dataset.pipeline if step['type'] == 'WithLabelMap'), None)
        return DATASETS.build({**dataset, 'pipeline': []}), folder
    except Exception as error:  # the host reports a wrong config with any kind of error
        raise ConfigError(f'{cfg.filename}: its training set cannot be built: {error}') from error


def _class_order(teacher: ImageClassifier, dataset: BaseDataset, count: int) -> list[int]:
    """The teacher's id for each of the dataset's classes: the same, unless both have the same names in two orders."""
    if teacher.head.num_classes != count:
        raise LabelMapError(f"The teacher has {teacher.head.num_classes} classes, and the config's head {count}.")
    taught, wanted = list(teacher._dataset_meta.get('classes') or []), list(dataset.metainfo.get('classes') or [])
    reordered = taught != wanted and sorted(taught) == sorted(wanted)
    return [taught.index(name) for name in wanted] if reordered else list(range(count))


def _claim(folder: Path, teacher: ImageClassifier, settings: dict[str, Any]) -> None:
    """Record what makes the maps, so that a later run never adds another teacher's to them."""
    digest = hashlib.sha256()
    for weight in teacher.state_dict().values():
        digest.update(weight.float().cpu().numpy().tobytes())
    record, path = json.dumps({'weights': digest.hexdigest(), **settings}).encode(), folder / RECORD
    if any(folder.glob('*/*.pt')) and not (path.is_file() and path.read_bytes() == record):
        raise LabelMapError(f'{folder}: holds maps from another teacher or other settings. Choose another folder.')
    with write_atomically(path) as file:
        file.write(record)


@torch.no_grad()
def _classify(teacher: ImageClassifier, images: torch.Tensor, windows: bool) -> torch.Tensor:
    try:
        inputs = teacher.data_preprocessor(dict(inputs=images))['inputs']
        return (window_logits if windows else cell_logits)(teacher, inputs)
    except (AssertionError, RuntimeError, ValueError) as error:  # a size that it refuses, or too little memory
        raise LabelMapError(f'The teacher fails on images of {images.shape[3]} x {images.shape[2]}: {error}') from error


def write_label_maps(
    cfg: Config,
    teacher: ImageClassifier,
    out: str | None = None,
    size: int | None = None,
    windows: bool = False,
    batch_size: int = 32,
    workers: int = 0,
) -> str:
    """Write the missing maps of the config's training set, and return a summary. A stopped run can be repeated."""
    with DefaultScope.overwrite_default_scope('mmpretrain'):
        dataset, folder = _training_set(cfg)
        if not (folder := out or folder):
            raise ConfigError(f'{cfg.filename}: has no WithLabelMap step to name the folder of maps. Give --out.')
        order = _class_order(teacher, dataset, cfg.model.head.num_classes)
        labels = {
            item.get('img_path'): item.get('gt_label') for item in map(dataset.get_data_info, range(len(dataset)))
        }
        if None in labels:
            raise ConfigError(f"{cfg.filename}: maps are named after the images' files, and its dataset has none.")
        images = _Images(teacher, list(labels), size)
    maps = {image: map_path(folder, image) for image in labels}
    if (shared := Counter(maps.values()).most_common(1)[0])[1] > 1:
        first, second, *_ = (image for image, path in maps.items() if path == shared[0])
        raise LabelMapError(f'{first} and {second} would share the label map {shared[0]}. Rename one.')
    windows = windows or not reads_cells(teacher)
    images.paths, agreed = [image for image, path in maps.items() if not path.exists()], 0
    loader = DataLoader(images, batch_size, num_workers=workers, collate_fn=default_collate)
    try:
        _claim(Path(folder), teacher, dict(shape=images.shape, windows=windows))
        for batch in track(loader, 'Classifying windows' if windows else 'Classifying cells'):
            logits = _classify(teacher, batch['inputs'], windows)[:, order]
            votes = logits.mean((2, 3)).argmax(1).tolist()
            for index, stored, vote in zip(batch['index'].tolist(), pack_map(logits).cpu(), votes, strict=True):
                image = images.paths[index]
                if not stored.isfinite().all():
                    raise LabelMapError(f"{image}: the teacher's logits are not finite.")
                with write_atomically(maps[image]) as file:
                    torch.save(stored.clone(), file)  # a view would save its whole batch
                agreed += vote == labels[image]
    except OSError as error:
        raise LabelMapError(f'{folder}: cannot be written ({error}).') from error
    summary = f'Wrote {len(images)} label maps to {folder}; {len(maps) - len(images)} were there already.'
    return summary + (f" Averaged, {agreed / len(images):.1%} of them name the image's label." if len(images) else '')
