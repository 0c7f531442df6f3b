"""Start a new window when the model loses its context, and remind it of what it had in hand."""

from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft
from context_mcp.hooks.context import HookContext
from context_mcp.store import ledger
from context_mcp.store.windows import Window

EDITED = "edited:"
_CHECKPOINT_TOKENS = 250
_MOST_KEPT = 12


def start_window(hook: HookContext) -> None:
    """Start a new window if the conversation was cleared or compacted. After a compaction, keep a checkpoint."""
    event = hook.event
    # An announced compaction may yet be blocked, so the announcement counts only if no later event will come.
    is_early = event.kind == "before_compaction" and hook.client.reports_compaction
    if not event.session or is_early or (event.kind == "start" and event.cause in ("resume", "")):
        return
    with hook.window() as window:
        if event.kind == "start" and event.cause != "compact":
            if window.used:  # Some clients keep the id when they clear.
                window.restart({})
            return
        # One compaction brings two events, in either order. The second must not undo what followed the first.
        seen = window.keys_under("compacted:")
        if not seen or event.kind in seen:
            window.restart(checkpoint_of(window))
        window.add(0, [f"compacted:{event.kind}"])


def note_edits(hook: HookContext) -> None:
    """Record in the window which files the tool edited, for the next checkpoint."""
    paths = [path for path in map(hook.path_of, hook.event.files) if path]
    if paths and hook.event.session:
        with hook.window() as window:
            window.add(0, [EDITED + path for path in paths])


def checkpoint_of(window: Window) -> dict[str, list[str]]:
    """Return what to recall after a compaction: the last routed task, the sections sent and the files edited."""
    sections, task = ledger.sections_and_last_task(window.connection, *window.owner, window.number)
    earlier = window.checkpoint()
    edited = dict.fromkeys([*window.keys_under(EDITED), *earlier.get("edited", [])])
    return {
        "task": [" ".join(task.split())[:160]] if task else earlier.get("task", []),
        "sections": sections[:_MOST_KEPT],
        "edited": list(edited)[:_MOST_KEPT],
    }


def offer_checkpoint(hook: HookContext) -> None:
    """Push the checkpoint that was kept at the last compaction, if there is one."""
    with hook.window(write=False) as window:
        kept = window.checkpoint()
    if not any(kept.values()):
        return
    personal = tuple(f"{entry.name}:" for entry in hook.workspace.sources.of_user())
    if not hook.caller.sees_private_files:  # A token may bear the local user's name.
        kept["sections"] = [section for section in kept["sections"] if not section.startswith(personal)]

    def text(most: int) -> str:
        lines = ["Before the compaction, this conversation had:"]
        lines += [f'Routed the task "{task}"' for task in kept["task"]]
        for title, items in (("Read or pointed to, for page", kept["sections"]), ("Edited", kept["edited"])):
            if items:
                more = f", and {len(items) - most} more" if len(items) > most else ""
                lines.append(f"{title}: {', '.join(items[:most])}{more}")
        return "\n".join(lines) + "\n"

    def compose(allowance: Allowance) -> Draft:
        most = allowance.most(_MOST_KEPT, text)
        sections = [{"id": section, "path": section.partition("#")[0]} for section in kept["sections"][:most]]
        is_private = any(section["id"].startswith(personal) for section in sections)
        return Draft(text(most), {"sections": sections}, private=is_private) if most else NOTHING

    hook.push("checkpoint", {}, _CHECKPOINT_TOKENS, compose)
