"""Change memories: check and record new ones, merge duplicates, close old ones, and forget them."""

import os
import re
import time
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import RefusedError, UsageError
from context_mcp.base.files import digest, encodable
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.memory.recall import memory_by_id
from context_mcp.store import memories
from context_mcp.store.database import PATIENT_SECONDS, Connection
from context_mcp.store.memories import KINDS, Memory

DEFAULT_IMPORTANCE = 3
_SHARED_KINDS = ("task", "failure")
_LONGEST_NAME = 200
_OPENING_CHARACTERS = 40  # Enough to know a copy that was cut short.
_FEWEST_CHARACTERS = 8  # A shorter text occurs by chance, and would take unrelated payloads with it.


class Written(NamedTuple):
    """What `remember` did: the memory as saved, whether it merged with a duplicate, and the ids it superseded."""

    memory: Memory
    merged: bool
    superseded: list[str]

    def __str__(self) -> str:
        """Describe the result without the memory's text, so that the ledger may keep the description."""
        memory = self.memory
        verb = "Merged into" if self.merged else "Remembered as"
        reach = "shared" if memory.shared else "private"
        replaced = "".join(f" It supersedes memory:{memory_id}." for memory_id in self.superseded)
        return f"{verb} memory:{memory.id} ({reach} {memory.kind}).{replaced}"


def remember(
    workspace: Workspace,
    caller: Caller,
    kind: str,
    text: str,
    *,
    shared: bool | None = None,
    importance: int | None = None,
    supersedes: str = "",
) -> Written:
    """Record one memory for the caller's principal and agent. A duplicate is merged into the earlier memory.

    Args:
        kind: One of KINDS. A summary supersedes the open summaries of the same owner, visibility and agent.
        shared: Whether everyone sees it. By default, tasks, failures and a scheduled run's memories are shared.
        importance: From 1 to 5. It ranks the memory in the bundle.
        supersedes: The id of a memory that this one replaces.

    Raises:
        ContextError: If an argument is invalid, the text seems to hold a secret, or the caller may not write this.
    """
    if caller.remote and caller.principal is None:
        raise RefusedError(
            "A memory needs an owner, and HTTP without authentication has none. Use the server over stdio."
        )
    new = new_memory(workspace, caller, kind, text, shared, importance)
    with workspace.store.transaction() as connection:
        replaced = [memory_by_id(connection, caller.principal, supersedes)] if supersedes else []
        if replaced and not new.shared and replaced[0].principal != new.principal:
            raise RefusedError(
                f"memory:{replaced[0].id} is shared, and not yours: a private memory in its place would take it from "
                "everyone else. Make the new one shared."
            )
        if known := memories.duplicate_of(connection, new):
            new = known._replace(
                importance=importance or known.importance,
                status="open",
                superseded_by="",
                updated_at=new.updated_at,
                mentions=known.mentions + 1,
            )
        else:
            new = new._replace(id=free_id(connection))
        if new.kind == "summary":
            replaced += memories.open_alike(connection, new)
        memories.save(connection, new)
        return Written(new, known is not None, supersede(connection, replaced, new))


def finish(workspace: Workspace, principal: str | None, ids: Sequence[str]) -> list[Memory]:
    """Mark memories as dealt with, which keeps them out of `boot` and `route`."""
    with workspace.store.transaction() as connection:
        finished = [memory_by_id(connection, principal, memory_id)._replace(status="done") for memory_id in ids]
        for memory in finished:
            memories.save(connection, memory)
    return finished


def supersede(connection: Connection, replaced: Sequence[Memory], new: Memory) -> list[str]:
    """Close the `replaced` memories in favour of `new`, and return their ids."""
    others = {old.id: old for old in replaced if old.id != new.id}
    for old in others.values():
        memories.save(connection, old._replace(status="superseded", superseded_by=new.id))
    return list(others)


