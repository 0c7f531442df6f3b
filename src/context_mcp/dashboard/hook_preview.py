"""What the hooks would push for a prompt and for some files, in a new conversation. Nothing is recorded."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.base.clients import Client
from context_mcp.core.delivery.allowance import Size
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.delivery.sender import Call, Compose, ReplySender
from context_mcp.dashboard.data import DashboardData
from context_mcp.features.file_pointers.events import POINTERS_TOKENS, PointerFinder, pointers_reply
from context_mcp.features.leads.api import LEADS_TOKENS, Silence, explain_silence, find_leads
from context_mcp.routing.locate import from_root
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree.conventions import is_source_code

_NO_BUDGET = "`budget.pushed` is 0, so hooks push no pointers."


class Preview(NamedTuple):
    """What a hook would push, or else why it would be silent."""

    reply: Reply | None = None
    silence: Silence | None = None


def preview_prompt(data: DashboardData, client: Client, prompt: str, files: Sequence[str]) -> Preview:
    """Return what the prompt hook does with a prompt, once the agent has touched `files`."""
    workspace = data.workspace
    setting = workspace.config.hooks.pointers
    if not setting:
        return _silent("`hooks.pointers` is off.")
    if not workspace.config.budget.pushed:
        return _silent(_NO_BUDGET)
    if "prompt" not in client.context_events:
        return _silent("This client passes nothing from a prompt's hook on to the model.")
    caller = data.caller._replace(principal=None, unasked=True, hurried=True)
    touched = [path for file in files if (path := from_root(workspace.locations.root, file))]
    is_eager = setting == "eager"
    leads = find_leads(workspace, caller, client, prompt, touched, eager=is_eager)
    if leads.sections or leads.memories:
        return _pushed(data, client, LEADS_TOKENS, leads.compose)
    silence = workspace.live().read(lambda tree: explain_silence(tree, client, prompt, leads, eager=is_eager))
    return Preview(silence=silence)


def preview_file(data: DashboardData, client: Client, file: str) -> Preview:
    """Return what the file hook does when the agent first reads or edits a file."""
    workspace = data.workspace
    root = workspace.locations.root
    path = from_root(root, file)
    if not workspace.config.hooks.file_pointers:
        return _silent("`hooks.file_pointers` is off.")
    if not workspace.config.budget.pushed:
        return _silent(_NO_BUDGET)
    if not path or not os.path.isfile(os.path.join(root, path)):
        return _silent("The repository has no such file. Give its path from the root.")
    if not is_source_code(path):
        return _silent("Only source code gets pointers.")
    with workspace.history(root).read() as (history, is_behind):
        found = PointerFinder(workspace, root, client, None if is_behind else history).pointers_for(path)
    if found is None or (is_behind and not found):
        return _silent("The index or git's history is still being read. Try again shortly.")
    if not found:
        return _silent("No section plainly describes it. One that names its path, or that it cites, would.")
    page_budget = workspace.config.budget.page
    return _pushed(data, client, POINTERS_TOKENS, lambda allowance: pointers_reply(found, allowance, page_budget))


def _silent(reason: str) -> Preview:
    return Preview(silence=Silence(reason, {}))


def _pushed(data: DashboardData, client: Client, budget: int, compose: Compose) -> Preview:
    """Word a push as a hook does: without a footer, and with tokens estimated."""
    config = data.workspace.config
    sender = ReplySender(data.workspace.store, config, lambda: TokenCounter(None, config.token_scale))
    budget = min(budget, client.hook_tokens, config.budget.pushed)
    size = Size(client.hook_bytes, client.hook_bytes)
    call = Call("pointers", {}, data.caller, budget, time.perf_counter(), size, footer=False, push="optional")
    reply = sender.preview(call, compose)
    return Preview(reply) if reply.text else _silent("It has a pointer, which does not fit within `budget.pushed`.")
