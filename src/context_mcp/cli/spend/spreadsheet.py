"""Print `spend` as CSV that is safe to open in a spreadsheet."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from context_mcp.cli.common import printable
from context_mcp.reports.spend import TIME_FORMATS
from context_mcp.store.ledger import READ

_CALL_COLUMNS = """id time principal conversation window surface tool expert tokens read_tokens budget exact
milliseconds outcome""".split()
# Spreadsheets turn many kinds of text into formulas, numbers or dates. `_PLAIN` matches the beginnings that they leave
# alone, and `_CONVERTED` the exceptions among those.
_PLAIN = re.compile(r"\.?[^\W\d]|[{\[]")
_CONVERTED = re.compile(r"(?i)(?:true|false)\s*$|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d")


def print_calls(calls: Iterable[dict[str, Any]], *, has_cost: bool) -> None:
    """Print one row for each call."""
    columns = list(_CALL_COLUMNS)
    if has_cost:
        columns.append("cost")
    _print([*columns, "sections", "arguments"], map(_with_reads_apart, calls))


def _with_reads_apart(call: dict[str, Any]) -> dict[str, Any]:
    """Move the tokens of an agent's own read to a column of their own, so that `tokens` sums to the total."""
    if call["surface"] != READ:
        return call
    return call | {"tokens": 0, "cost": 0, "read_tokens": call["tokens"]}


def print_groups(report: dict[str, Any]) -> None:
    """Print one row for each group of a summary."""
    columns = [*report["by"], "calls", "tokens", "exact"]
    if "document" in report["by"]:
        columns.append("appearances")
    if "price" in report:
        columns.append("cost")
    _print(columns, report["groups"])


def _print(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    print("\ufeff" + ",".join(columns))  # Without the mark, Excel does not take it for UTF-8.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for row in rows:
        writer.writerow(
            [row[name] if name == "time" or name in TIME_FORMATS else _cell(row.get(name)) for name in columns]
        )


def _cell(value: object) -> object:
    """Return a value as a cell holds it. Text that a spreadsheet might convert gets a `'` before it."""
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    return printable(value if _PLAIN.match(value) and not _CONVERTED.match(value) else f"'{value}")
