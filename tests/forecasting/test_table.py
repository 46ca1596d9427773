"""A file as people save it reads as a clean one does, or the message names the row and the cause."""

from datetime import datetime, timedelta, timezone

import numpy as np
import pytest

from mm_ssm.forecasting import TableError, read_table
from mm_ssm.forecasting.steps import spell
from tests.forecasting.tables import hours, lines, series, write

TIMES, VALUES = hours(100), series(100)
CLEAN = lines(TIMES, VALUES)
SWAP = str.maketrans('.,', ',.')


@pytest.fixture
def read(tmp_path):
    return lambda rows, encoding='utf-8', end='\n', **options: read_table(
        write(tmp_path / 'my.csv', rows, encoding, end), **options
    )


def check(table, names=('load', 'heat')):
    assert table.times.tolist() == TIMES and str(table.step) == '1 hour'
    assert np.array_equal(table.values, VALUES) and table.names == list(names)


def changed(row, column, cell, rows=CLEAN):
    cells = rows[row - 1].split(',')
    cells[column] = cell
    return [*rows[: row - 1], ','.join(cells), *rows[row:]]


STAMPS = {
    'iso': '{:%Y-%m-%dT%H:%M:%S.000}'.format,
    'dots': '{:%d.%m.%Y %H:%M}'.format,
    'british': '{:%d/%m/%y %H:%M}'.format,
    'american': lambda t: f'{t.month}/{t.day}/{t.year} {(t.hour - 1) % 12 + 1}:00:00 {t:%p}',
    'slashes': '{:%Y/%m/%d %H:%M}'.format,
    'short year first': '{:%y-%m-%d %H:%M}'.format,
    'named': '{:%d-%b-%y %H:%M}'.format,
    'long': '"{:%A, %B %d, %Y at %I %p}"'.format,
    'chinese': lambda t: f'{t.year}年{t.month}月{t.day}日 {t:%H:%M}',
    'compact': '{:%Y%m%d %H:%M}'.format,
    'digits to the hour': '{:%Y%m%d%H}'.format,
    'digits to the minute': '{:%Y%m%d%H%M}'.format,
    'digits to the second': '{:%Y%m%d%H%M%S}'.format,
    'basic iso': '{:%Y%m%dT%H%M%SZ}'.format,
    'underscore': '{:%Y-%m-%d_%H:%M}'.format,
    'bare midnight': lambda t: f'{t:%Y-%m-%d %H:%M}'.removesuffix(' 00:00'),
    '24:00': lambda t: f'{t:%Y-%m-%d %H:%M}' if t.hour else f'{t - timedelta(1):%Y-%m-%d} 24:00',
    'utc': '{:%Y-%m-%dT%H:%M:%SZ}'.format,
    'unix': lambda t: str(int(t.replace(tzinfo=timezone.utc).timestamp())),
}
NUMBERS = {
    'plain': str,
    'comma': lambda x: str(x).replace('.', ','),
    'thousands': '{:,.2f}'.format,
    'german': lambda x: f'{x:,.2f}'.translate(SWAP),
    'french': lambda x: f'{x:,.2f}'.translate(SWAP).replace('.', '\u202f').replace('-', '−'),
    'swiss': lambda x: f'{x:,.2f}'.replace(',', "'"),
    'accounting': lambda x: f'(${-x:,.2f})' if x < 0 else f'${abs(x):,.2f}',
    'euros': lambda x: f'{x} €'.replace('.', ','),
    'full width': lambda x: ''.join(chr(ord(sign) + 0xFEE0) for sign in str(x)),
    'scientific': '{:.8E}'.format,
}
LAYOUTS = {
    'title': lambda rows: ['Readings, exported 2024-03-05', 'Station:,12', '', *rows],
    'date as title': lambda rows: ['2024-03-05,,', *rows],
    'padded title': lambda rows: ['Readings,,', ',,', *rows],
    'comments': lambda rows: ['sep=,', '# by the logger', *rows[:9], '# restarted, 2, 3', *rows[9:]],
    'rows commented out': lambda rows: [rows[0], f'#{rows[1]}', *rows[1:], f'# {rows[-1]}'],
    'joined with marks': lambda rows: [f'\ufeff{rows[0]}', *rows[1:50], f'\ufeff{rows[0]}', *rows[50:]],
    'trailing delimiter': lambda rows: [rows[0], *(f'{row},' for row in rows[1:])],
    'units': lambda rows: [rows[0], ',kW,K', *rows[1:]],
    'blank lines': lambda rows: [line for row in rows for line in ('', row, ',,', '  ')],
    'newest first': lambda rows: [rows[0], *rows[:0:-1]],
    'two exports': lambda rows: [rows[0], *rows[50:], *rows[:50]],
    'totals': lambda rows: [*rows, 'Total,1.5,2.5', 'Source: the logger'],
    'index': lambda rows: [f'{index or ""},{row}' for index, row in enumerate(rows)],
    'empty columns': lambda rows: [f',{row},,' for row in rows],
    'quoted': lambda rows: [', '.join(f'"{cell}"' for cell in row.split(',')) for row in rows],
    'date and clock': lambda rows: ['day,clock,load,heat', *(row.replace(' ', ',') for row in rows[1:])],
    'time last': lambda rows: [','.join(row.split(',', 1)[::-1]) for row in rows],
}


