"""The `unreachable` check: documents and experts that no chain of references from an entry file reaches."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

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
    """Yield a warning for each unreachable document or folder under a strict index, and one note for all the rest."""
    tree = context.tree
    strict = strict_indexes(context)
    unreachable = unreachable_documents(context, strict)
    if not unreachable:
        return
    entry = next(iter(_entry_files(context)), "AGENTS.md")
    total = len(tree.distinct_documents)
    share = f"{len(unreachable):,} of {total:,} documents ({len(unreachable) / total:.0%}) are unreachable"
    count_beneath = Counter(folder for path in unreachable for folder in folders_above(path))
    elsewhere = []
    for path in sorted(unreachable):
        folders = [folder for folder in folders_above(path) if folder in strict]  # The innermost first.
        indexes = [guide for folder in folders for guide in tree.guides(folder) if conventions.is_strict_index(guide)]
        lost_indexes = [index for index in indexes if index in unreachable]
        if not indexes:
            elsewhere.append(path)
        elif not lost_indexes:
            message = f"No chain from {entry} reaches {path}; {share}."
            yield Finding("unreachable", "warning", strict[folders[0]], 1, path, message, "Link to it from this index.")
        elif path == _outermost(lost_indexes):
            # One missing link cuts off a whole folder, and is one finding.
            beneath = count_beneath[folder_of(path)] - 1
            mend = next((strict[folder] for folder in folders if folder != folder_of(path)), entry)
            message = f"No chain from {entry} reaches {path} or {beneath:,} more in its folder; {share}."
            yield Finding("unreachable", "warning", mend, 1, path, message, f"Add a route to {path}.")
    if elsewhere:
        message = f"{share}: no chain from {entry} reaches them. Most are in: {_commonest_locations(elsewhere)}."
        fix = "Link to them, or to their folder's index."
        yield Finding("unreachable", "note", entry, 1, elsewhere[0], message, fix)


def _outermost(indexes: list[str]) -> str:
    """Return the leading index of the outermost folder, given indexes that are listed from the inside out."""
    folder = folder_of(indexes[-1])
    return next(index for index in indexes if folder_of(index) == folder)


def _commonest_locations(paths: list[str]) -> str:
    """Name the four top-level folders or files that account for most of `paths`, such as "docs/ (12), NOTES.md"."""
    tops: Counter[str] = Counter()
    for path in paths:
        top, slash, _ = path.partition("/")
        tops[top + slash] += 1
    return ", ".join(f"{name} ({count})" if name.endswith("/") else name for name, count in tops.most_common(4))


def unreachable_documents(
    context: CheckContext, strict: dict[str, str], planned: Mapping[str, set[str]] | None = None
) -> set[str]:
    """Return the documents that no chain of references reaches. `strict` is the result of `strict_indexes`.

    Chains start at the entry files, at whatever a client loads by itself, and at a docs site's navigation. Copies,
    boilerplate and demoted documents are never returned. `planned` has links to count as if they were written, by
    the file that would hold them.
    """
    tree = context.tree
    loading = (path for path in context.paths if _SELF_LOADING.search(path) or conventions.is_rule(path))
    linked = (tree.listing.real(link) for link in tree.listing.links if _SELF_LOADING.search(link))
    pending = [*_entry_files(context), *loading, *linked, *navigated(context)]
    reached: set[str] = set()
    while pending:
        path = pending.pop()
        if path in reached:
            continue
        reached.add(path)
        if path in tree.by_folder:
            pending += _browsed(context, path, strict)
        elif path in tree.files and not tree.files[path].listed:
            targets = [target.path for _, target in context.links(path) if target]
            targets += planned.get(path, ()) if planned else ()
            pending += (linked_path for linked_path in targets if not is_within(path, linked_path))
            if conventions.is_guide(path):
                pending += tree.matched_by_globs(path)
    reached |= {original.path for path, original in tree.copies.items() if path in reached}
    return {
        path
        for path in context.paths
        if path not in reached
        and path not in tree.copies
        and not conventions.is_boilerplate(path)
        and not tree.files[path].demotion_reason
    }


def _entry_files(context: CheckContext) -> list[str]:
    """Return the root's guides, the leading one first, and then entry files such as `.claude/CLAUDE.md`."""
    nested = [path for path in context.paths if path.lower() in conventions.ENTRY_FILES and "/" in path]
    return [*context.tree.guides(""), *nested]


def _browsed(context: CheckContext, folder: str, strict: dict[str, str]) -> list[str]:
    """Return what a reader who is sent to a folder finds there.

    That is its guides if it has a strict index. Otherwise it is its files, and its subfolders that have no EXPERT.md.
    """
    tree = context.tree
    if folder in strict:
        return tree.guides(folder)
    inner = (subfolder for subfolder in context.subfolders[folder] if not name_of(subfolder).startswith("."))
    return [
        *tree.by_folder[folder],
        *(
            subfolder
            for subfolder in inner
            if not any(name_of(guide).lower() == "expert.md" for guide in tree.guides(subfolder))
        ),
    ]
