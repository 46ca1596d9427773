"""A forecast as a CSV file and a plot. Column names are the user's text, and stay text in both."""

import csv
import hashlib
import io
import os
import re
import textwrap
import warnings
from contextlib import suppress
from pathlib import Path

from PIL import Image

from ..engine import write_atomically
from .errors import TableError
from .steps import spell
from .table import Table

PLOTTED = 12
# Where a spreadsheet would start a formula. One that splits at semicolons or tabs starts a cell after those too.
FORMULA = re.compile(r'(?:^|(?<=[;\t\n]))(?=[ "]*[-=+@])')
MARK = 'mm_ssm forecast'  # the plot's note of the CSV file that was written with it


def write_forecast(past: Table, future: Table, out: Path, name: str) -> tuple[Path, Path]:
    sheet, picture = out / f'{name}_forecast.csv', out / f'{name}_forecast.png'
    content = _as_csv(future)
    try:
        _check_replaceable(sheet, picture, content)
        for path, data in (sheet, content), (picture, _plot(past, future, _digest(content))):
            with write_atomically(path) as file:
                file.write(data)
    except OSError as error:
        raise TableError(f'{out}: cannot be written to ({error.strerror}).') from error
    return sheet, picture


def _check_replaceable(sheet: Path, picture: Path, content: bytes) -> None:
    """Only an earlier forecast is replaced, and only if nobody has edited it."""
    noted = None
    with suppress(OSError), Image.open(picture) as image:
        noted = image.info.get(MARK)
    foreign = [picture] if os.path.lexists(picture) and not noted else []
    if os.path.lexists(sheet) and _digest(sheet.read_bytes()) not in (noted, _digest(content)):
        foreign.insert(0, sheet)
    if foreign:
        raise TableError(f'{foreign[0]}: is not as mm-ssm wrote it, so it is kept. Move it, or choose another --out.')


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _as_csv(table: Table) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator='\n')
    writer.writerow(FORMULA.sub("'", name) for name in (table.time_name, *table.names))
    stamps = spell(table.times)
    if table.zone:
        stamps = [f'{stamp}{" 00:00:00" * (" " not in stamp)}{table.zone}' for stamp in stamps]
    writer.writerows([stamp, *values] for stamp, values in zip(stamps, table.values.tolist(), strict=True))
    return text.getvalue().encode('ascii' if text.getvalue().isascii() else 'utf-8-sig')  # Excel needs the mark


def _plot(past: Table, future: Table, digest: str) -> bytes:
    # Imported late: a training has no use for their half second.
    from matplotlib import dates, rc_context
    from matplotlib.figure import Figure

    count, shown = min(len(past.names), PLOTTED), slice(-max(3 * len(future.times), 48), None)
    height, content = 1.6 * count + 0.9, io.BytesIO()
    with rc_context({'text.usetex': False}), warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph .* missing')  # it is drawn as a box, and the CSV file has the name
        figure = Figure(figsize=(10, height))
        margins = dict(left=0.08, right=0.98, top=1 - 0.6 / height, bottom=0.5 / height, hspace=0.4)
        panels = figure.subplots(count, sharex=True, squeeze=False, gridspec_kw=margins)[:, 0]
        for column, panel in enumerate(panels):
            panel.plot(past.times[shown], past.values[shown, column], color='0.35', linewidth=1, label='given')
            dot = '.' if len(future.times) < 30 else ''
            panel.plot(future.times, future.values[:, column], f'C1{dot}-', linewidth=1.4, label='forecast')
            title = textwrap.wrap(past.names[column], 100, max_lines=1, placeholder='...')
            panel.set_title(''.join(title), loc='left', fontsize=10, parse_math=False)
        axis = panels[-1].xaxis
        axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))
        note = f'The first {count} of {len(past.names)} series' if count < len(past.names) else ''
        figure.text(0.08, 1 - 0.25 / height, note)
        figure.legend(handles=list(panels[0].lines), loc='upper right', ncol=2, frameon=False)
        figure.savefig(content, format='png', dpi=100, metadata={MARK: digest})
    return content.getvalue()