@pytest.mark.parametrize('stamp', STAMPS)
def test_any_spelling_of_the_times(read, stamp):
    for delimiter in ',;':
        rows = lines(TIMES, VALUES, stamp=STAMPS[stamp], delimiter=delimiter)
        check(read(rows))
        check(read(LAYOUTS['newest first'](rows)))


@pytest.mark.parametrize('first', [10**8, 4_000_000_001, 10**12])
@pytest.mark.parametrize('layout', ['date and clock', 'time last', 'newest first', 'quoted'])
def test_serial_numbers_are_not_taken_for_unix_time(read, first, layout):
    header, *rows = LAYOUTS[layout](CLEAN)
    table = read([f'id,{header}', *(f'{number},{row}' for number, row in enumerate(rows, first))])
    check(table)
    assert table.left_out == ['id']


@pytest.mark.parametrize('apart', [1, 2, 10])
def test_serial_numbers_with_gaps_and_in_any_order(read, apart):
    rows = [f'{10**8 + apart * number},{row}' for number, row in enumerate(CLEAN[1:])]
    check(read([f'id,{CLEAN[0]}', *np.random.default_rng(0).permutation(rows)]))


@pytest.mark.parametrize('other', ['north', '2023-11-14'])
def test_unix_seconds_stay_the_times_beside_a_name_or_a_day(read, other):
    table = read(['time,note,load', *(f'{1_700_000_000 + second},{other},{second / 7}' for second in range(50))])
    assert str(table.step) == '1 second' and table.names == ['load']


@pytest.mark.parametrize('number', NUMBERS)
def test_any_spelling_of_the_numbers(read, number):
    for delimiter in ';\t|':
        check(read(lines(TIMES, VALUES, number=NUMBERS[number], delimiter=delimiter)))
    check(read(lines(TIMES, VALUES, number=lambda x: f'"{NUMBERS[number](x)}"')))


@pytest.mark.parametrize('layout', LAYOUTS)
def test_any_layout(read, layout):
    rows = LAYOUTS[layout](CLEAN)
    check(read(rows))
    check(read([row.replace(',', ';').replace('.', ',') for row in rows], end='\r\n'))


WESTERN = 'Öl (°C)', 'T (°C)', 'prix €', '£', 'électricité', 'été', 'año', 'ação', 'Größe', 'µg/m³', 'W/m²'
CHINESE = '负荷', '温度', '销售额(元)', '电', 'A相电流', '溫度'


@pytest.mark.parametrize(
    ('encoding', 'names'),
    [
        *((encoding, (*WESTERN, *CHINESE, 'CO₂', 'Δp', 'Нагрузка')) for encoding in ('utf-8', 'utf-8-sig', 'utf-16')),
        ('cp1252', WESTERN),
        ('gbk', CHINESE),
    ],
)
def test_names_survive_the_encoding(read, encoding, names):
    for name in names:
        assert read(lines(TIMES[:5], VALUES[:5], (name, 'x')), encoding).names == [name, 'x']
    check(read(lines(TIMES, VALUES, names[:2]), encoding, '\r'), names[:2])


@pytest.mark.parametrize('delimiter', ',;')
def test_a_row_may_be_longer_than_the_longest_cell(read, delimiter):
    values = np.random.default_rng(0).random((2, 8000))
    assert np.array_equal(read(lines(TIMES[:2], values, map(str, range(8000)), delimiter=delimiter)).values, values)


