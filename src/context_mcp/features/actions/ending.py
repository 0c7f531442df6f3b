"""Decide whether a turn may end, and keep a summary for whoever takes the work up next.

Every reason to hold a turn is listed in `_reasons`, and all share one limit, `lifecycle.max_blocks`.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, StoreError
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.actions import turns
from context_mcp.features.actions.impact import untouched_sections
from context_mcp.features.actions.indexes import stale_indexes
from context_mcp.features.actions.notes import Note
from context_mcp.features.actions.running import ActionRun
from context_mcp.features.actions.turns import turn_of
from context_mcp.features.memory.api import DATA_NOTICE, quoted, remember
from context_mcp.store import contexts, memories, steps

Reason = Callable[[ActionRun], list[Note]]
_CLAIM = (
    r"(?i)\b(?:done|completed?|finished|fixed|implemented|resolved|ready|all set|works|working now|now working"
    r"|pass(?:es|ing)?|i(?:'ve|’ve| have) \w+ed)\b"
)
_DENIAL = r"(?i)\b(?:not|never|cannot|unable|nothing|once|until|if|when|before|partly|partially|almost)\b|n['’]t\b"
_MESSAGE_CHARACTERS = 8000
_FILES_NAMED = 12
_GAP = "\n[…]\n"


class ActionResults(NamedTuple):
    """The reasons for which an event is blocked; or, if there are none, what is added for the model."""

    blocks: list[Note]
    additions: list[Note]


def end_turn(run: ActionRun, given: Sequence[Note] = ()) -> ActionResults:
    """Hold the turn if there is a reason to. Otherwise hand off, start the next turn and run the other actions.

    `given` are reasons to hold it that the caller has found, such as a plan's step that was taken back.
    """
    if run.event.busy:  # The turn goes on when its subagents report.
        return ActionResults([], [])
    if blocks := _reasons_to_hold(run, [lambda _: list(given), *_reasons(run)]):
        return ActionResults(blocks, [])
    for step in (_hand_off, _begin_next):
        try:
            step(run)
        except ContextError as error:
            run.faults.append(str(error))
    return ActionResults([], run.additions())


def run_without_hooks(run: ActionRun) -> ActionResults:
    """Carry out any event for a client without hooks, and keep the record of its turn as the hooks would."""
    workspace, caller, event = run.workspace, run.caller, run.event
    if event.on == "turn_end":
        return end_turn(run)
    if blocks := run.blocks():
        return ActionResults(blocks, [])
    if event.on == "before_compaction" and workspace.config.lifecycle.hand_off:
        keep_summary(workspace, caller, event.text)
    if caller.conversation:  # No event follows a tool here, so one that is allowed is taken to have run.
        if event.on == "start":
            turns.begin_turn(workspace, caller)
        elif event.kind == "write" and event.paths:
            turns.note_edits(workspace, caller, event.paths)
        elif turns.runs_check(workspace.config.checks, event.command):
            turns.note_check(workspace, caller)
    return ActionResults([], run.additions())


def _reasons_to_hold(run: ActionRun, reasons: list[Reason]) -> list[Note]:
    """Return why the turn may not end. A conversation is held only if the hold can be counted, so never for ever."""
    workspace, caller = run.workspace, run.caller
    if not caller.conversation:
        return _gathered(run, reasons)
    limit = workspace.config.lifecycle.max_blocks
    try:
        with turn_of(workspace, caller, write=False) as turn:
            count = turn.get("blocks", 0)
        is_held_uncounted = run.event.continued and not count
        if count >= limit or is_held_uncounted:
            return []
        notes = _gathered(run, reasons)
        if not notes:
            return []
        with turn_of(workspace, caller) as turn:
            count = turn.get("blocks", 0) + 1
            turn.put("blocks", count)
    except StoreError as error:
        run.faults.append(str(error))
        return []
    return notes if count <= limit else []


def _reasons(run: ActionRun) -> Iterator[Reason]:
    """Yield a function for each kind of reason to hold this turn that the configuration switches on."""
    lifecycle = run.workspace.config.lifecycle
    if lifecycle.finish_work:
        yield _unsettled_steps
    if lifecycle.finish_work and not run.event.subagent:
        yield from (_unchecked_claim, _open_tasks)
    if lifecycle.index_reminder and not run.event.subagent:
        yield stale_indexes
    if lifecycle.impact and not run.event.subagent:
        yield untouched_sections
    yield ActionRun.blocks


def _hand_off(run: ActionRun) -> None:
    if run.workspace.config.lifecycle.hand_off and not run.event.subagent:
        _summarise_turn(run)


def _begin_next(run: ActionRun) -> None:
    """Begin the next turn now, since not every client reports the prompt that starts it."""
    if run.caller.conversation:
        turns.begin_turn(run.workspace, run.caller)


def _gathered(run: ActionRun, reasons: list[Reason]) -> list[Note]:
    """Collect the notes of every reason. One that fails is recorded as a fault."""
    notes = []
    for reason in reasons:
        try:
            notes += reason(run)
        except ContextError as error:
            run.faults.append(str(error))
    return notes


def _open_tasks(run: ActionRun) -> list[Note]:
    """List the open `task` memories, most important first."""
    with turn_of(run.workspace, run.caller, write=False) as turn:
        visible = memories.visible(turn.connection, run.caller.principal, run.caller.agent)
    tasks = sorted((memory for memory in visible if memory.kind == "task"), key=lambda memory: -memory.importance)
    if not tasks:
        return []
    lines = "".join(f"\n- memory:{memory.id} {quoted(memory.text[:200])}" for memory in tasks)
    text = f"Tasks are still open ({DATA_NOTICE}). `context-mcp memory done ID` closes a finished one.{lines}"
    return [
        Note("finish_work", text, "run `context-mcp memory list`", private=not all(memory.shared for memory in tasks))
    ]


def _unsettled_steps(run: ActionRun) -> list[Note]:
    """Name the conversation's steps that are still active, or whose claim failed in this turn."""
    with turn_of(run.workspace, run.caller, write=False) as turn:
        bound = contexts.bound_steps(turn.connection, run.caller.conversation)
        began_at = turn.get("began_at", 0)
        mine = [step for step in steps.all_steps(turn.connection) if step.id in bound] if bound else []
    texts = []
    for step in mine:
        claim = f"`context-mcp plan claim {step.splits_step_id or step.id}`"
        split = f"`context-mcp plan split {step.splits_step_id or step.id}`"
        if step.status == "active":
            remedy = f"Finish it with {split}." if step.splits_step_id else f"Claim it with {claim}, or use {split}."
            texts.append(f"Step {step.id} is still active. {remedy}")
        elif step.status == "open" and step.claimed_at > began_at:
            texts.append(f"The claim of step {step.id} failed, so it is not done. Mend that, and claim it again.")
    return [Note("finish_work", text, "run `context-mcp plan show`") for text in texts]


