"""The tree with its costs, as plain data."""

from typing import Any

from context_mcp.base.errors import ContextError
from context_mcp.core.workspace import Workspace
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree import inline_images
from context_mcp.tree.conventions import natural_order
from context_mcp.tree.reading import read_text
from context_mcp.tree.snapshot import Tree


def tree_report(workspace: Workspace) -> dict[str, Any]:
    """Return every expert and served file, as `tree --json` prints them. It reads each file, to count its tokens."""
    tree = workspace.live().refresh()
    count = workspace.counter()
    documents = describe_documents(tree, count)
    experts = []
    for expert in tree.experts:
        parent = tree.experts.parent(expert)
        experts.append(
            {
                "name": expert.name,
                "path": expert.path,
                "scope": expert.scope,
                "parent": parent.scope if parent else None,
                "description": expert.summary,
            }
        )
    total = sum(document["tokens"] for document in documents if not document["copy_of"])
    return {"root": tree.root, "exact": count.exact, "tokens": total, "experts": experts, "documents": documents}


def describe_documents(tree: Tree, count: TokenCounter) -> list[dict[str, Any]]:
    """Return each file of a tree, with its cost."""
    return [_document(tree, path, count) for path in sorted(tree.files, key=natural_order)]


def _document(tree: Tree, path: str, count: TokenCounter) -> dict[str, Any]:
    entry = tree.files[path]
    owner = tree.experts.owner(path)
    original = tree.copies.get(path)
    try:
        tokens = count(inline_images.named(path, read_text(tree.root, path, tree.listing.scope.document_bytes)))
    except ContextError:  # Gone since the sweep.
        tokens = 0
    return {
        "path": path,
        "kind": "data" if entry.is_data else "document",
        "expert": owner.scope if owner else None,
        "tokens": tokens,
        "sections": entry.sections,
        "private": bool(entry.private),
        "copy_of": original.path if original else None,
    }
