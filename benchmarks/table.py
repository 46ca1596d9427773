"""Print a results file as the Markdown tables of docs/performance.md: python -m benchmarks.table FILE.csv"""

import csv
import sys

Row = dict[str, str]


def _speedup(row: Row) -> str:
    return row['speedup'] + '×' + (' missed' if 'MISSED' in row['target'] else '')


def table(rows: list[Row]) -> list[list[str]]:
    """One line a shape. On a GPU, the time and the floor are those under a CUDA graph."""
    columns = sorted(dict.fromkeys((row['peer'], row['mode']) for row in rows), key=lambda column: column[1] != 'graph')
    two_modes = len({mode for _, mode in columns}) > 1
    names = [f'{peer}, {"graphs" if mode == "graph" else "no graphs"}' if two_modes else peer for peer, mode in columns]
    lines = [['Shape', 'Ours, ms', *(f'vs {name}' for name in names), f'MB, ours / {columns[0][0]}', 'Over floor']]
    for shape in dict.fromkeys(row['shape'] for row in rows):
        found = {(row['peer'], row['mode']): row for row in rows if row['shape'] == shape}
        first = found[columns[0]]
        speedups = [_speedup(found[column]) if column in found else '' for column in columns]
        memory = f'{float(first["ours_mb"]):.0f} / {float(first["peer_mb"]):.0f}'
        lines.append([shape, first['ours_ms'], *speedups, memory, first['over_floor']])
    return lines if rows[0]['over_floor'] else [line[:-1] for line in lines]


def main() -> None:
    with open(sys.argv[1], newline='') as file:
        rows = list(csv.DictReader(file))
        for work in dict.fromkeys(row['work'] for row in rows):
            header, *lines = table([row for row in rows if row['work'] == work])
            print(f'\n### {work}\n')
            for line in header, ['---'] * len(header), *lines:
                print('|', ' | '.join(line), '|')


if __name__ == '__main__':
    main()
