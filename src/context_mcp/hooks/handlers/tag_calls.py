"""Tell the server whose call this is. The protocol names neither the conversation nor the folder it works in."""

from context_mcp.hooks.context import HookContext


def stamp(hook: HookContext) -> None:
    event = hook.event
    hook.outcome.arguments = {**event.arguments, "conversation": event.conversation, "workdir": event.cwd}
