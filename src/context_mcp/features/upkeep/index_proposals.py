"""Propose changes that keep index files true: repaired entries and links, cuts, and a fresh project map."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from context_mcp.base.plurals import counted
from context_mcp.features.drift.api import AddEntry, CheckContext, Finding, Relink, RemoveEntry, Review, repair
from context_mcp.features.project_map.api import MAP_PATH, write_map
from context_mcp.features.upkeep.proposal import Proposal, fix_key
from context_mcp.features.upkeep.run_context import RunContext
from context_mcp.tree.conventions import is_guide
from context_mcp.tree.formats import is_editable
from context_mcp.tree.parsing import list_items

_MOST_ROUNDS = 4
_BLOATED_CHARACTERS = 400
_SENTENCE_END = re.compile(r"(?<=\w\w[.!?])\s+(?=[A-Z])|(?<=。)")


class _Cut(NamedTuple):
    """A line of an index file to shorten from `old` to `new`. `target` is the file that its entry points at."""

    path: str
    line: int
    target: str
    old: str
    new: str


def propose_mending(run: RunContext, found: Review, review_copy: Callable[[], Review]) -> Proposal | None:
    """Propose entries for unlisted files, and new targets for links to moved ones.

    `found` is the review of the real tree, whose git history shows moves. `review_copy` reviews the scratch copy.
    """
    fixes = _wanted(run, found, (Relink, AddEntry))
    if not fixes:
        return None
    known = {_key(finding) for finding in (*found.findings, *review_copy().findings)}

    def make(batch: list[Finding]) -> Proposal:
        mended = _repair(run, review_copy(), batch)
        for _ in range(_MOST_ROUNDS):  # A mended link may bring a whole folder under an index.
            again = review_copy()
            revealed = [finding for finding in _wanted(run, again, (AddEntry,)) if _key(finding) not in known]
            more = _repair(run, again, revealed)
            if not more:
                break
            mended += more
        title = f"Mend {counted(len(mended), 'index entry or link', 'index entries and links')}"
        return Proposal("index", title, [*map(_evidence, mended)], [*map(_key, mended)], run.scratch.changes())

    return run.propose(fixes, make, "`context-mcp check --diff` shows every repair")


def propose_pruning(
    run: RunContext, found: Review, review_copy: Callable[[], Review], spared: set[str]
) -> Proposal | None:
    """Propose removing dead index entries and shortening long ones, provided that no routing test gets worse.

    The lines in `spared` are left alone, since another proposal changes them and must still apply.
    """
    scratch = run.scratch
    bloated = (fix for fix in _bloated(found.context) if fix.old not in spared and scratch.is_ours(fix.path))
    fixes: list[Finding | _Cut] = [*_wanted(run, found, (RemoveEntry,))]
    fixes += (fix for fix in bloated if not run.is_dismissed(_key(fix)))
    if not fixes:
        return None
    must_pass = run.passing

    def make(batch: list[Finding | _Cut]) -> Proposal | None:
        cuts = [fix for fix in batch if isinstance(fix, _Cut)]
        for cut in cuts:  # First, since these leave the line numbers as they are.
            file = scratch.open(cut.path)
            if file.lines[cut.line - 1 : cut.line] != [cut.old]:
                return None
            file.replace_line(cut.line, cut.new)
            file.save()
        removed = _repair(run, review_copy(), [fix for fix in batch if isinstance(fix, Finding)])
        done: list[Finding | _Cut] = [*removed, *cuts]
        if scratch.passing(must_pass) != must_pass:
            return None
        title = f"Cut {counted(len(done), 'dead or bloated index entry', 'dead or bloated index entries')}"
        return Proposal("prune", title, [*map(_evidence, done)], [*map(_key, done)], scratch.changes())

    return run.propose(fixes, make, "`context-mcp check --diff --prune` shows the dead entries")


def propose_map(run: RunContext, text: str) -> Proposal | None:
    """Propose writing `text` as the project map."""

    def make(_batch: list[str]) -> Proposal:
        run.scratch.touch(MAP_PATH)
        write_map(run.scratch.root, text)
        evidence = [f"{MAP_PATH} no longer matches the repository."]
        return Proposal("map", "Refresh the project map", evidence, [fix_key("map")], run.scratch.changes())

    if run.is_dismissed(fix_key("map")):
        return None
    return run.propose([text], make, "`context-mcp map` writes the map")


def _wanted(run: RunContext, found: Review, repairs: tuple[type, ...]) -> list[Finding]:
    """Return the findings that one of these kinds of repair fixes, without private or dismissed ones."""
    mendable = (
        finding for finding in found.findings if isinstance(finding.repair, repairs) and finding.severity != "note"
    )
    public = (finding for finding in mendable if finding.target not in run.tree.listing.private)
    # Links first: a moved file is both missing and unlisted, and needs one entry.
    return sorted(
        (finding for finding in public if not run.is_dismissed(_key(finding))),
        key=lambda finding: finding.kind != "missing",
    )


def _repair(run: RunContext, review: Review, findings: list[Finding]) -> list[Finding]:
    """Repair the findings in the scratch copy, and return those that were repaired."""
    for finding in findings:
        run.scratch.touch(finding.path)
    return repair(review._replace(findings=findings), prune=True, save=True).mended


def _key(fix: Finding | _Cut) -> str:
    if isinstance(fix, _Cut):
        return fix_key("bloated", fix.path, fix.target)
    return fix_key(type(fix.repair).__name__, fix.path, fix.target)


def _evidence(fix: Finding | _Cut) -> str:
    if isinstance(fix, _Cut):
        return f"{fix.path}:{fix.line}: the entry for {fix.target} is {len(fix.old):,} characters long."
    line = f"{fix.path}:{fix.line}: {fix.message}"
    return f"{line} {fix.fix}" if isinstance(fix.repair, Relink) else line


def _shortened(line: str, target: str) -> str:
    """Cut a very long entry after its first sentence, unless the rest is short or holds links or other markup."""
    target_at = line.find(target)
    if len(line) <= _BLOATED_CHARACTERS or not 0 <= target_at < 200:
        return line
    end = _SENTENCE_END.search(line, target_at + len(target))
    if not end:
        return line
    cut_at = end.start()
    tail = re.split(r"\s*(?<!\\)\|", line[cut_at:])[0]  # In a table, only up to the end of the cell.
    if len(tail) <= _BLOATED_CHARACTERS // 4 or re.search(r"[\[\]`]|\.md|\*\*", tail):
        return line
    return line[:cut_at] + line[cut_at + len(tail) :]


def _bloated(context: CheckContext) -> Iterator[_Cut]:
    """Yield a cut for each very long index entry. Declared routes and entries that wrap are left alone."""
    for path in filter(is_guide, context.paths):
        if context.tree.files[path].demotion_reason or not is_editable(path):
            continue
        lines = context.text(path).split("\n")
        seen = set()
        for link, target in context.links(path):
            if not target or link.routing or link.entry not in ("item", "row") or link.line in seen:
                continue
            seen.add(link.line)
            line = lines[link.line - 1]
            is_wrapped = link.entry == "item" and list_items.last_wrapped_line(lines, link.line) > link.line
            shortened = line if is_wrapped else _shortened(line, link.target)
            if shortened != line:
                yield _Cut(path, link.line, target.path, line, shortened)
