import csv
import io
import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

from mm_ssm.medical import DataError
from mm_ssm.medical.report import write_report
from mm_ssm.medical.report.curves import read_curves
from mm_ssm.medical.report.pictures import draw_case
from mm_ssm.medical.scoring import Scores, View, score_case

MARKUP = ['<img src=x onerror=alert(1)>', '"><script>alert(1)</script>', '{{ 7 * 7 }} &amp; $x^2$', '肝臓 é']
FORMULAS = ['=1+1', '+1', '-1+1', '@SUM(A1)', ' =1', '\tx', '\rx', '007', '1e5', '2024-01-02', 'TRUE', "'quoted"]


def scored(names, classes=('lesion',)):
    """Squares at (20..60, 40..80) of 100 x 200 images. Each prediction is two pixels further right than the last."""
    truth = np.zeros((100, 200), np.uint8)
    truth[20:60, 40:80] = 1
    views = {name: View(truth * 90, np.roll(truth, 2 * index, 1), truth) for index, name in enumerate(names)}
    cases = [score_case(name, view.prediction, truth, len(classes) + 1) for name, view in views.items()]
    return Scores(cases, classes, notes=[MARKUP[0]], view=views.get)


def log(run, launch, *records):
    folder = run / launch / 'vis_data'
    folder.mkdir(parents=True)
    (folder / 'scalars.json').write_text('\n'.join(map(json.dumps, records)) + '\n{"loss": 0.')


def rows(folder):
    with (folder / 'scores.csv').open(encoding='utf-8-sig', newline='') as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope='module')
def browser():
    if not (chromium := shutil.which('chromium')):
        (pytest.fail if os.environ.get('CI') == 'true' else pytest.skip)('no chromium on PATH')
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=['--disable-gpu', '--disable-quic'])


@pytest.fixture
def visit(browser):
    """Opens a report offline, and fails if it asks for another file, runs a script or logs an error."""
    page, events = browser.new_page(offline=True), []
    for kind in ('request', 'dialog', 'console', 'pageerror'):
        page.on(kind, lambda event: events.append(getattr(event, 'url', event)))

    def open_report(path):
        page.goto(path.as_uri())
        assert [event for event in events if not str(event).startswith('data:')] == [path.as_uri()]
        return page

    yield open_report
    page.close()


def test_the_page_shows_scores_curves_and_cases(visit, tmp_path):
    log(tmp_path, 'a', dict(loss=1, step=10), dict(Dice=50, step=1), dict(loss=0.5, step=20))
    scores = scored([f'case {index}' for index in range(15)])
    page = visit(write_report(tmp_path, scores, run=tmp_path))
    assert f'Dice {scores.summary()["dice"]:.2f} on 15 cases' in page.inner_text('.lead')
    charts = page.eval_on_selector_all('img', 'all => all.filter(img => img.naturalWidth).map(img => img.alt)')
    assert charts == ['Training loss', 'Validation Dice', *scores.measures.values()]
    assert page.locator('#worst bdi').all_inner_texts() == [f'case {index}' for index in range(14, 6, -1)]
    assert page.locator('#best bdi').all_inner_texts() == [f'case {index}' for index in range(4)]
    small = page.locator('#best svg').first.bounding_box()['width']
    page.locator('#best svg').first.click()
    assert page.locator('#best svg').first.bounding_box()['width'] > 2 * small
    page.set_viewport_size(dict(width=360, height=700))
    assert page.evaluate('document.documentElement.scrollWidth') <= 360


def test_outlines_lie_on_the_image_and_can_be_hidden(visit, tmp_path):
    page = visit(write_report(tmp_path, scored(['same', 'moved'])))

    def boxes():
        """Of the bright square, the truth and the prediction, as (left, right, top, bottom) in the image's pixels."""
        shot = np.asarray(Image.open(io.BytesIO(page.locator('#worst svg').screenshot())).convert('RGB')).astype(int)
        red, green, blue = shot[8:-8].transpose(2, 0, 1)  # without the rounded corners
        scale = 200 / shot.shape[1]
        for pixels in ((abs(shot[8:-8] - 90) < 25).all(axis=2), green > red + 100, red > green + 100):
            y, x = np.nonzero(pixels)
            yield np.array([x.min(), x.max(), y.min() + 8, y.max() + 8]) * scale - [0, 0, 50, 50] if len(x) else None

    page.uncheck('#truth')
    _, truth, prediction = boxes()
    assert truth is None and prediction == pytest.approx([42, 82, 20, 60], abs=1.6)
    page.check('#truth')
    page.uncheck('#prediction')
    square, truth, prediction = boxes()
    assert prediction is None and truth == pytest.approx([40, 80, 20, 60], abs=2)
    assert square == pytest.approx(truth, abs=3)


