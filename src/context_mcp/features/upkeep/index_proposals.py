"""Propose what keeps indexes true: mended entries and links, cuts to dead and bloated entries, and a fresh map."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from context_mcp.base.plurals import counted
from context_mcp.features.drift.api import AddEntry, CheckContext, Finding, Relink, RemoveEntry, Review, repair
from context_mcp.features.project_map.api import MAP_PATH, write_map
from context_mcp.features.upkeep.proposal import Proposal, key
from context_mcp.features.upkeep.run_context import Trial
from context_mcp.tree.conventions import is_guide
from context_mcp.tree.parsing import list_items

_MOST_ROUNDS = 4
_BLOATED_CHARACTERS = 400
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])\s+(?=[A-Z])|(?<=。)")


class _Cut(NamedTuple):
    path: str
    line: int
    target: str
    old: str
    new: str


def propose_mending(trial: Trial, found: Review, look: Callable[[], Review]) -> Proposal | None:
    """`found` is of the real tree, whose history tells of moves. `look` reviews the copy."""
    fixes = _wanted(trial, found, (Relink, AddEntry))
    known = {_key(one) for one in (*found.findings, *look().findings)} if fixes else set()

    def make(some: list[Finding]) -> Proposal:
        mended = _repair(trial, look(), some)
        for _ in range(_MOST_ROUNDS):  # A mended link may bring a whole folder under an index.
            again = look()
            revealed = [one for one in _wanted(trial, again, (AddEntry,)) if _key(one) not in known]
            if not (more := _repair(trial, again, revealed)):
                break
            mended += more
        title = f"Mend {counted(len(mended), 'index entry or link', 'index entries and links')}"
        return Proposal("index", title, [*map(_evidence, mended)], [*map(_key, mended)], trial.scratch.changes())

    return trial.bundle(fixes, make, "`context-mcp check --diff` shows every mend")


def propose_pruning(trial: Trial, found: Review, look: Callable[[], Review], spared: set[str]) -> Proposal | None:
    """Lines in `spared` are changed by another proposal, which must still fit afterwards."""
    scratch = trial.scratch
    bloated = (one for one in _bloated(found.context) if one.old not in spared)
    fixes: list[Finding | _Cut] = [*_wanted(trial, found, (RemoveEntry,))]
    fixes += (one for one in bloated if not trial.is_dismissed(_key(one)))
    must_pass = trial.passing if fixes else []

    def make(some: list[Finding | _Cut]) -> Proposal | None:
        cuts = [one for one in some if isinstance(one, _Cut)]
        for cut in cuts:  # First, since these leave the line numbers as they are.
            file = scratch.open(cut.path)
            if file.lines[cut.line - 1 : cut.line] != [cut.old]:
                return None
            file.replace_line(cut.line, cut.new)
            file.save()
        done: list[Finding | _Cut] = [*_repair(trial, look(), [one for one in some if isinstance(one, Finding)]), *cuts]
        if scratch.passing(must_pass) != must_pass:
            return None
        title = f"Cut {counted(len(done), 'dead or bloated index entry', 'dead or bloated index entries')}"
        return Proposal("prune", title, [*map(_evidence, done)], [*map(_key, done)], scratch.changes())

    return trial.bundle(fixes, make, "`context-mcp check --diff --prune` shows the dead entries")


def propose_map(trial: Trial, text: str) -> Proposal | None:
    def make(_some: list[str]) -> Proposal:
        trial.scratch.touch(MAP_PATH)
        write_map(trial.scratch.root, text)
        evidence = [f"{MAP_PATH} no longer matches the repository."]
        return Proposal("map", "Refresh the project map", evidence, [key("map")], trial.scratch.changes())

    return None if trial.is_dismissed(key("map")) else trial.bundle([text], make, "`context-mcp map` writes the map")


def _wanted(trial: Trial, found: Review, repairs: tuple[type, ...]) -> list[Finding]:
    mendable = (one for one in found.findings if isinstance(one.repair, repairs) and one.severity != "note")
    public = (one for one in mendable if one.target not in trial.tree.listing.private)
    # Links first: a moved file is both missing and unlisted, and needs one entry.
    return sorted((one for one in public if not trial.is_dismissed(_key(one))), key=lambda one: one.kind != "missing")


def _repair(trial: Trial, review: Review, findings: list[Finding]) -> list[Finding]:
    for one in findings:
        trial.scratch.touch(one.path)
    return repair(review._replace(findings=findings), prune=True, save=True).mended


def _key(fix: Finding | _Cut) -> str:
    if isinstance(fix, _Cut):
        return key("bloated", fix.path, fix.target)
    return key(type(fix.repair).__name__, fix.path, fix.target)


def _evidence(fix: Finding | _Cut) -> str:
    if isinstance(fix, _Cut):
        return f"{fix.path}:{fix.line}: the entry for {fix.target} is {len(fix.old):,} characters long."
    return f"{fix.path}:{fix.line}: {fix.message}" + f" {fix.fix}" * isinstance(fix.repair, Relink)


def _bloated(context: CheckContext) -> Iterator[_Cut]:
    """An entry should point, and not tell: its first sentence stays. Triggers and other links are never cut."""
    for path in filter(is_guide, context.paths):
        if context.tree.files[path].standing:
            continue
        lines, seen = context.text(path).split("\n"), set()
        for one, target in context.links(path):
            if not target or one.routing or one.entry not in ("item", "row") or one.line in seen:
                continue
            seen.add(one.line)
            line = lines[one.line - 1]
            is_wrapped = one.entry == "item" and list_items.last_wrapped_line(lines, one.line) > one.line
            if len(line) <= _BLOATED_CHARACTERS or is_wrapped or not 0 <= line.find(one.target) < 200:
                continue
            if end := _SENTENCE_END.search(line, line.find(one.target) + len(one.target)):
                tail = re.split(r"\s*(?<!\\)\|", line[end.start() :])[0]
                if len(tail) > _BLOATED_CHARACTERS // 4 and not re.search(r"[\[\]`]|\.md|\*\*", tail):
                    yield _Cut(path, one.line, target.path, line, line[: end.start()] + line[end.start() + len(tail) :])
