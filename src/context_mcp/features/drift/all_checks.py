"""Run every check."""

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.conflicts import find_conflicts
from context_mcp.features.drift.checks.invalid import find_invalid
from context_mcp.features.drift.checks.missing import find_missing
from context_mcp.features.drift.checks.outdated import find_outdated
from context_mcp.features.drift.checks.oversized import find_oversized
from context_mcp.features.drift.checks.unlisted import find_unlisted
from context_mcp.features.drift.checks.unreachable import find_unreachable
from context_mcp.features.drift.finding import Finding

_CHECKS = (find_missing, find_unlisted, find_unreachable, find_outdated, find_conflicts, find_oversized, find_invalid)


def find_drift(context: CheckContext) -> list[Finding]:
    findings = {finding for check in _CHECKS for finding in check(context)}
    return sorted(findings, key=lambda one: (one.path, one.line, one.kind, one.target, one.message))
