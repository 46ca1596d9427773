"""Finding the checkpoint that a run's folder or a zoo name stands for."""

import re
import zipfile
from pathlib import Path

from .errors import CheckpointError

ZOO = Path(__file__).parents[1] / 'zoo'
POINTER = 'last_checkpoint'
PUBLISHED = re.compile(r'-[0-9a-f]{8}$')


def find_checkpoint(source: str | Path) -> str:
    """A run's folder stands for its best checkpoint, or else its last. A file or a URL stands for itself."""
    path = Path(source).expanduser()
    if path.is_dir():
        # A run that was killed while it replaced its best checkpoint leaves both, and the later one is the better.
        best = {file.stem.rstrip('0123456789'): file for file in saved_files(path, 'best')}
        if len(best) > 1:
            names = ', '.join(file.name for file in best.values())
            raise CheckpointError(f'{source}: holds several best checkpoints ({names}). Name the one to use.')
        if found := next(iter(best.values()), None) or latest_checkpoint(path):
            return str(found)
        raise CheckpointError(f'{source}: holds no checkpoint (best_*.pth, epoch_*.pth or iter_*.pth).')
    if path.exists() or str(source) != path.name or ':' in path.name or path.suffix in ('.pth', '.pt'):
        return str(source)
    zoo = {name: file for file in sorted(ZOO.glob('*.pth')) for name in (file.stem, PUBLISHED.sub('', file.stem))}
    if path.name not in zoo:
        names = ', '.join(name for name in zoo if not PUBLISHED.search(name)) or 'none'
        raise CheckpointError(f'{source}: no such checkpoint, run folder or zoo name. The zoo has: {names}.')
    return str(zoo[path.name])


def latest_checkpoint(folder: str | Path) -> Path | None:
    """The last whole checkpoint of a run, also if its folder has moved or it died before `last_checkpoint` changed."""
    pointer, files = Path(folder, POINTER), saved_files(folder, 'epoch', 'iter')
    if pointer.is_file():
        named = Path(pointer.read_text(errors='replace').strip())
        # The path itself serves a CheckpointHook with an out_dir.
        for file in (Path(folder, named.name), named):
            if file.is_file() and zipfile.is_zipfile(file):
                # Files from before the pointer are ahead of it only if the user went back to an earlier checkpoint.
                written = pointer.stat().st_mtime_ns
                files = [
                    file,
                    *(new for new in files if _step(new) > _step(file) and new.stat().st_mtime_ns >= written),
                ]
                break
    return next(filter(zipfile.is_zipfile, reversed(files)), None)  # a truncated file lacks the archive's index


def saved_files(folder: str | Path, *kinds: str) -> list[Path]:
    """A run's checkpoints of the kinds 'best', 'epoch' or 'iter', earliest first."""
    files = (file for kind in kinds for file in Path(folder).glob(f'{kind}_*.pth'))
    return sorted((file for file in files if _step(file) >= 0 and not PUBLISHED.search(file.stem)), key=_step)


def _step(file: Path) -> int:
    return int(found[0]) if (found := re.search(r'\d+$', file.stem)) else -1
