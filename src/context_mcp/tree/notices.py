"""What a person should know about how the tree was found. `status` shows these."""

from context_mcp.tree.snapshot import Tree


def tree_notices(tree: Tree) -> list[str]:
    """Return the warnings about this tree, each in full sentences that end with the remedy."""
    return [_printable(notice) for notice in sorted(tree.listing.notices)]


def _printable(text: str) -> str:
    """Escape control and invisible characters, which a folder's name may hold."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
