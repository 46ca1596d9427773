"""A work folder belongs to one run."""

from contextlib import ExitStack
from pathlib import Path

from filelock import FileLock, Timeout

from .errors import CheckpointError
from .folders import latest_checkpoint, saved_files

# A killed run's loader workers share its lock, and take up to 5 s to notice.
PATIENCE = 6


def lock_folder(work_dir: str, until: ExitStack) -> None:
    try:
        until.enter_context(FileLock(Path(work_dir, '.lock'), timeout=PATIENCE))
    except Timeout as error:
        raise CheckpointError(f'{work_dir}: another run is training there. Choose another --work-dir.') from error
    except NotImplementedError:  # Lustre and some NFS mounts have no locks
        pass


def check_unused(work_dir: str, folder: Path, resume_from: str | None) -> None:
    """Only a run that goes on from one of the folder's own checkpoints may write beside them."""
    earlier = [*saved_files(folder, 'epoch', 'iter', 'best'), *filter(None, [latest_checkpoint(work_dir)])]
    # The pointer of a copied folder may name a file that stayed behind.
    earlier = [file for file in earlier if file.parent.resolve() == folder.resolve()]
    if earlier and not (resume_from and Path(resume_from).expanduser().parent.resolve() == folder.resolve()):
        advice = 'Add --resume, or choose' if latest_checkpoint(work_dir) and not resume_from else 'Choose'
        raise CheckpointError(
            f'{work_dir}: holds {earlier[-1].name} of an earlier run, which this one would overwrite or be '
            f'mistaken for. {advice} another --work-dir.'
        )
