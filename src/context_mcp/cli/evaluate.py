"""The command that runs a repository's routing tests."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Annotated, TypeVar

import typer

from context_mcp.base.errors import UsageError
from context_mcp.cli.common import Json, Root, opened, print_json, printable
from context_mcp.core.lookup import find_answer
from context_mcp.routing import evaluation
from context_mcp.routing.evaluation import ROUTES, CaseResult
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.snapshot import Tree

T = TypeVar("T")


def evaluate(
    minimum: Annotated[
        float, typer.Option("--min", metavar="SHARE", help="The share of tests that must hit, from 0 to 1.")
    ] = 1.0,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Run the routing tests in .context-mcp/routes.jsonl."""
    if not 0 <= minimum <= 1:
        raise UsageError(f"--min is a share from 0 to 1, such as 0.9; {minimum:g} is not.")
    with opened(root) as workspace:
        live = workspace.live()
        caller = workspace.local_caller("cli")

        def in_source(name: str, look: Callable[[Tree, str], T]) -> tuple[str, T] | None:
            named = workspace.sources.named_in(caller, name)
            if named is None:
                return None
            entry, rest = named
            return entry.name, workspace.sources.open(entry, caller).live.read(lambda tree: look(tree, rest))

        cases = evaluation.read_cases(live.root, live.scope.document_bytes)
        outcomes = evaluation.evaluate(live, cases, lambda task: find_answer(workspace, caller, task), in_source)
    hits = sum(outcome.hit for outcome in outcomes)
    total = len(outcomes)
    passed = hits / total >= minimum
    if as_json:
        summary = {"passed": passed, "hits": hits, "total": total, "share": hits / total, "min": minimum}
        print_json({**summary, "tests": [_as_json(outcome) for outcome in outcomes]})
    else:
        for outcome in outcomes:
            _print_outcome(outcome)
        shortfall = "" if passed else f", below --min {minimum:g}"
        print(f"{hits} of {total} hit ({hits / total:.1%}){shortfall}.")
    if not passed:
        raise typer.Exit(1)


def _as_json(outcome: CaseResult) -> dict[str, object]:
    got = {"confident": outcome.confident, "experts": outcome.experts, "sections": outcome.sections}
    notes = {"misses": outcome.misses, "warnings": outcome.warnings}
    return {**asdict(outcome.case), "hit": outcome.hit, "got": got, **notes}


def _print_outcome(outcome: CaseResult) -> None:
    case = outcome.case
    caveat = " (not confident)" if (case.expert or case.section) and not outcome.confident else ""
    verdict = "hit " if outcome.hit else "miss"
    task = shorten(" ".join(case.task.split()), 100)
    headline = f"{verdict} {case.line:>3}  {task}{caveat}"
    print(printable("\n          ".join([headline, *outcome.misses])), flush=True)
    for warning in outcome.warnings:
        print(printable(f"{ROUTES}:{case.line}: warning: {warning}"), file=sys.stderr)
