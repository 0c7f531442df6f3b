"""Read and run a repository's own routing tests, for `context-mcp eval` and for upkeep."""

import json
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from context_mcp.base.errors import ContextError, NotFoundError, RefusedError, SourceError, UnreadableError, UsageError
from context_mcp.base.files import encodable, inside
from context_mcp.base.locations import FOLDER
from context_mcp.base.source_ids import qualified
from context_mcp.routing.answer import Answer
from context_mcp.routing.browse import find_place
from context_mcp.routing.locate import locate
from context_mcp.tree.live import LiveTree
from context_mcp.tree.parsing.document import section_id
from context_mcp.tree.parsing.references import phrases
from context_mcp.tree.reading import read_text
from context_mcp.tree.snapshot import Tree

T = TypeVar("T")

ROUTES = f"{FOLDER}/routes.jsonl"

_KEYS = ("task", "expert", "section")
_HOW = (
    "Write one test a line, such as:\n"
    '{"task": "give back part of a payment", "expert": "billing", "section": "docs/pay.md#refunds"}\n'
    'With neither "expert" nor "section", no match is expected.'
)


@dataclass(frozen=True)
class Case:
    """One routing test: a task, and the expert and section that it should find. With neither, it should find none."""

    line: int
    task: str
    expert: str | None
    section: str | None


@dataclass(frozen=True)
class CaseResult:
    """What one test found, and how that differs from what it expected."""

    case: Case
    confident: bool
    experts: list[str]
    sections: list[str]
    misses: list[str]  # How the answer fell short; none for a hit.
    warnings: list[str]  # What is wrong with the test itself.

    @property
    def hit(self) -> bool:
        """Whether the test passed."""
        return not self.misses


@dataclass(frozen=True)
class _Expected:
    """A case's names, as the tree knows them. A name that it does not know matches nothing."""

    scopes: frozenset[str]
    path: str
    id: str  # Empty where any section of the file will do.
    warnings: list[str]


class InSource(Protocol):
    """Looks up a name of the form `NAME:rest` in that source."""

    def __call__(self, name: str, look: Callable[[Tree, str], T], /) -> tuple[str, T] | None:
        """Return the source's name, and what `look` makes of its tree and the rest. None if no source is named."""


def read_cases(root: str, max_bytes: int) -> list[Case]:
    """Read the tests in the root's routes file. Raises `UsageError` if it is missing, empty or malformed."""
    real = inside(root, ROUTES)
    if real is None:
        raise RefusedError(f"{ROUTES} is a link that leaves the root, and is not read. Keep the file itself there.")
    if not os.path.exists(os.path.join(root, real)):
        raise UsageError(f"There is no {ROUTES}. {_HOW}")
    try:
        lines = read_text(root, real, max_bytes).split("\n")
    except UnreadableError as error:
        raise UsageError(str(error)) from None
    cases = [_case(number, line) for number, line in enumerate(lines, 1) if line.strip()]
    if not cases:
        raise UsageError(f"{ROUTES} holds no tests. {_HOW}")
    return cases


def _case(number: int, line: str) -> Case:
    """Parse line `number` of the routes file."""

    def malformed(cause: str) -> UsageError:
        return UsageError(f"{ROUTES}:{number}: {cause}. {_HOW}")

    try:
        row = json.loads(line)
    except json.JSONDecodeError as error:
        raise malformed(f"not JSON at column {error.colno} ({error.msg})") from None
    except (ValueError, RecursionError):
        raise malformed("a number is too long, or the nesting too deep") from None
    if not isinstance(row, dict):
        raise malformed("not a JSON object")
    for key, value in row.items():
        # Left unread, a misspelt key would turn the test into one that expects no match.
        if key not in _KEYS:
            raise malformed(f"unknown key {json.dumps(key)}")
        if not isinstance(value, str | None) or "\0" in (value or ""):
            raise malformed(f'"{key}" must be text')
    task, expert, section = (encodable(row.get(key) or "").strip() for key in _KEYS)
    if not task:
        raise malformed('"task" is missing or empty')
    return Case(number, task, expert or None, section or None)


def evaluate(
    live: LiveTree, cases: Sequence[Case], route: Callable[[str], Answer], in_source: InSource | None = None
) -> list[CaseResult]:
    """Run each test's task through `route`, and return one result for each test, in order.

    `in_source` looks up an expected name that the root lacks.
    """

    def expect(tree: Tree) -> list[_Expected]:
        declared = _declared_wordings(tree)
        return [_expected(tree, case, declared, in_source) for case in cases]

    outcomes = []
    for case, expected in zip(cases, live.read(expect, sweep=True), strict=True):
        try:
            answer = route(case.task)
        except UsageError as error:
            raise UsageError(f"{ROUTES}:{case.line}: {error}") from None
        outcomes.append(_judge(case, expected, answer))
    return outcomes


