"""The trained weights from which a fit starts."""

import dataclasses
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

from mm_ssm.engine import CheckpointError, find_checkpoint, read_checkpoint
from mm_ssm.engine.folders import ZOO
from mm_ssm.engine.loading import read_description
from mm_ssm.layers import GEOSEMBA_ARCHS
from mm_ssm.medical import Collection, DataError
from mm_ssm.medical.splits import assign_folds, assign_splits


@dataclass(frozen=True)
class Start:
    source: str  # as the config names it
    arch: str
    channels: int
    whole: bool  # the decoder too, and not the backbone alone
    trained_on: frozenset[str]

    @classmethod
    def read(cls, source: str | Path) -> 'Start':
        path = find_checkpoint(source)
        meta = read_checkpoint(path)['meta']
        if 'description' not in meta:  # fit has no --config
            raise CheckpointError(
                f'{path}: does not describe its model. Give --from the copy that mm-ssm publish --config CONFIG writes.'
            )
        model = read_description(path, meta)['model']
        backbone, head = (
            part if isinstance(part := model.get(name), dict) else {} for name in ('backbone', 'decode_head')
        )
        saved = backbone.get('arch')
        # A field that the checkpoint lacks came later, and its default keeps the earlier network.
        saved = dataclasses.asdict(GEOSEMBA_ARCHS['base']) | saved if isinstance(saved, dict) else None
        arch = next((name for name, named in GEOSEMBA_ARCHS.items() if dataclasses.asdict(named) == saved), None)
        if not arch or _is_ablated(backbone):
            raise CheckpointError(
                f'{source}: --from needs a whole GeoSemba tiny, small or base. For another model, set load_from in '
                'its own config and run tools/train.py.'
            )
        # A zoo name outlasts the place where the package is installed.
        name = Path(path).stem if Path(path).parent == ZOO else path if '://' in path else str(Path(path).resolve())
        whole = head.get('type') == 'GeoSembaHead' and head.get('arch') == backbone['arch'] and not _is_ablated(head)
        return cls(name, arch, backbone.get('in_channels', 3), whole, frozenset(meta.get('trained_on', ())))

    def for_channels(self, channels: int) -> 'Start':
        """Only a backbone's `init_cfg` adapts the first layer."""
        return dataclasses.replace(self, whole=self.whole and channels == self.channels)

    def sides(self, data: Collection, seed: int, fold: tuple[int, int] | None) -> list[str]:
        """The usual split, or if that would score cases that these weights were trained on, one of the others alone.

        The order is seeded and stratified as ever, and the folds still share their test split.
        """
        usual, seen = data.sides(seed=seed), [data.checksums[case] in self.trained_on for case in data.cases]
        # A dataset's authors may have put one image on two sides. Their split is kept.
        shared = {data.checksums[case] for case in data.cases if case.split == 'train'}
        kept = ('test',) if fold else ('val', 'test')
        official = any(case.split in ('train', None) for case in data.cases)
        fixed = [official and case.split in kept for case in data.cases]
        exposed = [
            index
            for index, case in enumerate(data.cases)
            if seen[index] and (fold or usual[index] != 'train')
            if not (fixed[index] and data.checksums[case] in shared)
        ]
        if not exposed:
            return data.sides(seed=seed, fold=fold)

        groups = set(compress(data.groups, seen))
        free = [index for index, group in enumerate(data.groups) if not (fixed[index] or group in groups)]
        sides = [side if stays else 'train' for side, stays in zip(usual, fixed, strict=True)]
        val, test = (usual.count(side) - sides.count(side) for side in ('val', 'test'))
        if total := max(len(free), val + test):
            ratios = [count / total for count in (total - val - test, val, test)]
            for index, side in zip(free, assign_splits(*_cases(data, free), ratios, seed), strict=True):
                sides[index] = side
        if fold:
            free = [index for index in free if sides[index] != 'test']
            for index, number in zip(free, assign_folds(*_cases(data, free), fold[1], seed), strict=True):
                sides[index] = 'val' if number == fold[0] else 'train'
        stuck = [index for index in exposed if fixed[index]]
        if stuck or not {'val', 'test'} <= set(sides):
            raise DataError(
                f'{data.cases[(stuck or exposed)[0]].image}: {self.source} was trained on {len(stuck or exposed)} of '
                'the validation and test cases, such as this one, and no others can take their place. Add cases that '
                'it has not seen, or leave out --from.'
            )
        return sides


def _is_ablated(part: dict) -> bool:
    return not (part.get('ssr', True) and part.get('car', True))


def _cases(data: Collection, indices: list[int]) -> tuple[list[str], list[int], list[bool]]:
    return [data.cases[i].name for i in indices], [data.groups[i] for i in indices], [data.positive[i] for i in indices]
