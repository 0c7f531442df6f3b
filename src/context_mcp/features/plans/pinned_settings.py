"""The checks and limits that a step is judged by. They are fixed when it starts, so no later edit can soften them."""

from collections.abc import Mapping
from typing import Any

from context_mcp.base.errors import RefusedError
from context_mcp.base.locations import CONFIG
from context_mcp.core.workspace import Workspace
from context_mcp.store.steps import Step

_PINNED = (
    "check_timeout_seconds",
    "max_attempts",
    "max_depth",
    "window_share",
    "window_tokens",
    "require_known_window",
    "require_change",  # Steps that earlier releases started lack this one.
)


def declared_checks(workspace: Workspace) -> dict[str, str]:
    """Return the command of each configured check by name, even if untrusted: naming one runs nothing."""
    return dict(workspace.loaded.needs_trust.get("checks", {}))


def unknown_check(workspace: Workspace, name: str) -> str:
    """Return the error message for a check name that is not configured."""
    names = ", ".join(declared_checks(workspace))
    remedy = f"The checks are: {names}." if names else f"A person declares them under [checks] in {CONFIG}."
    return f"There is no check named {name[:60]!r}. A step names a check, never a command. {remedy}"


def settings_to_pin(workspace: Workspace, step: Step) -> Mapping[str, Any]:
    """Return the settings that the step already has pinned, or else those to pin now.

    Raises RefusedError if the configuration is not trusted, or lacks one of the step's checks.
    """
    if step.pinned:
        return step.pinned
    loaded, config = workspace.loaded, workspace.config
    if not loaded.trusted and {"checks", "plan"} & loaded.needs_trust.keys():
        raise RefusedError(
            f"Step {step.id} cannot start: the checks and plan settings in {CONFIG} are not trusted as they stand. "
            "A person approves them with `context-mcp trust`."
        )
    names = step.checks or config.plan.default_checks
    for name in names:
        if name not in config.checks:
            raise RefusedError(f"Step {step.id} cannot start. {unknown_check(workspace, name)}")
    commands = {name: config.checks[name] for name in names}
    return {"checks": commands, **{key: getattr(config.plan, key) for key in _PINNED}}
