"""Read a CSV or TSV file as rows, whichever delimiter its spreadsheet chose."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

_DELIMITERS = "\t;|,"  # The comma is last because it also occurs within values: as a decimal mark, above all.
_SAMPLE_CHARACTERS = 100_000
_SAMPLE_ROWS = 20


class TableRow(NamedTuple):
    """One row of a table, with its lines in the file."""

    cells: list[str]
    first_line: int
    last_line: int  # A quoted cell may hold line breaks.


class Table(NamedTuple):
    """How a table is laid out."""

    delimiter: str
    header: TableRow


def is_table(path: str) -> bool:
    """Return whether the file is named like a CSV or TSV file."""
    return path.lower().endswith((".csv", ".tsv"))


def rows(text: str, delimiter: str) -> Iterator[TableRow]:
    """Yield the rows of `text` that are not blank. It stops at a cell that is over the csv module's limit."""
    reader = csv.reader((f"{line}\n" for line in text.split("\n")), delimiter=delimiter, skipinitialspace=True)
    first_line = 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield TableRow(cells, first_line, reader.line_num)
            first_line = reader.line_num + 1
    except csv.Error:
        return


def read_table(text: str) -> Table | None:
    """Return a table's delimiter and header, or None if it has no rows.

    The delimiter is the one that gives the most rows the same number of columns. `csv.Sniffer` is not used, since it
    is misled by decimal commas, and by a title above the header.
    """
    best, most_even_rows = None, -1
    for delimiter in _DELIMITERS:
        sample = list(islice(rows(text[:_SAMPLE_CHARACTERS], delimiter), _SAMPLE_ROWS))
        if not sample:
            continue
        widths = Counter(len(row.cells) for row in sample if len(row.cells) > 1)
        even_rows = max(widths.values(), default=0)
        if even_rows > most_even_rows:
            best, most_even_rows = Table(delimiter, _header(sample)), even_rows
    return best


def _header(sample: list[TableRow]) -> TableRow:
    """The first row that fills more than half of the columns. A title, or Excel's `sep=;`, may stand above it."""
    filled = [sum(bool(cell.strip()) for cell in row.cells) for row in sample]
    return next(row for row, count in zip(sample, filled, strict=True) if count * 2 > max(filled))
