"""Which mask belongs to which image."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from .entries import Entry, join_channels
from .files import is_prediction
from .layouts import IMAGE_AFFIX, ROLE_WORD, Layout, bare_mask

LAST_WORD = re.compile(r'[ ._-][^ ._-]+$')


class Matcher:
    """Finds each mask's image: by the same name, then by looser ones, then by the folder of a case."""

    def __init__(self, images: Sequence[Entry], masks: Sequence[Entry], layout: Layout) -> None:
        self.strip = re.compile(layout.strip, re.IGNORECASE)
        keys = {image.key(image.stem) for image in images}
        self.fold = len(set(map(str.casefold, keys))) == len(keys)
        self.problems: list[str] = []

        self.images = self._distinct(self._with_channels(images, masks))
        self.exact = {self.key(image, image.stem): index for index, image in enumerate(self.images)}
        self.loose = self._unique([self.key(image, IMAGE_AFFIX.sub('', image.stem))] for image in self.images)
        self.masks_of: dict[int, list[Entry]] = defaultdict(list)
        self._by_guess([mask for mask in self._distinct(masks) if not self._by_name(mask)], masks)
        self.problems[:0] = [
            f'{image.path}: this image has no mask.'
            for index, image in enumerate(self.images)
            if not self.masks_of[index] and not is_prediction(image.path)
        ]

    def key(self, entry: Entry, stem: str) -> str:
        key = entry.key(self.strip.sub('', stem))
        return key.casefold() if self.fold else key

    def _with_channels(self, images: Sequence[Entry], masks: Sequence[Entry]) -> list[Entry]:
        named = {self.key(mask, stem) for mask in masks for stem in (mask.stem, bare_mask(mask.stem))}
        one_mask = self._unique([self.key(mask, '')] for mask in masks if mask.place)  # as p/lesion_mask beside p/t1

        def is_channel(image: Entry, base: str, suffix: str) -> bool:
            key = self.key(image, base)
            return self.key(image, image.stem) not in named and (
                key in named or (key in one_mask and not suffix.isdecimal())
            )

        return join_channels(images, is_channel)

    def _by_guess(self, left: Sequence[Entry], masks: Sequence[Entry]) -> None:
        """Give the masks that are left to images that have none yet."""
        if not left:
            return
        wanting = {index for index in range(len(self.images)) if not self.masks_of[index]}
        plain = self._unique([self.key(image, ROLE_WORD.sub('', image.stem))] for image in self.images)
        alone = self._unique([self.key(image, '')] for image in self.images)
        below = self._unique(
            {self.key(replace(image, place=image.place[: depth + 1]), '') for depth in range(len(image.place))}
            for image in self.images
        )
        # Two endings could be two observers.
        one_ending = len({''.join(LAST_WORD.findall(bare_mask(mask.stem).casefold())) for mask in masks}) == 1
        for mask in left:
            folder, bare = self.key(mask, ''), bare_mask(mask.stem)
            guesses = (
                self.exact.get(self.key(mask, re.sub(r'[ _-]\d{1,3}$', '', mask.stem))),  # x_1.png, x_2.png
                plain.get(self.key(mask, ROLE_WORD.sub('', mask.stem))),  # x_mask_01 for x_img_01
                self.exact.get(self.key(mask, LAST_WORD.sub('', bare))) if one_ending else None,  # x_lesion, x.jpg
                alone.get(folder) if mask.place and len(alone) == len(self.images) else None,
                below.get(self.key(mask, bare)),  # masks/x.nii for the one series in images/x/study/series
            )
            # Last, masks/x/*.png, or anything beside x/x.png or x/image.png.
            index = next((i for i in guesses if i in wanting), self.loose.get(folder) if mask.place else None)
            if index is None:
                self.problems.append(f'{mask.path}: this mask has no image.')
            else:
                self.masks_of[index].append(mask)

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
    def _unique(keys: Iterable[Iterable[str]]) -> dict[str, int]:
        """The keys that only one item has, each with that item's position."""
        pairs = [(key, index) for index, own in enumerate(keys) for key in own]
        counts = Counter(key for key, _ in pairs)
        return {key: index for key, index in pairs if counts[key] == 1}
