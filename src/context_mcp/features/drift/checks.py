"""Run every check."""

from context_mcp.features.drift.check_context import Survey
from context_mcp.features.drift.conflicts import find_conflicts
from context_mcp.features.drift.finding import Finding
from context_mcp.features.drift.invalid import find_invalid
from context_mcp.features.drift.missing import find_missing
from context_mcp.features.drift.outdated import find_outdated
from context_mcp.features.drift.oversized import find_oversized
from context_mcp.features.drift.unlisted import find_unlisted
from context_mcp.features.drift.unreachable import find_unreachable

_CHECKS = (find_missing, find_unlisted, find_unreachable, find_outdated, find_conflicts, find_oversized, find_invalid)


def find_drift(survey: Survey) -> list[Finding]:
    findings = {finding for check in _CHECKS for finding in check(survey)}
    return sorted(findings, key=lambda one: (one.path, one.line, one.kind, one.target, one.message))