@pytest.mark.parametrize('layout', ['newest first', 'index', 'blank lines', 'time last'])
def test_an_open_quotation_mark_never_swallows_rows(read, layout):
    rows = LAYOUTS[layout](CLEAN)
    at = next(at for at, row in enumerate(rows) if '2024-02-29 11:00' in row)
    noted = [f'{row},ok' if row.strip(', ') else row for row in rows]
    for spoilt in (
        [*noted[:at], f'{rows[at]},"5 inch', *noted[at + 1 :]],
        [*rows[:at], '"restarted', *rows[at:]],
    ):
        with pytest.raises(TableError, match=f'row {at + 1}: a quotation mark is left open'):
            read(spoilt)


def test_names_may_be_absent_or_numbers_and_text_columns_are_left_out(read):
    check(read(CLEAN[1:]), ['column 2', 'column 3'])
    check(read(LAYOUTS['index'](CLEAN)[1:]), ['column 3', 'column 4'])
    check(read(LAYOUTS['time last'](CLEAN[1:])), ['column 1', 'column 2'])
    check(read(lines(TIMES, VALUES, '01')), '01')
    table = read([f'{CLEAN[0]},note', f'{CLEAN[1]},"two\nlines"', *(f'{row},fine' for row in CLEAN[2:])])
    check(table)
    assert table.left_out == ['note']


@pytest.mark.parametrize('row', [2, 3, 57, 101])
@pytest.mark.parametrize(
    ('column', 'cell', 'cause'),
    [
        (1, '', "column 'load': the value is missing"),
        *((2, cell, "column 'heat': .* not a finite number") for cell in ('NaN', 'inf', '#N/A', '-', '1.2.3', '1e999')),
        (2, '-1.7e308', "column 'heat': .* at most 1e\\+300"),
        (2, '1,5', 'more cells'),
        (2, '"1.5', 'quotation mark'),
        (0, '2024-02-30 00:00', 'not a time'),
        (0, '2024-02-27 25:00', 'not a time'),
        (0, '', 'not a time'),
        (0, 'unknown', 'not a time'),
    ],
)
def test_a_bad_cell_is_named_wherever_it_is(read, row, column, cell, cause):
    if (row, cell) == (101, '"1.5'):
        assert read(changed(row, column, cell)).values[-1, 1] == 1.5  # nothing follows that it could swallow
        return
    with pytest.raises(TableError, match=rf'my\.csv: row {row}\b.*{cause}'):
        read(changed(row, column, cell))


@pytest.mark.parametrize(
    ('rows', 'message'),
    [
        (CLEAN[:40] + CLEAN[42:], 'row 41: .* gap: rows are 1 hour apart, so 2024-02-28 15:00:00 should follow row 40'),
        (['Title', '', *CLEAN[:40], *CLEAN[42:]], 'row 43: .* gap'),
        (CLEAN[:40] + CLEAN[39:], 'row 41: .* duplicate of the time in row 40'),
        (CLEAN + CLEAN[1:], 'row 102: .* duplicate of the time in row 2'),
        *(
            ([*CLEAN[:50], header, *CLEAN[50:]], 'row 51: is a header with other columns')
            for header in ('date,heat,load', 'date,load,wind', '\ufeffdate,heat,load')
        ),
        (['date,x', '2024-01-01,"1', *CLEAN[1:] * 50], 'row 2: .* quotation mark'),
        (changed(5, 0, '2024-02-27 02:30'), 'row 5: .* too early'),
        (changed(5, 0, '2024-02-27 03:00Z'), 'row 5: .* time zone'),
        (changed(5, 2, '"1,5"'), 'row 5, .* decimal point'),
        (changed(5, 2, '50%'), 'row 5, .* another unit'),
        (lines(TIMES, VALUES, number=NUMBERS['comma']), 'row 2: has more cells.* semicolons'),
        (CLEAN[:2], 'too few rows: row 2'),
        (CLEAN[:1], 'too few rows'),
        ([], 'too few rows'),
        *((['date,x', f'2024-01-01,{cell}', '2024-01-02,1'], "row 2, column 'x'") for cell in ('', 'n/a', 'about 3')),
        ([row.partition(',')[2] for row in CLEAN], 'no column of times'),
        (lines(TIMES, VALUES, number=lambda x: 'on'), 'no column of numbers'),
        (['\0\1\2'], 'not text'),
    ],
)
def test_a_fault_gets_its_row_and_cause(read, rows, message):
    with pytest.raises(TableError, match=message):
        read(rows)


