"""Tag calls of our tools, since MCP tells the server neither the conversation nor the folder that it works in."""

from context_mcp.base.clients.events import READ_TOOLS
from context_mcp.hooks.context import HookContext


def tag_call(hook: HookContext) -> None:
    """Add `conversation` and `workdir` to the arguments of the call that is about to be made."""
    event = hook.event
    # A call outside any conversation is never told "already sent".
    conversation = "" if hook.is_window_uncertain and event.tool in READ_TOOLS else event.conversation
    hook.response.arguments = {**event.arguments, "conversation": conversation, "workdir": event.cwd}
