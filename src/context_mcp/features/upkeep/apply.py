"""What a person does with a proposal: apply it, or dismiss it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import SequenceMatcher
from pathlib import Path

from filelock import FileLock, Timeout

from context_mcp.base.errors import ContextError, RefusedError
from context_mcp.base.files import inside
from context_mcp.core.workspace import Workspace
from context_mcp.features.jobs import job_file
from context_mcp.features.upkeep.duplicates import merge
from context_mcp.features.upkeep.reports import Data, keep, kept_report, numbered
from context_mcp.store import upkeep
from context_mcp.tree.editing import TextFile
from context_mcp.tree.rewriting import rewrite

_MOST_PAIRS = 10_000
_ALIKE = 0.6


class Busy(RefusedError):
    """Somebody holds the lock."""


@contextmanager
def locked(workspace: Workspace) -> Iterator[None]:
    """The system lets go of it when its holder dies, so it is never stale."""
    lock = FileLock(f"{job_file(workspace, 'upkeep report', workspace.locations.root)}.lock")
    try:
        held = lock.acquire(workspace.config.upkeep.lock_wait_seconds)
    except Timeout:
        raise Busy("Another upkeep holds the lock. Try again when it has ended.") from None
    with held:
        yield


@contextmanager
def acting_on(workspace: Workspace, rank: int, *states: str) -> Iterator[tuple[Data, Data]]:
    """A proposal in one of `states`, and its work. What is changed in it is kept. The caller holds the lock."""
    report, work = kept_report(workspace)
    proposal = numbered(report, rank)
    if proposal["state"] not in states:
        raise RefusedError(f"Proposal {rank} is already {proposal['state']}. `upkeep show` lists the others.")
    yield proposal, work[rank - 1]
    keep(workspace, report, work)


def apply(workspace: Workspace, rank: int) -> Data:
    with locked(workspace), acting_on(workspace, rank, "open", "delegated") as (proposal, work):
        write_files(workspace.locations.root, work["files"])
        merge(workspace, work["merges"])
        proposal["state"] = "applied"
    return proposal


def dismiss(workspace: Workspace, rank: int) -> Data:
    with locked(workspace), acting_on(workspace, rank, "open", "delegated", "dismissed") as (proposal, work):
        with workspace.store.transaction() as connection:
            upkeep.dismiss(connection, work["keys"])
        proposal["state"] = "dismissed"
    return proposal


def write_files(root: str, changes: list[Data]) -> None:
    """All of them, or none."""
    files = [_edited(root, **change) for change in changes]
    written: list[tuple[Path, bytes | None]] = []
    try:
        for file in files:
            path = Path(root, file.path)
            original = path.read_bytes() if file.exists else None
            file.save()
            written.append((path, original))
    except (ContextError, OSError, KeyboardInterrupt):
        for path, original in written:
            if original is None:
                path.unlink(missing_ok=True)
            else:
                rewrite(str(path), original)
        raise


def _edited(root: str, path: str, before: str | None, after: str) -> TextFile:
    if inside(root, path) != path:
        raise RefusedError(f"{path} is reached through a link, so nothing was applied. Remove the link.")
    file = TextFile.open(root, path)
    try:
        if before is not None and not file.exists:
            raise Conflict
        carry_over(file, _lines(before or ""), _lines(after))
    except Conflict:
        raise RefusedError(
            f"{path} has changed, and the patch no longer fits, so nothing was applied. "
            "`context-mcp upkeep --force` proposes afresh."
        ) from None
    return file


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


class Conflict(Exception):
    """The edits have no certain place."""


def carry_over(file: TextFile, before: list[str], after: list[str]) -> None:
    now = file.lines
    if now == after:
        return
    ours, theirs = _align(before, after), _align(before, now)
    for at, line in enumerate(before):
        new = after[ours[at]] if at in ours else None
        if new == line:
            continue
        if at not in theirs or (new is None and now[theirs[at]] != line):
            raise Conflict
        if new is None:
            file.delete_line(theirs[at] + 1)
        else:
            file.replace_line(theirs[at] + 1, _merged(line, new, now[theirs[at]]))
    origins, previous = {new: old for old, new in ours.items()}, -1
    added: dict[int, list[str]] = defaultdict(list)
    for at, line in enumerate(after):
        previous = origins.get(at, previous)
        if at not in origins:
            added[previous].append(line)
    arrived = {line for line in set(now) - set(before) if line.strip()}
    for previous, lines in added.items():
        if any(line.strip() and line not in arrived for line in lines) or arrived.isdisjoint(lines):
            file.insert_after(_place(before, now, theirs, previous), [line for line in lines if line not in arrived])


def _align(old: list[str], new: list[str]) -> dict[int, int]:
    """Where each old line now is, whether it is the same or was edited."""
    found: dict[int, int] = {}
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=len(old) > 5000).get_opcodes():
        olds, news = range(start, end), range(new_start, new_end)
        if tag == "equal":
            found.update(zip(olds, news, strict=True))
        elif len(olds) * len(news) <= _MOST_PAIRS:
            paired: dict[int, int] = {}
            for likeness, at, to in sorted(
                ((_likeness(old[a], new[b]), a, b) for a in olds for b in news), reverse=True
            ):
                if likeness >= _ALIKE and all((at - a) * (to - b) > 0 for a, b in paired.items()):
                    paired[at] = to
            found.update(paired)
    return found


def _likeness(old: str, new: str) -> float:
    """A line that was only lengthened or shortened is still the same line."""
    matcher = SequenceMatcher(None, _words(old), _words(new), autojunk=False)
    common = sum(block.size for block in matcher.get_matching_blocks())
    return (matcher.ratio() + common / max(1, min(len(_words(old)), len(_words(new))))) / 2


def _words(line: str) -> list[str]:
    return re.findall(r"\w+|.", line)


def _merged(line: str, ours: str, theirs: str) -> str:
    if theirs in (line, ours):
        return ours
    words = _words(line)
    edits = sorted(
        {
            (start, end, "".join(new[new_start:new_end]))
            for new in (_words(ours), _words(theirs))
            for tag, start, end, new_start, new_end in SequenceMatcher(None, words, new, autojunk=False).get_opcodes()
            if tag != "equal"
        }
    )
    text, done = "", 0
    for number, (start, end, new_text) in enumerate(edits):
        if number and start <= done:
            raise Conflict
        text, done = text + "".join(words[done:start]) + new_text, end
    return text + "".join(words[done:])


def _place(before: list[str], now: list[str], theirs: dict[int, int], previous: int) -> int:
    """The line of `now` after which to put what followed line `previous` of `before`."""
    if not before:
        return len(now)
    written = [at for at, line in enumerate(before) if line.strip()]
    above, below = [at for at in written if at <= previous], [at for at in written if at > previous]
    surviving = max((to + 1 for at, to in theirs.items() if at <= previous), default=0)
    if above and above[-1] in theirs:
        return surviving
    if below and below[0] in theirs:
        return min(to for at, to in theirs.items() if at > previous) if above else 0
    # Both neighbours are gone. If they were only deleted, the gap is still the place.
    following = next((theirs[at] for at in below if at in theirs), len(now))
    if theirs.keys().isdisjoint(written) or any(map(str.strip, now[surviving:following])):
        raise Conflict
    return surviving