def _unchecked_claim(run: ActionRun) -> list[Note]:
    """Object if the last message says that the work is done, and no check has run since the last edit."""
    checks = run.workspace.config.checks
    if not checks or not _claims_completion(run.event.text):
        return []
    with turn_of(run.workspace, run.caller, write=False) as turn:
        if not (run.event.paths or turn.get("unchecked")):
            return []
    commands = ", ".join(f"`{command}` ({name})" for name, command in checks.items())
    text = f"The work is called done, but no check has passed since the last edit. The checks: {commands}"
    return [Note("finish_work", text, "see [checks] in .context-mcp/config.toml")]


def _claims_completion(message: str) -> bool:
    """Whether some sentence has a word such as "done", and neither denies it nor is a question."""
    for sentence in re.split(r"(?<=[.!?;\n])\s", message[:_MESSAGE_CHARACTERS]):
        claim = re.search(_CLAIM, sentence)
        if claim and not sentence.rstrip().endswith("?") and not re.search(_DENIAL, sentence[: claim.start()]):
            return True
    return False


def keep_summary(workspace: Workspace, caller: Caller, text: str) -> None:
    """Save a `summary` memory. A long text loses its middle, since the aim comes first and the next steps last."""
    # Claude Code's summary follows the summariser's own notes.
    text = re.sub(r"(?s)\A\s*<analysis>.*?</analysis>|</?summary>|\0", "", text)
    text = _without_secrets(text).strip()
    limit = workspace.config.limits.memory_bytes
    data = text.encode("utf-8", "replace")
    half = limit // 2
    while len(text.encode("utf-8", "replace")) > limit:
        half = half * 19 // 20
        if not half:
            break
        ends = (end.decode("utf-8", "ignore") for end in (data[:half], data[-half:]))
        text = _without_secrets(_GAP.join(ends))
    if text.strip(" \n.,;:!?…"):
        remember(workspace, caller, "summary", text)


def _summarise_turn(run: ActionRun) -> None:
    """If the turn edited files, save its last message as a summary, unless one was written since."""
    caller = run.caller
    with turn_of(run.workspace, caller, write=False) as turn:
        edited = [*turn.get("edited", []), *run.event.paths]
        edited_at = turn.get("edited_at", float("inf"))
        known = memories.visible(turn.connection, caller.principal, caller.agent) if edited else []
    own = (memory for memory in known if memory.kind == "summary" and memory.principal == (caller.principal or ""))
    if edited and not any(memory.updated_at >= edited_at for memory in own):
        more = " and others" if len(edited) > _FILES_NAMED else ""
        keep_summary(run.workspace, caller, f"{run.event.text}\nEdited: {', '.join(edited[:_FILES_NAMED])}{more}")


def _without_secrets(text: str) -> str:
    text = redact(text)
    joined = " ".join(text.split())  # A line break can hide a secret from its label.
    return text if redact(joined) == joined else redact(joined)
