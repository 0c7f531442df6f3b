"""The one gate at the end of a turn. Whatever would hold a turn is listed in `_reasons`, and shares its bound."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, StoreError
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.actions import turns
from context_mcp.features.actions.notes import Note
from context_mcp.features.actions.running import Run
from context_mcp.features.actions.turns import turn_of
from context_mcp.features.memory.api import DATA_NOTICE, quoted, remember
from context_mcp.store import contexts, memories, steps

Reason = Callable[[Run], list[Note]]
_CLAIM = (
    r"(?i)\b(?:done|completed?|finished|fixed|implemented|resolved|ready|all set|works|working now|now working"
    r"|pass(?:es|ing)?|i(?:'ve|’ve| have) \w+ed)\b"
)
_DOUBT = r"(?i)\b(?:not|never|cannot|unable|nothing|once|until|if|when|before|partly|partially|almost)\b|n['’]t\b"
_MESSAGE_CHARACTERS = 8000
_FILES_NAMED = 12
_GAP = "\n[…]\n"


class Ending(NamedTuple):
    blocks: list[Note]
    additions: list[Note]


def end_turn(run: Run, given: Sequence[Note] = ()) -> Ending:
    """`given` are reasons that only a layer above can find."""
    if run.moment.busy:  # The turn goes on when its subagents report.
        return Ending([], [])
    if blocks := gate(run, [lambda _: list(given), *_reasons(run)]):
        return Ending(blocks, [])
    for step in (_hand_off, _begin_next):
        try:
            step(run)
        except ContextError as error:
            run.faults.append(str(error))
    return Ending([], run.additions())


def gate(run: Run, reasons: list[Reason]) -> list[Note]:
    """Why the turn may not end. Within a conversation, a block that cannot be counted is not made."""
    workspace, caller = run.workspace, run.caller
    if not caller.conversation:
        return _gathered(run, reasons)
    limit = workspace.config.lifecycle.max_blocks
    try:
        with turns.turn_of(workspace, caller, write=False) as turn:
            count = turn.get("blocks", 0)
        if count >= limit or (run.moment.continued and not count) or not (notes := _gathered(run, reasons)):
            return []
        with turns.turn_of(workspace, caller) as turn:
            turn.put("blocks", count := turn.get("blocks", 0) + 1)
    except StoreError as error:
        run.faults.append(str(error))
        return []
    return notes if count <= limit else []


def _reasons(run: Run) -> Iterator[Reason]:
    lifecycle = run.workspace.config.lifecycle
    if lifecycle.finish_work:
        yield unsettled_steps
    if lifecycle.finish_work and not run.moment.subagent:
        yield from (unchecked_claim, open_tasks)
    if lifecycle.index_reminder and not run.moment.subagent:
        from context_mcp.features.actions.indexes import stale_indexes

        yield stale_indexes
    yield Run.blocks


def _hand_off(run: Run) -> None:
    if run.workspace.config.lifecycle.hand_off and not run.moment.subagent:
        keep_turn(run)


def _begin_next(run: Run) -> None:
    """Not every client reports a prompt, so a turn also begins where the last one ends."""
    if run.caller.conversation:
        turns.begin(run.workspace, run.caller)


def _gathered(run: Run, reasons: list[Reason]) -> list[Note]:
    notes = []
    for reason in reasons:
        try:
            notes += reason(run)
        except ContextError as error:
            run.faults.append(str(error))
    return notes


def open_tasks(run: Run) -> list[Note]:
    with turn_of(run.workspace, run.caller, write=False) as turn:
        visible = memories.visible(turn.connection, run.caller.principal, run.caller.agent)
    tasks = sorted((one for one in visible if one.kind == "task"), key=lambda one: -one.importance)
    if not tasks:
        return []
    lines = "".join(f"\n- memory:{one.id} {quoted(one.text[:200])}" for one in tasks)
    text = f"Tasks are still open ({DATA_NOTICE}). `context-mcp memory done ID` closes a finished one.{lines}"
    return [Note("finish_work", text, "run `context-mcp memory list`", private=not all(one.shared for one in tasks))]


def unsettled_steps(run: Run) -> list[Note]:
    """Those that the conversation holds unclaimed, or whose claim failed in this turn."""
    with turn_of(run.workspace, run.caller, write=False) as turn:
        bound, began_at = contexts.bound_steps(turn.connection, run.caller.conversation), turn.get("began_at", 0)
        mine = [step for step in steps.all_steps(turn.connection) if step.id in bound] if bound else []
    texts = []
    for step in mine:
        claim, split = (f"`context-mcp plan {verb} {step.sizes or step.id}`" for verb in ("claim", "split"))
        if step.status == "active":
            remedy = f"Finish it with {split}." if step.sizes else f"Claim it with {claim}, or use {split}."
            texts.append(f"Step {step.id} is still active. {remedy}")
        elif step.status == "open" and step.claimed_at > began_at:
            texts.append(f"The claim of step {step.id} failed, so it is not done. Mend that, and claim it again.")
    return [Note("finish_work", text, "run `context-mcp plan show`") for text in texts]


def unchecked_claim(run: Run) -> list[Note]:
    checks = run.workspace.config.checks
    if not checks or not _claims_completion(run.moment.text):
        return []
    with turn_of(run.workspace, run.caller, write=False) as turn:
        if not (run.moment.paths or turn.get("unchecked")):
            return []
    commands = ", ".join(f"`{command}` ({name})" for name, command in checks.items())
    text = f"The work is called done, but no check has passed since the last edit. The checks: {commands}"
    return [Note("finish_work", text, "see [checks] in .context-mcp/config.toml")]


def _claims_completion(message: str) -> bool:
    """A word of completion, in a sentence that is no question and does not first deny it."""
    for sentence in re.split(r"(?<=[.!?;\n])\s", message[:_MESSAGE_CHARACTERS]):
        claim = re.search(_CLAIM, sentence)
        if claim and not sentence.rstrip().endswith("?") and not re.search(_DOUBT, sentence[: claim.start()]):
            return True
    return False


def keep_summary(workspace: Workspace, caller: Caller, text: str) -> None:
    """Of a long one the two ends are kept: the aim comes first, and the next steps last."""
    # Claude Code's summary follows the summariser's own notes.
    text = re.sub(r"(?s)\A\s*<analysis>.*?</analysis>|</?summary>|\0", "", text)
    text, limit = _without_secrets(text).strip(), workspace.config.limits.memory_bytes
    data, half = text.encode("utf-8", "replace"), limit // 2
    while len(text.encode("utf-8", "replace")) > limit and (half := half * 19 // 20):
        ends = (end.decode("utf-8", "ignore") for end in (data[:half], data[-half:]))
        text = _without_secrets(_GAP.join(ends))
    if text.strip(" \n.,;:!?…"):
        remember(workspace, caller, "summary", text)


def keep_turn(run: Run) -> None:
    """From the last message, unless a summary has been written since the last edit."""
    caller = run.caller
    with turn_of(run.workspace, caller, write=False) as turn:
        edited, edited_at = [*turn.get("edited", []), *run.moment.paths], turn.get("edited_at", float("inf"))
        known = memories.visible(turn.connection, caller.principal, caller.agent) if edited else []
    own = (one for one in known if one.kind == "summary" and one.principal == (caller.principal or ""))
    if edited and not any(one.updated_at >= edited_at for one in own):
        more = " and others" if len(edited) > _FILES_NAMED else ""
        keep_summary(run.workspace, caller, f"{run.moment.text}\nEdited: {', '.join(edited[:_FILES_NAMED])}{more}")


def _without_secrets(text: str) -> str:
    text = redact(text)
    joined = " ".join(text.split())  # A line break can hide a secret from its label.
    return text if redact(joined) == joined else redact(joined)
