"""The baseline: findings that a repository has accepted, so that only new ones are reported.

A finding is identified by its path, kind and target. Its line and message are left out, so that it survives edits.
"""

import json
import os
from collections import Counter

from context_mcp.base.errors import NotFoundError, RefusedError, UnreadableError, UsageError
from context_mcp.base.files import inside
from context_mcp.base.locations import FOLDER
from context_mcp.features.drift.finding import Finding
from context_mcp.tree.editing import rewrite
from context_mcp.tree.reading import read_text

BASELINE = f"{FOLDER}/baseline.json"
_FIELDS = ("path", "kind", "target")
_MOST_BYTES = 64_000_000

Baseline = Counter[tuple[str, ...]]  # How many findings are accepted for each (path, kind, target).


def read_baseline(root: str) -> Baseline:
    """Return the root's baseline, which is empty if it has none. Raises UsageError if the file is bad."""
    try:
        data = json.loads(read_text(root, BASELINE, _MOST_BYTES))
    except NotFoundError:
        return Counter()
    except (RefusedError, UnreadableError) as error:
        raise UsageError(str(error)) from None
    except json.JSONDecodeError as error:
        raise _malformed(f"line {error.lineno} is not JSON ({error.msg})") from None
    except (RecursionError, ValueError):
        raise _malformed("it is not JSON that can be read") from None
    rows = data.get("findings") if isinstance(data, dict) else None
    if not isinstance(rows, list):
        raise _malformed('it should be an object with a list of "findings"')
    baseline: Baseline = Counter()
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict) or not all(isinstance(row.get(field), str) for field in _FIELDS):
            raise _malformed(f'finding {number} needs "path", "kind" and "target" as text')
        baseline[tuple(row[field] for field in _FIELDS)] += 1
    return baseline


def write_baseline(root: str, findings: list[Finding]) -> int:
    """Replace the baseline with the errors and warnings among `findings`, and return how many they are."""
    if inside(root, BASELINE) != BASELINE:
        raise RefusedError(f"{BASELINE} is reached through a link, and is not written. Remove the link.")
    rows = [dict(zip(_FIELDS, key, strict=True)) for key in sorted(_count_by_key(findings).elements())]
    text = json.dumps({"findings": rows}, ensure_ascii=False, indent=2) + "\n"
    try:
        rewrite(os.path.join(root, BASELINE), text.encode("utf-8", "backslashreplace"))
    except OSError as error:
        raise RefusedError(f"{BASELINE} cannot be written: {error.strerror}.") from None
    return len(rows)


def without_accepted(baseline: Baseline, findings: list[Finding]) -> list[Finding]:
    """Return the findings that the baseline does not cover. Notes are always kept.

    If one key has more findings than were accepted, all of them are kept, since the new cannot be told from the old.
    """
    found = _count_by_key(findings)
    return [
        finding for finding in findings if finding.severity == "note" or found[_key(finding)] > baseline[_key(finding)]
    ]


def _count_by_key(findings: list[Finding]) -> Baseline:
    return Counter(_key(finding) for finding in findings if finding.severity != "note")


def _key(finding: Finding) -> tuple[str, ...]:
    return finding.path, finding.kind, finding.target


def _malformed(problem: str) -> UsageError:
    return UsageError(f"{BASELINE} is malformed: {problem}. Mend it, or replace it with check --write-baseline.")