def test_users_text_stays_text_on_the_page(visit, tmp_path):
    page = visit(write_report(tmp_path, scored(MARKUP, MARKUP[:2]), title=MARKUP[1], facts={MARKUP[0]: MARKUP[1]}))
    for names in ('#cases bdi', 'figcaption bdi'):
        assert sorted(page.locator(names).all_inner_texts()) == sorted(MARKUP)
    assert page.title() == page.inner_text('h1') == page.inner_text('dd') == MARKUP[1]
    assert page.locator('script, [onerror]').count() == 0


def test_false_alarms_do_not_crowd_out_the_missed_lesions(visit, tmp_path):
    ramp = np.arange(40)[None]
    sizes = {f'alarm {size}': (size, 0) for size in range(10)} | {f'lesion {size}': (size, 30) for size in range(10)}
    views = {name: View(None, *((ramp < size).astype(np.uint8) for size in pair)) for name, pair in sizes.items()}
    cases = [score_case(name, view.prediction, view.truth, 2) for name, view in views.items()]
    page = visit(write_report(tmp_path, Scores(cases, ['lesion'], view=views.get)))
    expected = [f'alarm {size}' for size in (9, 8, 7, 6)] + [f'lesion {size}' for size in range(4)]
    assert page.locator('#worst bdi').all_inner_texts() == expected
    assert page.locator('#best bdi').first.inner_text() == 'lesion 9'


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    plain = [*MARKUP, 'a,"b"\nc', 'benign (4)', 'a=b']
    write_report(tmp_path, scored([*FORMULAS, *plain, 'a;=1+1', os.fsdecode(b'caf\xe9')], ['=class']))
    assert [row['case'] for row in rows(tmp_path)] == [
        *(f"'{name}" for name in FORMULAS),
        *plain,
        "a;'=1+1",
        'caf\\udce9',
    ]
    assert {row['class'] for row in rows(tmp_path)} == {"'=class"}


def test_the_table_has_each_case_and_class(tmp_path):
    case = score_case('a', np.array([[1, 1, 2, 0]]), np.array([[1, 0, 0, 0]]), 4, (1, 1))
    write_report(tmp_path, Scores([case], ['liver', 'tumour', 'cyst']))
    assert [
        [row[key] for key in ('class', 'dice', 'unit', 'truth_pixels', 'predicted_pixels')] for row in rows(tmp_path)
    ] == [
        ['mean', '33.3333', 'mm', '1', '3'],
        ['liver', '66.6667', 'mm', '1', '2'],
        ['tumour', '0.0', 'mm', '0', '1'],
    ]


@pytest.mark.parametrize('name', ['report.html', 'scores.csv'])
def test_only_an_earlier_report_is_replaced(tmp_path, name):
    write_report(tmp_path, scored(['old']))
    write_report(tmp_path, scored(['new']))
    (tmp_path / name).write_text('my notes')
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(DataError, match=f'{name}: is not as mm-ssm wrote it'):
        write_report(tmp_path, scored(['newer']))
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert all(b'new' in text for path, text in before.items() if path.name != name)


def test_a_resumed_run_has_one_curve(tmp_path):
    log(tmp_path, '1', dict(loss=3, step=10), dict(Dice=5, step=1), dict(loss=2, step=20), dict(loss=9, step=30))
    log(tmp_path, '2', dict(loss=1, step=30), dict(Dice=7, step=33))
    log(tmp_path, '3', dict(Dice=99, step=0))
    assert read_curves(tmp_path) == ([(10, 3), (20, 2), (30, 1)], {'Dice': [(10, 5), (33, 7)]})


def test_a_validation_before_the_first_logged_loss_is_kept(tmp_path):
    log(tmp_path, '1', dict(Dice=4, step=8), dict(loss=2, step=10), dict(Dice=0, step=16))
    assert read_curves(tmp_path)[1] == {'Dice': [(8, 4), (16, 0)]}


def test_a_volume_is_shown_at_its_telling_slice_in_true_proportions():
    prediction, truth = np.zeros((2, 5, 20, 20), np.uint8)
    prediction[1, 2:18] = truth[1, 2:18] = truth[3, 5:9] = 1
    view = View(None, prediction, truth, (5, 1, 2))
    assert [draw_case(view, 1, worst).where for worst in (True, False)] == ['slice 4 of 5', 'slice 2 of 5']
    assert draw_case(view, 1, True).size == (640, 320)
