"""Hold a subagent's brief to the mandatory snippets."""

from typing import TYPE_CHECKING

from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.dialects.claude import text_at

if TYPE_CHECKING:
    from context_mcp.features.briefs.snippets import Required

_BRIEF_KEYS = ("prompt", "message", "objective", "request", "query")
_TYPE_KEYS = ("subagent_type", "agent_type", "agent_name", "agentName")
_REFUSAL = "context-mcp: this brief lacks mandatory text. Add what is under each name, word for word, and retry.\n"
_MORE = "\nMore is mandatory than fits here; the retry will give the rest.\n"
_NOTICE_TOKENS = 200


def hold_to_snippets(hook: HookContext) -> None:
    event = hook.event
    if not (event.text.strip() and hook.config.snippets):  # With no brief in sight, no retry could pass.
        return
    from context_mcp.features.briefs.snippets import Registry

    agent_type = _agent_type(hook)
    registry = Registry(hook.workspace, hook.caller, agent_type)
    missing = registry.completing(lambda added: event.text + _named(added))
    arguments: dict[str, object] = {"agent_type": agent_type, "snippets": [one.name for one in missing]}
    if missing and not _append(hook, arguments, missing) and _refuse(hook, arguments, missing):
        return
    sent = text_at(hook.outcome.arguments or {}, *_BRIEF_KEYS)
    registry.problems += [f"Snippet {one.name} is too long for a hook." for one in missing if one.text not in sent]
    if registry.problems:
        notice = f"context-mcp: this brief went without mandatory text. {' '.join(registry.problems)}"
        hook.push("snippets", arguments, _NOTICE_TOKENS, lambda allowance: Draft(allowance.clip(notice), {}))


def _agent_type(hook: HookContext) -> str:
    """Claude Code has a default type, and Gemini CLI has a tool for each of its own agents."""
    default = "general-purpose" if hook.client.name == "claude" else hook.event.tool
    return text_at(dict(hook.event.arguments), *_TYPE_KEYS) or default


def _append(hook: HookContext, arguments: dict[str, object], missing: "list[Required]") -> bool:
    if hook.config.briefs.on_missing != "append" or not hook.client.rewrites_arguments:
        return False

    def compose(allowance: Allowance) -> Draft:
        text = _named([one for one in missing if allowance.fits(_named([one]))])
        return Draft(text, {}) if allowance.fits(text) else NOTHING

    given = dict(hook.outcome.arguments or hook.event.arguments)
    key = next(key for key in _BRIEF_KEYS if text_at(given, key))
    if text := hook.deliver("snippets", arguments, hook.client.hook_tokens, compose, binding=True):
        hook.outcome.arguments = {**given, key: f"{text_at(given, key)}\n{text}"}
    return bool(text)


def _refuse(hook: HookContext, arguments: dict[str, object], missing: "list[Required]") -> bool:
    """Only for text that the refusal can give whole, so that each retry comes closer to passing."""

    def compose(allowance: Allowance) -> Draft:
        possible = [one for one in missing if allowance.fits(_REFUSAL + _named([one]) + _MORE)]

        def render(count: int) -> str:
            return _REFUSAL + _named(possible[:count]) + _MORE * (count < len(possible))

        return Draft(render(allowance.most(len(possible), render)), {}, outcome="refused") if possible else NOTHING

    return hook.refuse("snippets", arguments, hook.client.hook_tokens, compose)


def _named(snippets: "list[Required]") -> str:
    return "".join(f"\n[{one.name}]\n{one.text}\n" for one in snippets)
