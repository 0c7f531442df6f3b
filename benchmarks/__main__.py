"""Measure context-mcp beside its baselines, in one run. Use an otherwise idle machine."""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.ablation import ablate
from benchmarks.dashboard import dashboard_speed
from benchmarks.fleet import fleet
from benchmarks.generate import generated_tree
from benchmarks.history import history_speed
from benchmarks.hooks import hook_speed
from benchmarks.monorepo import monorepo_speed
from benchmarks.recheck import recheck_speed
from benchmarks.report import Report
from benchmarks.small_tree import command_speed, is_of_usual_size, small_route_speed
from benchmarks.sources import score_sources, time_sources
from benchmarks.speed import ACROSS_SIZES, MEASURES, Figure
from benchmarks.subject import Subject
from benchmarks.suites import Suite, load_suites
from tests.postgres_server import find_programs

_FEWEST_DOCUMENTS = 100
_FEWEST_SECONDS = 5


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    needs_suites = bool(set(options.only) - {"fleet", "history"})
    if needs_suites and not options.suites:
        parser.error("--suites is required, except with --only fleet or history")
    if "history" in options.only and not (options.clone and (options.clone / ".git").exists()):
        parser.error("--only history needs --clone, naming a git checkout")
    suites = load_suites(options.suites) if needs_suites else []
    if needs_suites and not suites:
        parser.error(f"{options.suites} holds no suite: a folder with tree/ and queries.jsonl")
    if options.documents < _FEWEST_DOCUMENTS:
        parser.error(f"--documents must be at least {_FEWEST_DOCUMENTS}")
    if options.seconds < _FEWEST_SECONDS:
        parser.error(f"--seconds must be at least {_FEWEST_SECONDS}")
    missing = [program for program in ("rg", "git") if needs_suites and not shutil.which(program)]
    if missing := missing + ["PostgreSQL"] * ("fleet" in options.only and not find_programs()):
        parser.error(f"install {' and '.join(missing)} first")
    report = Report()
    with tempfile.TemporaryDirectory(prefix="context-mcp-benchmark-") as folder:
        report.speed += _speed(options, suites, Path(folder))
        if "dashboard" in options.only:
            _say(f"Timing the dashboard on {suites[0].name}")
            report.speed += dashboard_speed(suites[0], Path(folder, "dashboard"))
        for suite in suites:
            if "hooks" in options.only:
                _say(f"Timing hooks on {suite.name}")
                report.speed += hook_speed(suite, Path(folder, "hooks"))
            if "small-route" in options.only and is_of_usual_size(suite):
                _say(f"Timing a warm route on {suite.name}")
                report.speed.append(small_route_speed(suite, Path(folder, "small-route")))
            if "command" in options.only and is_of_usual_size(suite):
                _say(f"Timing the route command on {suite.name}")
                report.speed.append(command_speed(suite, Path(folder, "command")))
            if "ablation" in options.only:
                _say(f"Switching signals off on {suite.name}")
                report.ablation += ablate(suite, Path(folder, "ablation"))
        if "sources" in options.only:
            _say("Serving the suites as sources")
            report.sources = score_sources(suites, Path(folder, "scored-sources"))
            report.speed.append(time_sources(suites, Path(folder, "timed-sources")))
        trees = (options.keep or Path(folder)).resolve()
        if "monorepo" in options.only:
            _say("Changing one source file among 200,000")
            report.speed += monorepo_speed(suites, trees, Path(folder, "monorepo"))
        if "recheck" in options.only:
            _say("Checking again after one document has changed")
            report.speed += recheck_speed(suites, options.documents, trees, Path(folder, "recheck"))
        if "history" in options.only:
            _say(f"Reading the history of {options.clone}")
            report.speed += history_speed(options.clone, Path(folder, "history"))
        if "fleet" in options.only:
            _say(f"Loading two replicas, and then two bare servers, for {options.seconds} s each")
            report.fleet = fleet(options.seconds, Path(folder, "fleet"), pages_only=options.pages_only)
    print(report.as_json() if options.json else report.as_markdown())
    if report.fleet and any(report.fleet.violations.values()):
        for violation, example in report.fleet.examples.items():
            _say(f"{violation}, such as: {example}")
        sys.exit(1)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    usual = [*MEASURES, "small-route", "command", "hooks", "dashboard"]
    add = parser.add_argument
    add("--suites", type=Path, metavar="DIR", help="folders that each hold tree/ and queries.jsonl")
    add("--documents", type=int, default=10_000, metavar="N", help="the generated tree's size (default: 10,000)")
    add(
        "--only",
        nargs="+",
        choices=[*usual, "ablation", "sources", "monorepo", "recheck", "fleet", "history"],
        default=usual,
        metavar="NAME",
        help=f"any of {', '.join(usual)}, or ablation, sources, monorepo, recheck, fleet and history, "
        "which run only when named",
    )
    add("--clone", type=Path, metavar="DIR", help="the git checkout that history reads; it is not changed")
    add("--pages-only", action="store_true", help="make every call of fleet a page")
    add("--seconds", type=int, default=60, metavar="N", help="how long fleet loads the servers (default: 60)")
    add("--huge", action="store_true", help="add the step to ten times N documents")
    add("--keep", type=Path, metavar="DIR", help="keep generated trees here, and reuse them")
    add("--json", action="store_true", help="print JSON instead of Markdown")
    return parser


def _speed(options: argparse.Namespace, suites: Sequence[Suite], scratch: Path) -> Iterator[Figure]:
    names = [name for name in MEASURES if name in options.only]
    if not names:
        return
    sizes = [options.documents]
    if ACROSS_SIZES.intersection(names):
        sizes = [options.documents // 10, *sizes, *[options.documents * 10] * options.huge]
    tasks = [query.task for suite in suites for query in suite.queries]
    subjects = {}
    for size in sizes:
        _say(f"Preparing a tree of {size:,} documents")
        root = generated_tree(suites, size, (options.keep or scratch).resolve())
        subjects[size] = Subject(root, size, tasks, scratch)
    for name in names:
        _say(f"Measuring {name}")
        for figure in MEASURES[name](subjects[options.documents], list(subjects.values())):
            _say(f"  {figure.what}, {figure.documents:,}: {figure.figure:.4g} {figure.unit}, ratio {figure.ratio:.3f}")
            yield figure


def _say(progress: str) -> None:
    print(progress, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
