"""Tag calls of our tools, since MCP tells the server neither the conversation nor the folder that it works in."""

from context_mcp.hooks.context import HookContext


def tag_call(hook: HookContext) -> None:
    """Add `conversation` and `workdir` to the arguments of the call that is about to be made."""
    event = hook.event
    hook.response.arguments = {**event.arguments, "conversation": event.conversation, "workdir": event.cwd}
