"""Recognise a page that is an index by what it does: it is mostly a list of the documents beside it."""

import re
from collections import Counter

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.severity import leads_entry, subjects
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of
from context_mcp.tree.parsing import list_items

# Pairs of a number of entries, and the share of the page's lines that so many must make up.
_ENOUGH = ((4, 0.5), (10, 0.25))
_FEWEST_ENTRIES = _ENOUGH[0][0]
_LEAST_SHARE_OF_FOLDER = 0.6
# A list under such words is a selection.
_SELECTION = re.compile(
    r"\b(?:see also|related|next steps?|what'?s next|where to go|further|learn more|read (?:more|next|first)"
    r"|prerequisites?|before you|recommended|popular|featured|highlights|favou?rites|depends on|backlinks)\b",
    re.I,
)


def listing_pages(context: CheckContext) -> dict[str, str]:
    """Return each page that lists a folder without being named like an index, with that folder.

    The folder is the page's own, or one directly inside it. If several pages list one folder, their lists are
    navigation or selections, and none is returned.
    """
    tree = context.tree
    found = {}
    for path in context.paths:
        if conventions.is_guide(path) or path in tree.copies or tree.files[path].demotion_reason:
            continue
        folder = _listed_folder(context, path)
        if folder is not None:
            found[path] = folder
    listers = Counter(found.values())
    return {path: folder for path, folder in found.items() if listers[folder] == 1}


def _listed_folder(context: CheckContext, page: str) -> str | None:
    """Return the folder that a page lists, or None."""
    tree = context.tree
    # The index answers this without the page being read.
    if sum(bool(reference.entry) for reference in tree.references(page)) < _FEWEST_ENTRIES:
        return None
    entries = [
        (reference, target.path)
        for reference, target in subjects(context.links(page)).values()
        if target and target.path in tree.files and target.path != page
        # Sphinx shares a folder's pages among several toctrees.
        if reference.entry != "tree" and reference.form != "document"
    ]
    if len(entries) < _FEWEST_ENTRIES:
        return None
    lines = context.text(page).split("\n")
    selections = _lines_of_selections(lines)
    listed = {
        path
        for reference, path in entries
        if reference.line not in selections and leads_entry(reference, lines[reference.line - 1])
    }
    near = Counter(folder for folder in map(folder_of, listed) if folder_of(page) in (folder, folder_of(folder)))
    for folder, count in near.most_common(1):
        members = [path for path in tree.by_folder[folder] if path != page and conventions.is_document(path)]
        share_of_page = len(listed) / max(1, _count_statements(context, page))
        is_mostly_list = any(count >= fewest and share_of_page >= share for fewest, share in _ENOUGH)
        if is_mostly_list and count >= len(members) * _LEAST_SHARE_OF_FOLDER:
            return folder
    return None


def _lines_of_selections(lines: list[str]) -> set[int]:
    """Return the numbers of the lines that follow a heading or an introduction such as "See also"."""
    found = set()
    under_heading = is_selection = False
    for number, line in enumerate(lines, 1):
        if line.startswith("#"):
            under_heading = is_selection = _SELECTION.search(line) is not None
        elif line[:1].strip() and not list_items.ITEM.match(line) and "|" not in line:
            is_selection = under_heading or (len(line) < 80 and _SELECTION.search(line) is not None)
        if is_selection:
            found.add(number)
    return found


def _count_statements(context: CheckContext, page: str) -> int:
    """Count a page's items, rows and lines of prose. A very long line counts for several."""
    body = context.text(page)[context.document(page).front.end :]
    count = 0
    for line in body.split("\n"):
        if list_items.ITEM.match(line) or line.startswith("|"):
            count += 1
        elif line[:1].strip() and not line.startswith("#"):
            count += 1 + len(line) // 200
    return count
