"""Documents and experts that no chain of references from an entry file reaches."""

import re
from collections import Counter
from collections.abc import Iterator

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.navigation import navigated
from context_mcp.features.drift.checks.unlisted import strict_indexes
from context_mcp.features.drift.finding import Finding
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, folders_above, is_within, name_of

# What a client or a code host finds by itself.
_SELF_LOADING = re.compile(
    r"(?:^|/)(?:(?:agents|claude|gemini)\.md$|skills/(?:[^/]+/){1,2}skill\.md$|\.github/"
    r"|\.[\w-]+/(?:agents|commands|prompts|workflows|output-styles)/)|^(?:contributing|security|code_of_conduct)\.",
    re.I,
)


def find_unreachable(context: CheckContext) -> Iterator[Finding]:
    tree, strict = context.tree, strict_indexes(context)
    dark = dark_documents(context, strict)
    if not dark:
        return
    entry = next(iter(_entry_files(context)), "AGENTS.md")
    share = f"{len(dark):,} of {len(context.paths):,} documents ({len(dark) / len(context.paths):.0%}) are dark"
    elsewhere = []
    dark_beneath = Counter(folder for path in dark for folder in folders_above(path))
    for path in sorted(dark):
        folders = [folder for folder in folders_above(path) if folder in strict]
        indexes = [one for folder in folders for one in tree.guides(folder) if conventions.is_strict_index(one)]
        if not indexes:
            elsewhere.append(path)
        elif (outermost := next((one for one in reversed(indexes) if one in dark), None)) is None:
            message = f"No chain from {entry} reaches {path}; {share}."
            yield Finding("unreachable", "warning", strict[folders[0]], 1, path, message, "Link to it from this index.")
        elif path == next(one for one in indexes if one in dark and folder_of(one) == folder_of(outermost)):
            # One missing link darkens a whole folder, and is one finding.
            beneath = dark_beneath[folder_of(path)] - 1
            mend = next((strict[folder] for folder in folders if folder != folder_of(path)), entry)
            message = f"No chain from {entry} reaches {path} or {beneath:,} more in its folder; {share}."
            yield Finding("unreachable", "warning", mend, 1, path, message, f"Add a route to {path}.")
    if elsewhere:
        tops = Counter(path.partition("/")[0] + "/" * ("/" in path) for path in elsewhere).most_common(4)
        where = ", ".join(f"{name} ({count})" if name.endswith("/") else name for name, count in tops)
        message = f"{share}: no chain from {entry} reaches them. Most are in: {where}."
        yield Finding(
            "unreachable", "note", entry, 1, elsewhere[0], message, "Link to them, or to their folder's index."
        )


def dark_documents(context: CheckContext, strict: dict[str, str]) -> set[str]:
    tree = context.tree
    loading = (path for path in context.paths if _SELF_LOADING.search(path) or conventions.is_rule(path))
    linked = (tree.listing.real(link) for link in tree.listing.links if _SELF_LOADING.search(link))
    pending = [*_entry_files(context), *loading, *linked, *navigated(context)]
    reached: set[str] = set()
    while pending:
        if (path := pending.pop()) in reached:
            continue
        reached.add(path)
        if path in tree.by_folder:
            pending += _browsed(context, path, strict)
        elif path in tree.files and not tree.files[path].listed:
            targets = (target.path for _, target in context.links(path) if target)
            pending += (one for one in targets if not is_within(path, one))
            pending += tree.matched_by_globs(path) if conventions.is_guide(path) else ()
    reached |= {original.path for path, original in tree.copies.items() if path in reached}
    return {
        path
        for path in context.paths
        if path not in reached
        and path not in tree.copies
        and not conventions.is_boilerplate(path)
        and not tree.files[path].standing
    }


def _entry_files(context: CheckContext) -> list[str]:
    """The root's own, the leading one first."""
    nested = [path for path in context.paths if path.lower() in conventions.ENTRY_FILES and "/" in path]
    return [*context.tree.guides(""), *nested]


def _browsed(context: CheckContext, folder: str, strict: dict[str, str]) -> list[str]:
    """What a reader sent to a folder finds: its index if it has one, or else all that no index beneath it governs."""
    tree = context.tree
    if folder in strict:
        return tree.guides(folder)
    inner = (one for one in context.subfolders[folder] if not name_of(one).startswith("."))
    return [
        *tree.by_folder[folder],
        *(one for one in inner if not any(name_of(guide).lower() == "expert.md" for guide in tree.guides(one))),
    ]
