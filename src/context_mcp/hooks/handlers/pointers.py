"""Answer a prompt with the few sections that cover it. Agents often never call `route` by themselves."""

from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft, sent_key
from context_mcp.core.delivery.outside_reads import read_key
from context_mcp.hooks.context import HookContext

_MOST_POINTERS = 3
_POINTER_TOKENS = 200
_TASK_CHARACTERS = 4000


def point(hook: HookContext) -> None:
    """Push pointers to the best sections for the prompt, if routing is confident and the window lacks them."""
    task = hook.event.text.strip()[:_TASK_CHARACTERS]
    is_from_person = task and not task.startswith("<task-notification>")
    if not (is_from_person and hook.carries_context and hook.config.hooks.pointers):
        return
    # These need the index, which a tool event must not import.
    from context_mcp.core.delivery.section_summary import describe, pointer_line
    from context_mcp.core.lookup import find_answer

    found = find_answer(hook.workspace, hook.caller, task)
    if not found.confident or found.indexing:
        return

    def compose(allowance: Allowance) -> Draft:
        text = "context-mcp: these sections bear on this request. page(section) reads one.\n"
        shown = []
        for result in found.results[:_MOST_POINTERS]:
            path = result.entry.path
            line = pointer_line(result, allowance) + "\n"
            known = (f"pointer:{result.id}", sent_key(path, result.text), read_key(path))
            if not any(map(allowance.was_sent, known)) and allowance.fits(text + line):
                text += line
                shown.append(result)
        if not shown:
            return NOTHING
        meta = {"sections": [describe(result, allowance) for result in shown]}
        expert = found.experts[0][0].expert.name if found.experts else ""
        return Draft(text, meta, [f"pointer:{result.id}" for result in shown], expert=expert)

    hook.push("pointers", {"task": task}, _POINTER_TOKENS, compose)
