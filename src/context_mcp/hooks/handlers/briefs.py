"""Hold a subagent's brief to the mandatory snippets."""

from typing import TYPE_CHECKING

from context_mcp.core.delivery.allowance import NOTHING, Draft, Room
from context_mcp.hooks.context import Occasion
from context_mcp.hooks.dialects.claude import text_at

if TYPE_CHECKING:
    from context_mcp.features.briefs.snippets import Required

_BRIEF_KEYS = ("prompt", "message", "objective", "request", "query")
_TYPE_KEYS = ("subagent_type", "agent_type", "agent_name", "agentName")
_REFUSAL = "context-mcp: this brief lacks mandatory text. Add what is under each name, word for word, and retry.\n"
_MORE = "\nMore is mandatory than fits here; the retry will give the rest.\n"
_NOTICE_TOKENS = 200


def hold_to_snippets(occasion: Occasion) -> None:
    event = occasion.event
    if not (event.text.strip() and occasion.config.snippets):  # With no brief in sight, no retry could pass.
        return
    from context_mcp.features.briefs.snippets import Registry

    agent_type = _agent_type(occasion)
    registry = Registry(occasion.workspace, occasion.caller, agent_type)
    missing = registry.completing(lambda added: event.text + _named(added))
    arguments: dict[str, object] = {"agent_type": agent_type, "snippets": [one.name for one in missing]}
    if missing and not _append(occasion, arguments, missing) and _refuse(occasion, arguments, missing):
        return
    sent = text_at(occasion.outcome.arguments or {}, *_BRIEF_KEYS)
    registry.problems += [f"Snippet {one.name} is too long for a hook." for one in missing if one.text not in sent]
    if registry.problems:
        notice = f"context-mcp: this brief went without mandatory text. {' '.join(registry.problems)}"
        occasion.push("snippets", arguments, _NOTICE_TOKENS, lambda room: Draft(room.clip(notice), {}))


def _agent_type(occasion: Occasion) -> str:
    """Claude Code has a default type, and Gemini CLI has a tool for each of its own agents."""
    default = "general-purpose" if occasion.client.name == "claude" else occasion.event.tool
    return text_at(dict(occasion.event.arguments), *_TYPE_KEYS) or default


def _append(occasion: Occasion, arguments: dict[str, object], missing: "list[Required]") -> bool:
    if occasion.config.briefs.on_missing != "append" or not occasion.client.rewrites_arguments:
        return False

    def compose(room: Room) -> Draft:
        text = _named([one for one in missing if room.fits(_named([one]))])
        return Draft(text, {}) if room.fits(text) else NOTHING

    given = dict(occasion.outcome.arguments or occasion.event.arguments)
    key = next(key for key in _BRIEF_KEYS if text_at(given, key))
    if text := occasion.deliver("snippets", arguments, occasion.client.hook_tokens, compose, binding=True):
        occasion.outcome.arguments = {**given, key: f"{text_at(given, key)}\n{text}"}
    return bool(text)


def _refuse(occasion: Occasion, arguments: dict[str, object], missing: "list[Required]") -> bool:
    """Only for text that the refusal can give whole, so that each retry comes closer to passing."""

    def compose(room: Room) -> Draft:
        possible = [one for one in missing if room.fits(_REFUSAL + _named([one]) + _MORE)]

        def render(count: int) -> str:
            return _REFUSAL + _named(possible[:count]) + _MORE * (count < len(possible))

        return Draft(render(room.most(len(possible), render)), {}, outcome="refused") if possible else NOTHING

    return occasion.refuse("snippets", arguments, occasion.client.hook_tokens, compose)


def _named(snippets: "list[Required]") -> str:
    return "".join(f"\n[{one.name}]\n{one.text}\n" for one in snippets)
