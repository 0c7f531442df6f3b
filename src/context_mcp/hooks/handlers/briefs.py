"""Before a subagent is dispatched, see that its brief carries the mandatory snippets."""

from __future__ import annotations

from typing import TYPE_CHECKING

from context_mcp.base.clients.payloads import text_at
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft
from context_mcp.hooks.context import HookContext

if TYPE_CHECKING:
    from context_mcp.features.briefs.events import RequiredSnippet

_BRIEF_KEYS = ("prompt", "message", "objective", "request", "query")
_TYPE_KEYS = ("subagent_type", "agent_type", "agent_name", "agentName")
_REFUSAL = "context-mcp: this brief lacks mandatory text. Add what is under each name, word for word, and retry.\n"
_MORE = "\nMore is mandatory than fits here; the retry will give the rest.\n"
_NOTICE_TOKENS = 200


def hold_to_snippets(hook: HookContext) -> None:
    """Append the snippets that a brief lacks, or refuse the dispatch. If neither is possible, say so."""
    event = hook.event
    if not (event.text.strip() and hook.config.snippets):  # With no brief in sight, no retry could pass.
        return

    from context_mcp.features.briefs.events import SnippetRegistry

    agent_type = _agent_type(hook)
    registry = SnippetRegistry(hook.workspace, hook.caller, agent_type)
    missing = registry.completing(lambda added: event.text + _labelled(added))
    arguments: dict[str, object] = {"agent_type": agent_type, "snippets": [snippet.name for snippet in missing]}
    if missing and not _append(hook, arguments, missing) and _refuse(hook, arguments, missing):
        return
    sent = text_at(hook.response.arguments or {}, *_BRIEF_KEYS)
    registry.problems += [
        f"Snippet {snippet.name} is too long for a hook." for snippet in missing if snippet.text not in sent
    ]
    if registry.problems:
        notice = f"context-mcp: this brief went without mandatory text. {' '.join(registry.problems)}"
        hook.push("snippets", arguments, _NOTICE_TOKENS, lambda allowance: Draft(allowance.clip(notice), {}))


def _agent_type(hook: HookContext) -> str:
    """Return the subagent's type. Claude Code has a default one, and Gemini CLI a tool for each of its agents."""
    default = "general-purpose" if hook.client.name == "claude" else hook.event.tool
    return text_at(dict(hook.event.arguments), *_TYPE_KEYS) or default


def _append(hook: HookContext, arguments: dict[str, object], missing: list[RequiredSnippet]) -> bool:
    """Add the snippets to the tool's arguments, if so configured and the client can. Returns whether it did."""
    if hook.config.briefs.on_missing != "append" or not hook.client.rewrites_arguments:
        return False

    def compose(allowance: Allowance) -> Draft:
        text = _labelled([snippet for snippet in missing if allowance.fits(_labelled([snippet]))])
        return Draft(text, {}) if allowance.fits(text) else NOTHING

    given = dict(hook.response.arguments or hook.event.arguments)
    key = next(key for key in _BRIEF_KEYS if text_at(given, key))
    if text := hook.deliver("snippets", arguments, hook.client.hook_tokens, compose, binding=True):
        hook.response.arguments = {**given, key: f"{text_at(given, key)}\n{text}"}
    return bool(text)


def _refuse(hook: HookContext, arguments: dict[str, object], missing: list[RequiredSnippet]) -> bool:
    """Refuse the dispatch, and give the text to add. Returns whether it did.

    Only snippets that a refusal can give whole are asked for, so that each retry comes closer to passing.
    """

    def compose(allowance: Allowance) -> Draft:
        possible = [snippet for snippet in missing if allowance.fits(_REFUSAL + _labelled([snippet]) + _MORE)]

        def render(count: int) -> str:
            more = _MORE if count < len(possible) else ""
            return _REFUSAL + _labelled(possible[:count]) + more

        return Draft(render(allowance.most(len(possible), render)), {}, outcome="refused") if possible else NOTHING

    return hook.refuse("snippets", arguments, hook.client.hook_tokens, compose)


def _labelled(snippets: list[RequiredSnippet]) -> str:
    return "".join(f"\n[{snippet.name}]\n{snippet.text}\n" for snippet in snippets)
