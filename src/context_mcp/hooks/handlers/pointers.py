"""Answer a prompt with a lead to the section that plainly bears on it. Agents often never call `route` themselves."""

from context_mcp.hooks.context import HookContext
from context_mcp.hooks.handlers.compaction import EDITED
from context_mcp.hooks.handlers.file_pointers import LOOKED_UP


def point(hook: HookContext) -> None:
    """Push the leads and memories for the prompt that the window lacks. Most prompts have none."""
    text = hook.event.text.strip()
    is_from_person = text and not hook.event.continues_turn
    if not (is_from_person and hook.carries_context and hook.config.hooks.pointers):
        return
    # This needs the index, which a tool event must not import.
    from context_mcp.features.leads.api import LEADS_TOKENS, find_leads

    with hook.window(write=False) as window:
        touched = list(dict.fromkeys([*window.keys_under(EDITED), *window.keys_under(LOOKED_UP)]))
    is_eager = hook.config.hooks.pointers == "eager"
    leads = find_leads(hook.workspace, hook.caller, hook.client, text, touched, eager=is_eager)
    if leads.sections or leads.memories:
        hook.push("pointers", {"task": leads.task}, LEADS_TOKENS, leads.compose)
