"""What a person should know about how the tree was found. `status` shows these."""

from context_mcp.tree.snapshot import Tree


def tree_notices(tree: Tree) -> list[str]:
    """Return the warnings about this tree, each in full sentences that end with the remedy."""
    return list(tree.listing.notices)
