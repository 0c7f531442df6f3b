"""The digest under which a configuration is approved. It must not change when the schema gains a key."""

import json
from typing import Any

from context_mcp.base.files import digest

# Stored approvals cover these fields even at their defaults. Never add to this: any other field counts only once a
# file sets it to something else than its default, which is what keeps approvals valid across releases.
_ALWAYS_COVERED = {
    "actions[].command": "on name tools files pattern subagents block reason text section command timeout_seconds "
    "repeat",
    "boot.sources": "name command timeout_seconds agents private",
    "plan": "default_checks check_timeout_seconds max_attempts max_depth window_share window_tokens "
    "require_known_window release_minutes agent allowed_tools project_settings review review_tokens agent_minutes "
    "run_steps run_attempts run_minutes",
}


def approval_digest(asked: dict[str, Any], changed: dict[str, Any]) -> str:
    """Name the settings that need trust.

    `asked` has their whole values by key, and `changed` has the same values without the fields left at their defaults.
    """
    covered = {key: _covered(asked[key], changed[key], _ALWAYS_COVERED.get(key, "").split()) for key in asked}
    return digest(json.dumps(covered, sort_keys=True))


def _covered(whole: Any, changed: Any, always: list[str]) -> Any:
    if isinstance(whole, list):
        return [_covered(item, changes, always) for item, changes in zip(whole, changed, strict=True)]
    if isinstance(whole, dict):
        return changed | {field: whole[field] for field in always}
    return whole
