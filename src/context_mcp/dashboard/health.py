"""The pages on drift, the plan, nudges and upkeep."""

from collections import Counter
from typing import Any

from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.features.nudges.api import nudge_report
from context_mcp.features.plans.api import board_of, plan_record
from context_mcp.features.upkeep.api import last_report

_SEVERITIES = ("error", "warning", "note")
_FINDINGS_A_PAGE = 100


def drift(sources: DashboardData, query: Query) -> dict[str, Any]:
    (findings, silenced), skip = sources.drift(), whole_number(query, "skip")
    ordered = sorted(findings, key=lambda one: _SEVERITIES.index(one.severity))
    return {
        "findings": ordered[skip : skip + _FINDINGS_A_PAGE],
        "counts": Counter(one.severity for one in findings),
        "silenced": silenced,
        "skip": skip,
        "further": skip + _FINDINGS_A_PAGE if len(findings) > skip + _FINDINGS_A_PAGE else 0,
    }


def plan(sources: DashboardData, _query: Query) -> dict[str, Any]:
    with board_of(sources.workspace.store, write=False) as board:
        steps = plan_record(board, logs=True)["steps"]
    return {"steps": steps, "counts": Counter(step["status"] for step in steps)}


def plan_state(sources: DashboardData) -> object:
    with board_of(sources.workspace.store, write=False) as board:
        return list(board.steps.values())


def nudges(sources: DashboardData, _query: Query) -> dict[str, Any]:
    return {"report": nudge_report(sources.workspace)}


def upkeep(sources: DashboardData, _query: Query) -> dict[str, Any]:
    return {"report": last_report(sources.workspace)}
