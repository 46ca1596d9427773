"""The report as one HTML page that loads nothing else."""

import base64
from collections.abc import Mapping
from pathlib import Path

import jinja2
import numpy as np

from ..scoring import CaseScore, Scores
from .charts import loss_chart, spread_chart, validation_chart
from .curves import read_curves
from .pictures import colour, draw_case

WORST, BEST = 8, 4
# A browser is slow to lay out more rows. The CSV file has them all.
MAX_ROWS = 2000

Row = tuple[CaseScore, np.ndarray]


def render_page(scores: Scores, title: str, run: str | Path | None, facts: Mapping[str, object]) -> str:
    summary = scores.summary()
    ranked = sorted(((case, case.mean()) for case in scores.cases), key=lambda row: (row[1][0], row[0].name))
    values = np.array([means for _, means in ranked])
    spreads = {
        heading: spread_chart(values[:, column], heading, percent=key != 'hd95')
        for column, (key, heading) in enumerate(scores.measures.items())
    }
    loss, validation = read_curves(Path(run).expanduser()) if run else ([], {})
    curves = {'Training loss': loss_chart(loss)} if loss else {}
    if validation:
        curves['Validation Dice'] = validation_chart(validation)

    galleries = {}
    if scores.view is not None:
        for heading, rows in _chosen(ranked).items():
            galleries[heading] = [
                (case, means, draw_case(scores.view(case.name), len(scores.classes), worst=heading == 'Worst'))
                for case, means in rows
            ]

    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.filters['base64'] = lambda data: base64.b64encode(data).decode()
    return templates.get_template('page.html').render(
        title=title,
        facts=facts,
        scores=scores,
        summary=summary,
        curves=curves,
        spreads=spreads,
        galleries=galleries,
        rows=ranked[:MAX_ROWS],
        colour=colour,
    )


def _chosen(ranked: list[Row]) -> dict[str, list[Row]]:
    """The cases to show. Two empty masks show nothing, and false alarms, which all score 0, could fill the page."""
    alarms = [row for row in ranked if row[0].counts[1].any() and not row[0].counts[2].any()]
    others = [row for row in ranked if row[0].counts[2].any()]
    largest = sorted(alarms, key=lambda row: -row[0].counts[1].sum())[: max(WORST // 2, WORST - len(others))]
    best = min(BEST, (len(others) + bool(alarms)) // 2)
    return {'Worst': (largest + others[: len(others) - best])[:WORST], 'Best': others[::-1][:best]}
