"""The trained weights from which a fit starts."""

import dataclasses
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from mm_ssm.engine import CheckpointError, find_checkpoint, read_checkpoint
from mm_ssm.engine.folders import ZOO
from mm_ssm.engine.loading import read_description
from mm_ssm.layers import GEOSEMBA_ARCHS
from mm_ssm.medical import Collection, DataError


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
        model = read_description(path, meta)['model']
        backbone, head = (
            part if isinstance(part := model.get(name), dict) else {} for name in ('backbone', 'decode_head')
        )
        saved = backbone.get('arch')
        # A field that the checkpoint lacks came later, and its default keeps the earlier network.
        saved = dataclasses.asdict(GEOSEMBA_ARCHS['base']) | saved if isinstance(saved, dict) else None
        arch = next((name for name, named in GEOSEMBA_ARCHS.items() if dataclasses.asdict(named) == saved), None)
        if not (arch and backbone.get('ssr', True) and backbone.get('car', True)):
            raise CheckpointError(
                f'{source}: --from needs a whole GeoSemba tiny, small or base. For another model, set load_from in '
                'its own config and run tools/train.py.'
            )
        # A zoo name outlasts the place where the package is installed.
        name = Path(path).stem if Path(path).parent == ZOO else path if '://' in path else str(Path(path).resolve())
        whole = head.get('type') == 'GeoSembaHead' and head.get('arch') == backbone['arch']
        return cls(name, arch, backbone.get('in_channels', 3), whole, frozenset(meta.get('trained_on', ())))

    def for_channels(self, channels: int) -> 'Start':
        """Only a backbone's `init_cfg` adapts the first layer."""
        return dataclasses.replace(self, whole=self.whole and channels == self.channels)

    def hold_out_unseen(self, data: Collection, sides: list[str]) -> list[str]:
        """Move the groups that these weights were trained on into training, and others out of it in their place."""
        rows = list(zip(data.cases, data.groups, sides, strict=True))
        seen = {group for case, group, _ in rows if data.checksums[case] in self.trained_on}
        # A dataset's authors may have put one image on two sides.
        leaking = self.trained_on - {data.checksums[case] for case, _, side in rows if side == 'train'}
        leaks = [case for case, _, side in rows if side != 'train' and data.checksums[case] in leaking]
        if not leaks:
            return sides
        placed = {group: 'train' if group in seen else side for _, group, side in rows}
        wanted, held = Counter(sides), Counter(placed[group] for group in data.groups)
        for group, size in Counter(group for _, group, side in rows if side == 'train' and group not in seen).items():
            emptiest = min(('test', 'val'), key=lambda side: held[side] / max(wanted[side], 1))
            if held[emptiest] < wanted[emptiest]:
                placed[group] = emptiest
                held[emptiest] += size
        if any(case.split for case in data.cases) or not (held['val'] and held['test']):
            raise DataError(
                f'{leaks[0].image}: {self.source} was trained on {len(leaks)} of the validation and test cases, such '
                'as this one, and no others can take their place. Add cases that it has not seen, or leave out --from.'
            )
        return [placed[group] for group in data.groups]
