"""Finding a folder's images and pairing each with its masks."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from .errors import DataError, raise_problems

EXTENSIONS = ('.png', '.jpg', '.jpeg', '.bmp', '.gif', '.tif', '.tiff')
IMAGE_FOLDERS = ('images', 'image', 'imgs', 'img')
MASK_FOLDERS = ('masks', 'labels', 'annotations', 'gt')
SPLIT_FOLDERS = ('train', 'training', 'val', 'valid', 'validation', 'test', 'testing')
MASK_SUFFIX = re.compile(r'[_-](mask|segmentation|seg|label|gt)([_-]?\d+)?$', re.IGNORECASE)


@dataclass(frozen=True)
class Case:
    """An image and its masks. `name` is the image's path below the image folder, without the extension."""

    name: str
    image: Path
    masks: tuple[Path, ...]


def find_cases(root: str | Path, image_dir: str | None = None, mask_dir: str | None = None) -> list[Case]:
    """List the cases under `root`, sorted by name. Every image needs a mask, and every mask an image.

    Images and masks lie either in two folders, which are found by their usual names unless given, or side by side
    as `x.png`, `x_mask.png`, `x_mask_1.png`.
    """
    root = Path(root).expanduser()
    if not root.is_dir():
        raise DataError(f'{root}: no such folder. Name the images and masks with --cfg-options data_root=FOLDER.')
    if (image_dir is None) != (mask_dir is None):
        raise DataError(f'{root}: name both the image folder and the mask folder, or neither.')
    images_at, masks_at = (root / image_dir, root / mask_dir) if image_dir and mask_dir else _usual_folders(root)

    images = _pictures(images_at)
    if masks_at == images_at:
        masks = {name: images.pop(name) for name in list(images) if MASK_SUFFIX.search(name)}
    else:
        masks = _pictures(masks_at)
    if not images or not masks:
        raise DataError(
            f'{root}: found {len(images)} images and {len(masks)} masks ({", ".join(EXTENSIONS)}). '
            'Expected the folders images/ and masks/, or files such as x.png beside x_mask.png.'
        )
    return _pair(images, masks)


def check_unsplit(root: Path, folders: Iterable[str]) -> None:
    """Refuse to pool folders whose names say that they are the sides of a split."""
    if own_split := sorted(name for name in folders if name.lower() in SPLIT_FOLDERS):
        raise DataError(
            f'{root}: is already split into {", ".join(own_split)}, and a new split would mix them. '
            "Give each dataloader's dataset its own folder as data_root or data_prefix, with split='all'."
        )


def _usual_folders(root: Path) -> tuple[Path, Path]:
    folders = {path.name.lower(): path for path in root.iterdir() if path.is_dir()}
    check_unsplit(root, (path.name for path in folders.values()))
    image_dirs = [folders[name] for name in IMAGE_FOLDERS if name in folders]
    mask_dirs = [folders[name] for name in MASK_FOLDERS if name in folders]
    if not mask_dirs:
        return root, root
    if len(image_dirs) != 1 or len(mask_dirs) != 1:
        raise DataError(
            f'{root}: cannot tell the image folder and the mask folder among {", ".join(sorted(folders))}. '
            'Name them with data_prefix=dict(img_path=..., seg_map_path=...).'
        )
    return image_dirs[0], mask_dirs[0]


def _pictures(folder: Path) -> dict[str, Path]:
    if not folder.is_dir():
        raise DataError(f'{folder}: no such folder.')
    found: dict[str, Path] = {}
    for parent, subfolders, files in os.walk(folder, followlinks=True):
        subfolders[:] = [name for name in subfolders if not name.startswith('.')]
        for path in (Path(parent, file) for file in sorted(files) if not file.startswith('.')):
            if path.suffix.lower() in EXTENSIONS:
                name = path.relative_to(folder).with_suffix('').as_posix()
                if found.setdefault(name, path) != path:
                    raise DataError(f'{path}: differs from {found[name]} only in its extension. Keep one of them.')
    return found


def _pair(images: dict[str, Path], masks: dict[str, Path]) -> list[Case]:
    masks_of = defaultdict(list)
    for name, path in sorted(masks.items()):
        masks_of[name if name in images else MASK_SUFFIX.sub('', name)].append(path)
    raise_problems(
        [f'{images[name]}: this image has no mask.' for name in sorted(images.keys() - masks_of.keys())]
        + [f'{masks_of[name][0]}: this mask has no image.' for name in sorted(masks_of.keys() - images.keys())]
    )
    return [Case(name, images[name], tuple(masks_of[name])) for name in sorted(images)]
