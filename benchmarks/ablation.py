"""What each ranking signal is worth: the scores with the default weights, then with one signal off at a time."""

from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from benchmarks.client import environment
from benchmarks.suites import Query, Suite
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.routing.answer import answer
from context_mcp.routing.ranking import RankingRequest, rank
from context_mcp.routing.weights import Weights
from context_mcp.tree.snapshot import Tree

# Each field of Weights, with the value that switches its signal off.
SWITCHES: list[tuple[str, Any]] = [
    ("document", 0.0),
    ("proximity", 0.0),
    ("passage", 0.0),
    ("title", 0.0),
    ("links", 0.0),
    ("exact", 0.0),
    ("route", 0.0),
    ("description", 0.0),
    ("depth", 0.0),
    ("variants", 0.0),
    ("common_words", 1.0),
    ("demoted", 1.0),
    ("typos", False),
    ("collapse", False),
    ("same_file", 1.0),
    ("parts", False),
    ("nested", False),
]
_PAGE_BYTES = 8000  # A long section is right only if the answer is on its first page.


class Score(NamedTuple):
    suite: str
    without: str | None
    top1: float
    top5: float


def ablate(suite: Suite, scratch: Path) -> list[Score]:
    workspace = Workspace(Locations(suite.copy_into(scratch), environment(scratch / "home")))
    tree = workspace.live().refresh()
    scores = []
    for without, weights in [(None, Weights()), *((name, Weights()._replace(**{name: off})) for name, off in SWITCHES)]:
        verdicts = [_verdicts(tree, query, weights) for query in suite.queries]
        scores.append(Score(suite.name, without, *(fmean(any(one[:top]) for one in verdicts) for top in (1, 5))))
    workspace.store.close()
    return scores


def _verdicts(tree: Tree, query: Query, weights: Weights) -> list[bool]:
    """Whether each result is right, best first."""
    ranking = rank(tree, RankingRequest(query.task), weights)
    if query.wants_expert:
        return [one.expert.path in query.paths for one in ranking.experts]
    results = answer(tree, ranking).results
    return [query.is_answered_by(found.entry.path, *first_page(found.lines, found.text.encode())) for found in results]


def first_page(lines: tuple[int, int], text: bytes) -> tuple[int, int]:
    """Return the first and last line of one page of a section, given all of its lines and its text."""
    first, last = lines
    return first, min(last, first + text[: _PAGE_BYTES - 1].count(b"\n"))
