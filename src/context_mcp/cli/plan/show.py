"""The commands that print a plan."""

import textwrap
from contextlib import suppress
from typing import Annotated

import typer

from context_mcp.base.errors import ContextError
from context_mcp.cli.common import Json, Root, opened, print_json, print_table, printable
from context_mcp.features.plans import views
from context_mcp.features.plans.board import board_of


def show(
    step: Annotated[str | None, typer.Argument(metavar="[ID]", help="One step, with its log and evidence.")] = None,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """List the steps in order, or give all that is known of one."""
    from context_mcp.features.plans import leases

    with opened(root) as workspace:
        with suppress(ContextError):  # The plan can be read even while it cannot be written.
            leases.tidy(workspace)
        with board_of(workspace.store, write=False) as board:
            one = None if step is None else views.step_record(board, board.find(step), logs=True)
            plan = {"steps": [one]} if one else views.plan_record(board)
    if as_json:
        print_json(plan)
    elif one:
        print(printable("\n".join(_described(one))))
    elif plan["steps"]:
        print_table(("id", "status", "checks", "attempts", "title"), list(map(_row, plan["steps"])), right=["id"])
    else:
        print("There is no plan. Begin one with `context-mcp plan add` or `plan import`.")


def _row(step: views.Record) -> list[str]:
    title = "  " * step["depth"] + step["title"] + f" (after {step['blocked_by']})" * bool(step["blocked_by"])
    return [str(step["id"]), step["status"], ", ".join(step["checks"]) or "-", str(step["attempts"]), title]


def _described(step: views.Record) -> list[str]:
    lines = [f"Step {step['id']}: {step['title']}"]
    shown = {**step, "checks": ", ".join(step["checks"])}
    for key in ("status", "requirement", "checks", "parent", "after", "sizes", "primer", "holder", "worktree"):
        lines += [f"{key.capitalize()}: {shown[key]}"] * bool(shown[key])
    for one in step["log"]:
        lines.append(f"\n{one['at']} {one['event']} by {one['actor']}, now {one['after']}")
        lines += [textwrap.indent(text, "  ") for text in _evidence(one["evidence"]) if text]
    return lines


def _evidence(evidence: views.Record) -> list[str]:
    lines, rest = [], dict(evidence)
    if isinstance(rest.get("checks"), dict):  # A start records the commands, and a claim their results.
        lines += [f"Pinned {name}: {command}" for name, command in rest.pop("checks").items()]
    lines.append(views.findings(rest, passed=True))
    if rest.pop("unchanged", False):
        lines.append(views.UNCHANGED)
    if window := rest.get("window"):
        peak = [f"peak {window['peak_share']:.0%}"] if window["peak_share"] is not None else []
        lines.append(f"Context: {', '.join([window['state'], *window['causes'], *peak])}")
    for key, value in rest.items():
        if value and key not in ("reason", "checks", "window"):
            text = ", ".join(map(str, value)) if isinstance(value, list) else value
            lines.append(f"{key.replace('_', ' ').capitalize()}: {text}")
    return lines


def export(root: Root = None, as_json: Json = False) -> None:
    """Print the plan as a checklist that `plan import` reads. As JSON it has every log."""
    from context_mcp.features.plans import checklist

    with opened(root) as workspace, board_of(workspace.store, write=False) as board:
        plan, steps = views.plan_record(board, logs=True), board.in_order()
    if as_json:
        print_json(plan)
    else:
        print(printable(checklist.write(steps)), end="")