def free_id(connection: Connection, wanted: str = "") -> str:
    """Return `wanted` if no memory has that id, and otherwise a new random one."""
    while not wanted or memories.is_taken(connection, wanted):
        wanted = os.urandom(4).hex()
    return wanted


def new_memory(
    workspace: Workspace, author: Caller, kind: str, text: str, shared: bool | None, importance: int | None
) -> Memory:
    """Check the arguments, and make a memory without an id. No error repeats the text, since errors are logged."""
    kind = kind.strip().lower()
    limit = workspace.config.limits.memory_bytes
    text = re.sub(r"\r\n?", "\n", encodable(text)).strip().lstrip("\ufeff")
    if kind not in KINDS:
        raise UsageError(f"The kind must be one of {', '.join(KINDS)}.")
    if len(text.encode()) > limit:
        raise RefusedError(
            f"The text is over the limit of {limit:,} bytes (limits.memory_bytes). Keep its gist, or write a document."
        )
    plain = _plain(text)
    if not plain or "\0" in text:
        raise UsageError("The text is empty, or holds a NUL. Say in words what to remember.")
    if any(redact(form) != form for form in (text, " ".join(text.split()))):
        raise RefusedError(
            "The text looks like it holds a secret, so it was not kept. Say where the secret is instead."
        )
    if importance is not None and not 1 <= importance <= 5:
        raise UsageError("The importance must be from 1 to 5.")
    principal = author.principal or ""
    if not all(name.isprintable() and len(name) <= _LONGEST_NAME for name in (principal, author.agent)):
        raise UsageError(f"The name of a principal or an agent is one line of at most {_LONGEST_NAME} characters.")
    if shared is False and not principal:
        raise RefusedError("A scheduled run has no principal, so nothing can be private to it. Make the memory shared.")
    if shared is None:
        shared = kind in _SHARED_KINDS or not principal
    now = time.time()
    return Memory(
        id="",
        kind=kind,
        text=text,
        fingerprint=digest(plain),
        principal=principal,
        shared=shared,
        agent=author.agent,
        importance=importance or DEFAULT_IMPORTANCE,
        status="open",
        superseded_by="",
        created_at=now,
        updated_at=now,
        mentions=1,
        uses=0,
        used_at=0.0,
    )


def _plain(text: str) -> str:
    """Reduce a text to what its duplicates have in common: no case, spacing or end punctuation."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split()).rstrip(" .,;:!?…。！？")


class Forgotten(NamedTuple):
    """What `forget` did: the ids that it erased, and the number of the ledger's payloads that went with them."""

    ids: list[str]
    payloads: int
    scrubbed: bool  # False while the write-ahead log may still hold the text.


def forget(workspace: Workspace, principal: str | None, ids: Sequence[str]) -> Forgotten:
    """Erase memories, and the copies of them in the ledger and in the store's write-ahead log.

    Our own copies carry `memory:ID`. Those that came in as a task or a prompt are recognised by their opening words.
    """
    from context_mcp.features.memory.matching import best_matches  # It loads tantivy, which most hooks do not need.

    with workspace.sender.ledger.writing(PATIENT_SECONDS) as connection:  # Takes in the spooled rows first.
        found = {memory.id: memory for memory in (memory_by_id(connection, principal, memory_id) for memory_id in ids)}
        signs = [f"memory:{memory_id}" for memory_id in found]
        for memory in found.values():
            memories.delete(connection, memory.id)
            opening = _folded(memory.text)[:_OPENING_CHARACTERS].rstrip(" .!?")
            if len(opening) >= _FEWEST_CHARACTERS:
                signs.append(opening)
        pattern = re.compile("|".join(re.escape(_folded(sign)) for sign in signs))
        payloads = memories.erase_copies(
            connection,
            lambda text: bool(pattern.search(_folded(text))),
            lambda task: bool(task and best_matches(list(found.values()), task)),
        )
    return Forgotten(list(found), payloads, workspace.store.empty_log())


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())
