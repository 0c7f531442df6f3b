"""Findings for people, for code scanning, and for a pull request's annotations."""

from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from context_mcp.base.plurals import counted
from context_mcp.features.drift.finding import Finding
from context_mcp.version import __version__

_RULES = {
    "missing": "A reference names a file or anchor that is not there.",
    "unlisted": "A folder's index omits a file.",
    "unreachable": "No chain from the entry files reaches a document.",
    "outdated": "A file changed after the index line that describes it.",
    "conflict": "Routes, experts, copies or decisions disagree.",
    "oversized": "A routing or always-loaded file is too large.",
    "invalid": "Front matter does not parse, or a rule's glob matches no file.",
}
_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}
_MESSAGE_ESCAPES = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_PROPERTY_ESCAPES = {**_MESSAGE_ESCAPES, ord(":"): "%3A", ord(","): "%2C"}


def as_text(findings: list[Finding]) -> Iterator[str]:
    for one in findings:
        # A file's name can hold a line break, which would pass for a line of ours.
        yield f"{one.path}:{one.line}: {one.severity} {one.kind}: {one.message}".replace("\n", " ")
        if one.fix:
            yield f"    fix: {one.fix}".replace("\n", " ")


def summary(shown: list[Finding], *, hidden: int, silenced: int, mendable: int, prunable: int) -> str:
    counts = Counter(one.severity for one in shown)
    found = ", ".join(counted(counts[name], name) for name in ("error", "warning", "note") if counts[name])
    parts = [
        found or "No drift found",
        hidden and f"{counted(hidden, 'note')} hidden (--notes)",
        silenced and f"{silenced:,} silenced",
        mendable and f"--fix can mend {mendable:,}",
        prunable and f"--fix --prune can remove {prunable:,}",
    ]
    return "; ".join(str(part) for part in parts if part) + "."


def as_annotations(findings: list[Finding], prefix: str) -> Iterator[str]:
    """GitHub's workflow commands. `prefix` leads from the top of the checkout to the root."""
    for one in findings:
        place = f"file={(prefix + one.path).translate(_PROPERTY_ESCAPES)},line={one.line}"
        message = "\n".join(filter(None, (one.message, one.fix))).translate(_MESSAGE_ESCAPES)
        yield f"::{_COMMANDS[one.severity]} {place},title=context-mcp {one.kind}::{message}"


def as_sarif(findings: list[Finding], prefix: str) -> dict[str, Any]:
    rules = [{"id": kind, "shortDescription": {"text": text}} for kind, text in _RULES.items()]
    driver = {"name": "context-mcp", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": [_result(one, prefix) for one in findings]}],
    }


def _result(finding: Finding, prefix: str) -> dict[str, Any]:
    file = {"uri": quote(prefix + finding.path, errors="surrogateescape"), "uriBaseId": "%SRCROOT%"}
    return {
        "ruleId": finding.kind,
        "ruleIndex": list(_RULES).index(finding.kind),
        "level": finding.severity,
        "message": {"text": f"{finding.message}\n{finding.fix}".strip()},
        "locations": [{"physicalLocation": {"artifactLocation": file, "region": {"startLine": max(finding.line, 1)}}}],
        "properties": {"target": finding.target},
    }
