"""`spend` for a spreadsheet."""

import csv
import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from context_mcp.cli.common import printable
from context_mcp.reports.spend import TIMES
from context_mcp.store.ledger import READ

_CALL = "id time principal conversation window surface tool expert tokens read_tokens budget exact milliseconds outcome"
# Spreadsheets convert too much to list, so this lists the starts that they leave alone.
_PLAIN = re.compile(r"\.?[^\W\d]|[{\[]")
_CONVERTED = re.compile(r"(?i)(?:true|false)\s*$|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d")


def print_calls(calls: Iterable[dict[str, Any]], *, has_cost: bool) -> None:
    """An agent's own reads have a column of their own, so that `tokens` sums to the total."""
    rows = (
        call | ({"tokens": 0, "cost": 0, "read_tokens": call["tokens"]} if call["surface"] == READ else {})
        for call in calls
    )
    _print([*_CALL.split(), *["cost"] * has_cost, "sections", "arguments"], rows)


def print_groups(report: dict[str, Any]) -> None:
    extra = ["appearances"] * ("document" in report["by"]) + ["cost"] * ("price" in report)
    _print([*report["by"], "calls", "tokens", "exact", *extra], report["groups"])


def _print(columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    print("\ufeff" + ",".join(columns))  # Without the mark, Excel does not take it for UTF-8.
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for row in rows:
        writer.writerow([row[name] if name == "time" or name in TIMES else _cell(row.get(name)) for name in columns])


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, list | dict):
        value = json.dumps(value, ensure_ascii=False)
    if not isinstance(value, str):
        return value
    return printable(value if _PLAIN.match(value) and not _CONVERTED.match(value) else f"'{value}")
