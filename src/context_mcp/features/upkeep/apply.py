"""Apply or dismiss a proposal.

A file may have changed since the proposal was made, so its edits are merged into the file as it is now: by line, and
by word where both sides changed the same line.
"""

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
from context_mcp.features.upkeep.duplicates import merge_memories
from context_mcp.features.upkeep.reports import JsonObject, load_report, proposal_at, save_report
from context_mcp.store import upkeep
from context_mcp.tree.editing import TextFile, rewrite

_MOST_PAIRS = 10_000
_LEAST_LIKENESS = 0.6


class Busy(RefusedError):
    """Another upkeep command holds the lock."""


@contextmanager
def locked(workspace: Workspace) -> Iterator[None]:
    """Hold the root's upkeep lock, or raise `Busy`. The system releases it if the process dies."""
    lock = FileLock(f"{job_file(workspace, 'upkeep report', workspace.locations.root)}.lock")
    try:
        held = lock.acquire(workspace.config.upkeep.lock_wait_seconds)
    except Timeout:
        raise Busy("Another upkeep holds the lock. Try again when it has ended.") from None
    with held:
        yield


@contextmanager
def acting_on(workspace: Workspace, rank: int, *states: str) -> Iterator[tuple[JsonObject, JsonObject]]:
    """Yield proposal `rank` and its work, and afterwards save what was changed in the proposal.

    Raises `RefusedError` unless its state is one of `states`. The caller must hold the lock.
    """
    report, work = load_report(workspace)
    proposal = proposal_at(report, rank)
    if proposal["state"] not in states:
        raise RefusedError(f"Proposal {rank} is already {proposal['state']}. `upkeep show` lists the others.")
    yield proposal, work[rank - 1]
    save_report(workspace, report, work)


def apply(workspace: Workspace, rank: int) -> JsonObject:
    """Make the changes of proposal `rank`, all or none, and return the proposal."""
    with locked(workspace), acting_on(workspace, rank, "open", "delegated") as (proposal, work):
        write_files(workspace.locations.root, work["files"])
        merge_memories(workspace, work["merges"])
        proposal["state"] = "applied"
    return proposal


def dismiss(workspace: Workspace, rank: int) -> JsonObject:
    """Turn down proposal `rank`, so that none of its fixes is proposed again, and return the proposal."""
    with locked(workspace), acting_on(workspace, rank, "open", "delegated", "dismissed") as (proposal, work):
        with workspace.store.transaction() as connection:
            upkeep.dismiss(connection, work["keys"])
        proposal["state"] = "dismissed"
    return proposal


def write_files(root: str, changes: list[JsonObject]) -> None:
    """Write the `files` of a proposal's work under `root`. If one fails, those already written are put back."""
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
    """Open a file and merge one change into it, without saving. Raises `RefusedError` if it no longer fits."""
    if inside(root, path) != path:
        raise RefusedError(f"{path} is reached through a link, so nothing was applied. Remove the link.")
    file = TextFile.open(root, path)
    try:
        if before is not None and not file.exists:
            raise _Conflict
        _merge_into(file, _lines(before or ""), _lines(after))
    except _Conflict:
        raise RefusedError(
            f"{path} has changed, and the patch no longer fits, so nothing was applied. "
            "`context-mcp upkeep --force` proposes afresh."
        ) from None
    return file


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


class _Conflict(Exception):
    """The file has changed so that an edit cannot be placed with certainty."""


def _merge_into(file: TextFile, before: list[str], after: list[str]) -> None:
    """Make the edits that turn `before` into `after` in `file`, which may no longer equal `before`."""
    now = file.lines
    if now == after:
        return
    in_after = _align(before, after)
    in_now = _align(before, now)
    for at, line in enumerate(before):
        new = after[in_after[at]] if at in in_after else None
        if new == line:
            continue
        if at not in in_now or (new is None and now[in_now[at]] != line):
            raise _Conflict
        if new is None:
            file.delete_line(in_now[at] + 1)
        else:
            file.replace_line(in_now[at] + 1, _merge_line(line, new, now[in_now[at]]))
    # Another proposal, or a person, may have added some of the same lines already.
    arrived = {line for line in set(now) - set(before) if line.strip()}
    for previous, lines in _added_lines(after, in_after).items():
        missing = [line for line in lines if line not in arrived]
        if any(map(str.strip, missing)) or arrived.isdisjoint(lines):
            file.insert_after(_insertion_line(before, now, in_now, previous), missing)


