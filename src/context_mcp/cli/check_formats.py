"""Render drift findings as text, as GitHub annotations and as SARIF."""

from collections import Counter
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from context_mcp.base.plurals import counted
from context_mcp.cli.annotations import annotation
from context_mcp.features.drift.api import Finding
from context_mcp.version import __version__

_RULES = {
    "missing": "A reference names a file or anchor that is not there.",
    "unlisted": "A folder's index omits a file.",
    "unreachable": "No chain from the entry files reaches a document.",
    "outdated": "A file changed after the index line that describes it.",
    "conflict": "Routes, experts, copies or decisions disagree.",
    "oversized": "A routing or always-loaded file is too large.",
    "invalid": "Front matter does not parse, or a rule's glob matches no file.",
    "stale": "A document names code that was removed or renamed.",
}
_COMMANDS = {"error": "error", "warning": "warning", "note": "notice"}


def as_text(findings: list[Finding]) -> Iterator[str]:
    """Yield a line for each finding, and one for its fix."""
    for finding in findings:
        # A file's name can hold a line break, which would pass for a line of ours.
        yield f"{finding.path}:{finding.line}: {finding.severity} {finding.kind}: {finding.message}".replace("\n", " ")
        if finding.fix:
            yield f"    fix: {finding.fix}".replace("\n", " ")


def summary(shown: list[Finding], *, hidden: int, silenced: int, mendable: int, prunable: int) -> str:
    """Return the report's last line: the findings by severity, then each other count that is not zero."""
    counts = Counter(finding.severity for finding in shown)
    found = ", ".join(counted(counts[name], name) for name in ("error", "warning", "note") if counts[name])
    parts = [found or "No drift found"]
    if hidden:
        parts.append(f"{counted(hidden, 'note')} hidden (--notes)")
    if silenced:
        parts.append(f"{silenced:,} silenced")
    if mendable:
        parts.append(f"--fix can mend {mendable:,}")
    if prunable:
        parts.append(f"--fix --prune can remove {prunable:,}")
    return "; ".join(parts) + "."


def as_annotations(findings: list[Finding], prefix: str) -> Iterator[str]:
    """Yield a GitHub workflow command for each finding. `prefix` is the root's path within the checkout."""
    for finding in findings:
        message = "\n".join(filter(None, (finding.message, finding.fix)))
        place = {"file": prefix + finding.path, "line": finding.line}
        yield annotation(_COMMANDS[finding.severity], message, **place, title=f"context-mcp {finding.kind}")


def as_sarif(findings: list[Finding], prefix: str) -> dict[str, Any]:
    """Return the findings as a SARIF 2.1.0 log. `prefix` is the root's path within the checkout."""
    rules = [{"id": kind, "shortDescription": {"text": text}} for kind, text in _RULES.items()]
    driver = {"name": "context-mcp", "version": __version__, "rules": rules}
    return {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": [_result(finding, prefix) for finding in findings]}],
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
