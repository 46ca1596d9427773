"""Writing the report's two files without costing the user one of theirs."""

import csv
import io
import re
from collections.abc import Mapping
from pathlib import Path

from ..errors import DataError
from ..scoring import Scores
from ..scoring.case import MEASURES

COLUMNS = ('case', 'class', *MEASURES, 'unit', 'truth_pixels', 'predicted_pixels', 'shared_pixels')
# How our own files begin. Without the byte order mark, Excel reads UTF-8 as a local code page.
OPENINGS = {
    'report.html': '<!DOCTYPE html>\n<!-- mm-ssm report -->\n',
    'scores.csv': '\ufeff' + ','.join(f'"{column}"' for column in COLUMNS) + '\r\n',
}
# What a spreadsheet would run, or turn into a number, a date or a truth value.
NOT_TEXT = re.compile(r"\s*[-=+@'#\uff0b\uff0d\uff1d\uff20]|[\t\r\n]|[\d\s.,:/()%$eE+-]+$|(?i:true|false)$")


def check_report_folder(folder: str | Path) -> None:
    """Refuse a folder in which the report would replace anything but an earlier report."""
    folder = Path(folder).expanduser()
    if folder.exists() and not folder.is_dir():
        raise DataError(f'{folder}: is a file, and the report needs a folder.')
    for name, opening in OPENINGS.items():
        path = folder / name
        if path.is_symlink() or (path.exists() and not _begins_with(path, opening.encode())):
            raise DataError(f'{path}: is not as mm-ssm wrote it, so it is kept. Move it, or choose another folder.')


def write_report(
    folder: str | Path,
    scores: Scores,
    title: str = 'Segmentation scores',
    run: str | Path | None = None,
    facts: Mapping[str, object] | None = None,
) -> Path:
    """Write `report.html` and `scores.csv`, and return the page's path. `run` is a work folder, for its curves."""
    from .page import render_page  # matplotlib takes longer to load than most folders take to score

    folder = Path(folder).expanduser()
    check_report_folder(folder)
    texts = {'report.html': render_page(scores, title, run, facts or {}), 'scores.csv': _rows(scores)}
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in texts.items():
            # A file name that is not UTF-8 is shown with escapes.
            (folder / name).write_bytes((OPENINGS[name] + text).encode(errors='backslashreplace'))
    except OSError as error:
        raise DataError(f'{folder}: the report cannot be written here ({error.strerror}).') from error
    return folder / 'report.html'


def _begins_with(path: Path, opening: bytes) -> bool:
    try:
        with path.open('rb') as file:
            return file.read(len(opening)) == opening
    except OSError:
        return False


def _rows(scores: Scores) -> str:
    """A row for each case's mean, and with several classes one more for each class in either of its masks."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    several = len(scores.classes) > 1
    for case in scores.cases:
        rows = [('mean' if several else scores.classes[0], case.mean(), case.counts.sum(axis=1))]
        if several:
            by_class = zip(scores.classes, case.by_class, case.counts.T, strict=True)
            rows += [row for row, marked in zip(by_class, case.marked, strict=True) if marked]
        for label, values, counts in rows:
            cells = [*values.round(4).tolist(), *[''] * (len(MEASURES) - len(values))]
            writer.writerow([_as_text(case.name), _as_text(label), *cells, case.unit, *counts[::-1].tolist()])
    return text.getvalue()


def _as_text(name: str) -> str:
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after one, whatever the quotes say.
    name = re.sub(r'(?<=[;\t\r\n])(?=[\s"]*[-=+@])', "'", name)
    return f"'{name}" if NOT_TEXT.match(name) else name