def wording(text: str) -> str:
    """Reduce text to its lower-case words, for comparison."""
    return " ".join(re.findall(r"\w+", text.casefold()))


def _declared_wordings(tree: Tree) -> dict[str, str]:
    """Every trigger and routing row, whole and phrase by phrase, with the file that declares it."""
    declared = [(route.about, route.source) for route in tree.experts.routes]
    for path in sorted(entry.path for entry in tree.by_id.values()):
        declared += ((reference.about, path) for reference in tree.references(path) if reference.routing)
    found: dict[str, str] = {}
    for about, source in declared:
        for words in filter(None, map(wording, (about, *phrases(about)))):
            found.setdefault(words, source)
    return found


def _expected(tree: Tree, case: Case, declared: dict[str, str], in_source: InSource | None) -> _Expected:
    """Look up what a test expects, and warn of anything wrong with the test itself."""

    def find(name: str, look: Callable[[Tree, str], T]) -> tuple[str, T]:
        try:
            return "", look(tree, name)
        except ContextError:
            if in_source and (found := in_source(name, look)):
                return found
            raise

    scopes: frozenset[str] = frozenset()
    path = section = ""
    warnings = []
    if source := declared.get(wording(case.task)):
        warnings.append(f"the task only copies a trigger declared in {source}. Word it as someone would ask.")
    try:
        if case.expert:
            home, scopes = find(case.expert, _expert_scopes)
            scopes = frozenset(qualified(home, scope) for scope in scopes)
    except ContextError as error:
        warnings.append(_not_found("expert", error))
    try:
        if case.section:
            home, (path, section) = find(case.section, _section)
            path, section = qualified(home, path), section and qualified(home, section)
    except ContextError as error:
        warnings.append(_not_found("section", error))
    return _Expected(scopes, path, section, warnings)


def _not_found(what: str, error: ContextError) -> str:
    return f"the expected {what} {'cannot be read' if isinstance(error, SourceError) else 'does not exist'}. {error}"


def _expert_scopes(tree: Tree, name: str) -> frozenset[str]:
    if named := tree.experts.named(name):
        return frozenset(expert.scope for expert in named)
    expert = find_place(tree, name).expert
    if expert is None:
        owner = tree.experts.owner(name.rstrip("/"))
        if owner:
            raise NotFoundError(f"{name} is not an expert; it belongs to {owner.name}.")
        raise NotFoundError(f"{name} is not an expert.")
    return frozenset([expert.scope])


def _section(tree: Tree, name: str) -> tuple[str, str]:
    """Return the path and id of the section that `name` means. The id is empty for a whole file."""
    span = locate(tree, name)
    document = span.document
    path = document.path
    # Routing shows one of several identical files, which stands for the rest. Among editions, the task chooses.
    if path in tree.copies and not tree.editions.of_same_page(path):
        path = (tree.current.original(path) or tree.copies[path]).path
    is_whole = (span.start, span.end) == (0, len(document.text)) and ("#" not in name or name == document.path)
    opening = [section for section in document.sections if section.start <= span.start]
    if is_whole or not opening:
        return path, ""
    return path, section_id(path, opening[-1].anchor)


def _judge(case: Case, expected: _Expected, answer: Answer) -> CaseResult:
    """Compare an answer with what its test expected."""
    scopes = [found.ranked.expert.scope for found in answer.experts]
    experts = [found.handle for found in answer.experts]
    sections = [result.id for result in answer.results]
    misses = []
    if case.expert and expected.scopes.isdisjoint(scopes[:1]):
        place = next((number for number, scope in enumerate(scopes, 1) if scope in expected.scopes), None)
        shown = f"it was shown, but as number {place}" if place else "it was not shown"
        misses.append(f"expected the expert {case.expert} first; {shown}. Got: {', '.join(experts) or 'no expert'}")
    shown_ids = [result.id for result in answer.results if result.entry.path == expected.path]
    if expected.id:  # Any part of a long section counts as the section.
        shown_ids = [shown_id for shown_id in shown_ids if expected.id in (shown_id, re.sub(r"~\d+$", "", shown_id))]
    if case.section and not shown_ids:
        misses.append(f"expected the section {case.section}. Got: {', '.join(sections) or 'no section'}")
    if not case.expert and not case.section and answer.confident:
        misses.append(f"expected no match. Got, confidently: {', '.join(experts[:1] + sections[:1])}")
    return CaseResult(case, answer.confident, experts, sections, misses, expected.warnings)
