"""The pages on the plan, nudges and upkeep."""

from collections import Counter
from typing import Any

from context_mcp.dashboard.data import DashboardData, Query
from context_mcp.features.nudges.api import nudge_report
from context_mcp.features.plans.api import board_of, plan_record
from context_mcp.features.upkeep.api import last_report


def plan(data: DashboardData, _query: Query) -> dict[str, Any]:
    """Return the plan's steps, each with its history, and the checks that now hold a step back."""
    with board_of(data.workspace.store, write=False) as board:
        steps = plan_record(board, logs=True)["steps"]
    failing = [(step, claim) for step in steps if (claim := _failed_claim(step))]
    failing.sort(key=lambda pair: pair[1]["at"], reverse=True)
    return {"steps": steps, "failing": failing, "counts": Counter(step["status"] for step in steps)}


def _failed_claim(step: dict[str, Any]) -> dict[str, Any] | None:
    """Return the log's entry for the last run of an unfinished step's checks, if one of them failed."""
    if step["status"] in ("done", "dropped"):
        return None
    for entry in reversed(step["log"]):
        checks = (entry["evidence"] or {}).get("checks")
        if checks and isinstance(checks, list):  # A start has a mapping instead, of the commands that it pinned.
            return None if all(check["passed"] for check in checks) else entry
    return None


def plan_state(data: DashboardData) -> object:
    """Return a value that changes whenever a step does."""
    with board_of(data.workspace.store, write=False) as board:
        return list(board.steps.values())


def nudges(data: DashboardData, _query: Query) -> dict[str, Any]:
    """Return how often each nudge fired, and was followed."""
    return {"report": nudge_report(data.workspace)}


def upkeep(data: DashboardData, _query: Query) -> dict[str, Any]:
    """Return the report of the last run of `upkeep`, if there is one."""
    return {"report": last_report(data.workspace), "tree": data.workspace.live().refresh()}


def upkeep_state(data: DashboardData) -> object:
    """Return a value that changes whenever the report does."""
    return last_report(data.workspace)
