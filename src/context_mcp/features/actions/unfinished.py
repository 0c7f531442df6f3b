"""Work that a turn would leave undone."""

import re

from context_mcp.features.actions.notes import Note
from context_mcp.features.actions.running import Run
from context_mcp.features.actions.turns import turn_of
from context_mcp.features.memory.api import DATA_NOTICE, quoted
from context_mcp.store import contexts, memories, steps

_CLAIM = (
    r"(?i)\b(?:done|completed?|finished|fixed|implemented|resolved|ready|all set|works|working now|now working"
    r"|pass(?:es|ing)?|i(?:'ve|’ve| have) \w+ed)\b"
)
_DOUBT = r"(?i)\b(?:not|never|cannot|unable|nothing|once|until|if|when|before|partly|partially|almost)\b|n['’]t\b"
_MESSAGE_CHARACTERS = 8000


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
