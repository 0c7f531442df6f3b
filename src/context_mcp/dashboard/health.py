"""The pages on drift, the plan, nudges and upkeep."""

from collections import Counter
from typing import Any

from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.features.nudges.api import nudge_report
from context_mcp.features.plans.api import board_of, plan_record
from context_mcp.features.upkeep.api import last_report

_SEVERITIES = ("error", "warning", "note")
_FINDINGS_A_PAGE = 100


def drift(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return one page of drift findings, the most severe first."""
    findings, silenced = data.drift()
    skip = whole_number(query, "skip")
    ordered = sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))
    return {
        "findings": ordered[skip : skip + _FINDINGS_A_PAGE],
        "counts": Counter(finding.severity for finding in findings),
        "silenced": silenced,
        "skip": skip,
        "further": skip + _FINDINGS_A_PAGE if len(findings) > skip + _FINDINGS_A_PAGE else 0,
    }


def plan(data: DashboardData, _query: Query) -> dict[str, Any]:
    """Return the plan's steps, each with its history."""
    with board_of(data.workspace.store, write=False) as board:
        steps = plan_record(board, logs=True)["steps"]
    return {"steps": steps, "counts": Counter(step["status"] for step in steps)}


def plan_state(data: DashboardData) -> object:
    """Return a value that changes whenever a step does."""
    with board_of(data.workspace.store, write=False) as board:
        return list(board.steps.values())


def nudges(data: DashboardData, _query: Query) -> dict[str, Any]:
    """Return how often each nudge fired, and was followed."""
    return {"report": nudge_report(data.workspace)}


def upkeep(data: DashboardData, _query: Query) -> dict[str, Any]:
    """Return the report of the last run of `upkeep`, if there is one."""
    return {"report": last_report(data.workspace)}