def _added_lines(after: list[str], in_after: dict[int, int]) -> dict[int, list[str]]:
    """Group the new lines of `after` by the index of the old line that they follow, which is -1 at the top."""
    origins = {new: old for old, new in in_after.items()}
    added: dict[int, list[str]] = defaultdict(list)
    previous = -1
    for at, line in enumerate(after):
        if at in origins:
            previous = origins[at]
        else:
            added[previous].append(line)
    return added


def _align(old: list[str], new: list[str]) -> dict[int, int]:
    """Map the index of each old line to its index in `new`, whether it is unchanged or edited. Deleted lines are
    absent.
    """
    found: dict[int, int] = {}
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=len(old) > 5000).get_opcodes():
        olds = range(start, end)
        news = range(new_start, new_end)
        if tag == "equal":
            found.update(zip(olds, news, strict=True))
        elif len(olds) * len(news) <= _MOST_PAIRS:
            paired: dict[int, int] = {}
            pairs = [(_likeness(old[at], new[to]), at, to) for at in olds for to in news]
            for likeness, at, to in sorted(pairs, reverse=True):
                keeps_order = all((at - other_at) * (to - other_to) > 0 for other_at, other_to in paired.items())
                if likeness >= _LEAST_LIKENESS and keeps_order:
                    paired[at] = to
            found.update(paired)
    return found


def _likeness(old: str, new: str) -> float:
    """Return how alike two lines are, from 0 to 1. A line that was only lengthened or shortened scores high."""
    matcher = SequenceMatcher(None, _words(old), _words(new), autojunk=False)
    common = sum(block.size for block in matcher.get_matching_blocks())
    return (matcher.ratio() + common / max(1, min(len(_words(old)), len(_words(new))))) / 2


def _words(line: str) -> list[str]:
    return re.findall(r"\w+|.", line)


def _merge_line(line: str, ours: str, theirs: str) -> str:
    """Combine two edits of `line`, word by word. Raises `_Conflict` if they overlap or touch."""
    if theirs in (line, ours):
        return ours
    words = _words(line)
    edits = set()
    for new in (_words(ours), _words(theirs)):
        for tag, start, end, new_start, new_end in SequenceMatcher(None, words, new, autojunk=False).get_opcodes():
            if tag != "equal":
                edits.add((start, end, "".join(new[new_start:new_end])))
    text = ""
    done = 0
    for number, (start, end, new_text) in enumerate(sorted(edits)):
        if number and start <= done:
            raise _Conflict
        text += "".join(words[done:start]) + new_text
        done = end
    return text + "".join(words[done:])


def _insertion_line(before: list[str], now: list[str], in_now: dict[int, int], previous: int) -> int:
    """Return the number of the line of `now` after which to insert what followed `before[previous]`."""
    if not before:
        return len(now)
    written = [at for at, line in enumerate(before) if line.strip()]
    above = [at for at in written if at <= previous]
    below = [at for at in written if at > previous]
    surviving = max((to + 1 for at, to in in_now.items() if at <= previous), default=0)
    if above and above[-1] in in_now:
        return surviving
    if below and below[0] in in_now:
        return min(to for at, to in in_now.items() if at > previous) if above else 0
    # Both neighbours are gone. If they were only deleted, the gap is still the place.
    following = next((in_now[at] for at in below if at in in_now), len(now))
    if in_now.keys().isdisjoint(written) or any(map(str.strip, now[surviving:following])):
        raise _Conflict
    return surviving
