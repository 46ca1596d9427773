"""Which mask belongs to which image."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from .entries import Entry, join_channels
from .files import is_prediction
from .layouts import IMAGE_AFFIX, Layout, bare_mask


class Matcher:
    """Finds each mask's image: by the same name, then by looser ones, then by the folder of a case."""

    def __init__(self, images: Sequence[Entry], masks: Sequence[Entry], layout: Layout) -> None:
        self.strip = re.compile(layout.strip, re.IGNORECASE)
        keys = {image.key(image.stem) for image in images}
        self.fold = len(set(map(str.casefold, keys))) == len(keys)
        self.problems: list[str] = []

        named = {self.key(mask, stem) for mask in masks for stem in (mask.stem, bare_mask(mask.stem))}
        self.images = self._distinct(
            join_channels(
                images,
                lambda image, base, _: self.key(image, image.stem) not in named and self.key(image, base) in named,
            )
        )
        self.exact = {self.key(image, image.stem): index for index, image in enumerate(self.images)}
        self.loose = self._unique([self.key(image, IMAGE_AFFIX.sub('', image.stem)) for image in self.images])
        self.masks_of: dict[int, list[Entry]] = defaultdict(list)

        left = [mask for mask in self._distinct(masks) if not self._by_name(mask)]
        wanting = {index for index in range(len(self.images)) if not self.masks_of[index]}
        alone = self._unique([self.key(image, '') for image in self.images])
        for mask in left:
            folder = self.key(mask, '')
            index = self.exact.get(self.key(mask, re.sub(r'[ _-]\d{1,3}$', '', mask.stem)))  # x_1.png, x_2.png
            if index not in wanting:
                index = alone.get(folder) if mask.place and len(alone) == len(self.images) else None
            if index not in wanting:  # masks/x/*.png, or anything beside x/x.png or x/image.png
                index = self.loose.get(folder) if mask.place else None
            if index is None:
                self.problems.append(f'{mask.path}: this mask has no image.')
            else:
                self.masks_of[index].append(mask)
        self.problems[:0] = [
            f'{image.path}: this image has no mask.'
            for index, image in enumerate(self.images)
            if not self.masks_of[index] and not is_prediction(image.path)
        ]

    def key(self, entry: Entry, stem: str) -> str:
        key = entry.key(self.strip.sub('', stem))
        return key.casefold() if self.fold else key

    def _by_name(self, mask: Entry) -> bool:
        bare = self.key(mask, bare_mask(mask.stem))
        for index in (self.exact.get(self.key(mask, mask.stem)), self.exact.get(bare), self.loose.get(bare)):
            if index is not None:
                self.masks_of[index].append(mask)
                return True
        return False

    def _distinct(self, entries: Sequence[Entry]) -> list[Entry]:
        first: dict[str, Entry] = {}
        for entry in sorted(entries, key=lambda entry: (entry.folders, entry.stem)):
            if (other := first.setdefault(f'{entry.key("")}//{entry.stem}', entry)) is not entry:
                self.problems.append(
                    f'{entry.path}: differs from {other.path} only in its extension. Keep one of them.'
                )
        return list(first.values())

    @staticmethod
    def _unique(keys: Sequence[str]) -> dict[str, int]:
        counts = Counter(keys)
        return {key: index for index, key in enumerate(keys) if counts[key] == 1}
