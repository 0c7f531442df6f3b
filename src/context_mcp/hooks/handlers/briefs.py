"""See that a subagent gets the mandatory snippets: in its brief, or at its start if the brief cannot be read."""

from __future__ import annotations

from typing import TYPE_CHECKING

from context_mcp.base.clients.payloads import text_at
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft
from context_mcp.hooks.context import HookContext
from context_mcp.store.windows import Window

if TYPE_CHECKING:
    from context_mcp.features.briefs.events import RequiredSnippet

_BRIEF_KEYS = ("prompt", "message", "objective", "request", "query")
_TYPE_KEYS = ("subagent_type", "agent_type", "agent_name", "agentName")
_REFUSAL = "context-mcp: this brief lacks mandatory text. Add what is under each name, word for word, and retry.\n"
_MORE = "\nMore is mandatory than fits here; the retry will give the rest.\n"
_NOTICE_TOKENS = 200
_AT_START = "context-mcp: the following is part of your brief, and holds throughout the task.\n"
_CONFIG = ".context-mcp/config.toml"
_SENT = "snippets"  # A key in a subagent's window.
_READABLE = "briefs:readable"  # A key in the main agent's window: the session's latest brief could be checked.


def hold_to_snippets(hook: HookContext) -> None:
    """Append the snippets that a brief lacks, or refuse the dispatch. If neither is possible, say so."""
    event = hook.event
    if hook.client.hides_briefs and event.session and hook.config.snippets:
        _note_whether_readable(hook)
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


def send_to_subagent(hook: HookContext) -> None:
    """Push the snippets to a subagent that is starting, unless its brief is known to have been checked for them."""
    event = hook.event
    if not (hook.client.hides_briefs and event.subagent and hook.config.snippets):
        return
    with hook.window(write=False) as window:
        if window.has(_SENT) or (not event.cause and _main_window(hook, window).has(_READABLE)):
            return

    from context_mcp.features.briefs.events import SnippetRegistry

    registry = SnippetRegistry(hook.workspace, hook.caller, event.agent_type)
    due = registry.for_unread_brief(event.inherited)
    if not (due or registry.problems):
        return
    problems = "".join(f"{problem}\n" for problem in registry.problems)

    def render(shown: list[RequiredSnippet]) -> str:
        names = ", ".join(snippet.name for snippet in due if snippet not in shown)
        rest = f"\nAlso mandatory, but too long to send: {names}. See [[snippets]] in {_CONFIG}.\n" if names else ""
        return _AT_START + _labelled(shown) + rest + problems

    def compose(allowance: Allowance) -> Draft:
        shown: list[RequiredSnippet] = []
        for snippet in due:
            if allowance.fits(render([*shown, snippet])):
                shown.append(snippet)
        return Draft(allowance.clip(render(shown).rstrip()), {}, [_SENT], unlisted=_sections(shown, allowance))

    arguments = {"agent_type": event.agent_type, "snippets": [snippet.name for snippet in due]}
    hook.push("snippets", arguments, hook.client.hook_tokens, compose, binding=True)


def _sections(snippets: list[RequiredSnippet], allowance: Allowance) -> list[dict[str, object]]:
    from context_mcp.features.briefs.events import sections_sent

    return sections_sent(snippets, allowance)


def _note_whether_readable(hook: HookContext) -> None:
    """Record whether this brief can be checked, since the event at the subagent's start does not say."""
    with hook.window() as window:
        main = _main_window(hook, window)
        if hook.event.text.strip():
            main.add(0, [_READABLE])
        else:
            main.take_back(0, [_READABLE], pushed=0)


def _main_window(hook: HookContext, window: Window) -> Window:
    """Return the window of the session's main agent, in the same transaction as `window`."""
    return Window(window.connection, hook.caller.principal or "", hook.event.session)


def _agent_type(hook: HookContext) -> str:
    """Return the subagent's type. Claude Code has a default one, and Gemini CLI a tool for each of its agents."""
    default = "general-purpose" if hook.client.name == "claude" else hook.event.tool
    return text_at(dict(hook.event.arguments), *_TYPE_KEYS) or default


def _append(hook: HookContext, arguments: dict[str, object], missing: list[RequiredSnippet]) -> bool:
    """Add the snippets to the tool's arguments, if so configured and the client can. Returns whether it did."""
    if hook.config.briefs.on_missing != "append" or not hook.client.rewrites_arguments:
        return False

    def compose(allowance: Allowance) -> Draft:
        shown = [snippet for snippet in missing if allowance.fits(_labelled([snippet]))]
        text = _labelled(shown)
        return Draft(text, {}, unlisted=_sections(shown, allowance)) if allowance.fits(text) else NOTHING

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

        if not possible:
            return NOTHING
        count = allowance.most(len(possible), render)
        return Draft(render(count), {}, outcome="refused", unlisted=_sections(possible[:count], allowance))

    return hook.refuse("snippets", arguments, hook.client.hook_tokens, compose)


def _labelled(snippets: list[RequiredSnippet]) -> str:
    return "".join(f"\n[{snippet.name}]\n{snippet.text}\n" for snippet in snippets)