def test_irregular_rows_are_taken_on_request(read):
    assert len(read(CLEAN[:40] + CLEAN[39:60] + CLEAN[70:], regular=False).values) == 91


def test_what_is_ambiguous_is_asked_and_not_guessed(read):
    rows = ['date,x', *(f'{day:02}/01/2024,{day}' for day in range(1, 13))]
    with pytest.raises(TableError, match='row 3: .*ambiguous.*2024-01-02 or 2024-02-01.*--date-order'):
        read(rows)
    assert [str(read(rows, date_order=order).step) for order in ('dmy', 'mdy')] == ['1 day', '1 month']
    with pytest.raises(TableError, match='row 14: .*13/01/2024.* order mdy'):
        read([*rows, '13/01/2024,13'], date_order='mdy')

    rows = ['date\tx', '2024-01-01\t987', '2024-01-02\t1,234']
    with pytest.raises(TableError, match="row 3: '1,234' is ambiguous.*--decimal"):
        read(rows)
    assert [read(rows, decimal=mark).values[1, 0] for mark in '.,'] == [1234, 1.234]
    assert read([*rows, '2024-01-03\t0,125']).values[1, 0] == 1.234


@pytest.mark.parametrize(
    ('stamps', 'step', 'following'),
    [
        (['2023-11-30', '2023-12-31', '2024-01-31'], '1 month', ['2024-02-29', '2024-03-31']),
        (['2023-01-30', '2023-02-28', '2023-03-30'], '1 month', ['2023-04-30', '2023-05-30']),
        (['2022-12-29', '2023-01-29', '2023-02-28'], '1 month', ['2023-03-29', '2023-04-29']),
        (['2022-12-28', '2023-01-28', '2023-02-28'], '1 month', ['2023-03-28', '2023-04-28']),
        (['2023-06-30', '2023-09-30'], '3 months', ['2023-12-31', '2024-03-31']),
        (['2023-11', '2023-12', '2024-01'], '1 month', ['2024-02-01', '2024-03-01']),
        (['Jul 2023', 'Oct 2023', 'Jan 2024'], '3 months', ['2024-04-01', '2024-07-01']),
        (['2024-01-31', '2024-02-28', '2024-03-27'], '28 days', ['2024-04-24', '2024-05-22']),
        ([f'2024-01-{day:02}' for day in (5, 8, 9, 10, 11)], '1 weekday', ['2024-01-12', '2024-01-15']),
        (['2024-01-01 23:30', '2024-01-01 23:45'], '15 minutes', ['2024-01-02 00:00:00', '2024-01-02 00:15:00']),
        # Across a change of the clocks.
        (
            ['2024-03-31 01:00+01:00', '2024-03-31 03:00+02:00', '2024-03-31 04:00+02:00'],
            '1 hour',
            ['2024-03-31 05:00:00'],
        ),
        (['2024-03-30 00:00+01:00', '2024-03-31 00:00+01:00', '2024-04-01 00:00+02:00'], '1 day', ['2024-04-02']),
    ],
)
def test_the_calendar_goes_on(read, stamps, step, following):
    table = read(['date,x', *(f'{stamp},1' for stamp in stamps)])
    assert str(table.step) == step
    assert spell(table.step.after(table.times[-1], np.arange(len(following)) + 1)) == following


def test_a_file_that_is_absent_or_too_large_is_refused_unread(tmp_path):
    with pytest.raises(TableError, match='my.csv: cannot be read'):
        read_table(tmp_path / 'my.csv')
    with open(tmp_path / 'my.csv', 'wb') as file:
        file.truncate(2**30 + 1)
    with pytest.raises(TableError, match='larger than 1 GiB'):
        read_table(tmp_path / 'my.csv')
    for end in b'\n', b'\r':
        (tmp_path / 'my.csv').write_bytes(end * 5_000_001)
        with pytest.raises(TableError, match='more than 5,000,000 lines'):
            read_table(tmp_path / 'my.csv')


def test_ett_reads_as_numpy_reads_it(data_root):
    table = read_table(path := data_root / 'ett/ETTh1.csv')
    assert np.array_equal(table.values, np.loadtxt(path, delimiter=',', skiprows=1, usecols=range(1, 8)))
    assert table.times[0].item() == datetime(2016, 7, 1) and table.names[-1] == 'OT'
