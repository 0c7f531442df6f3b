"""The interface of file pointers. It loads no parser, so a hook on a tool event may import it."""

from context_mcp.features.file_pointers.finding import Pointer, PointerFinder
from context_mcp.features.file_pointers.reply import MOST_POINTERS, POINTERS_TOKENS, pointers_reply
from context_mcp.features.file_pointers.shell_edits import changed_since

__all__ = ["MOST_POINTERS", "POINTERS_TOKENS", "Pointer", "PointerFinder", "changed_since", "pointers_reply"]
