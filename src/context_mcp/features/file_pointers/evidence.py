"""Decide which links are strong enough to push. Nobody asked for a pointer, so a wrong one costs more than none.

A citation is enough, and so is a section that plainly names the file. Shared names and shared commits are each weak:
they count when there are many, or when they agree.
"""

from context_mcp.features.file_pointers.known_files import KnownFiles
from context_mcp.routing.code_links import CodeLink, SectionName, SourceFile
from context_mcp.tree.code_names import key_of, path_key
from context_mcp.tree.conventions import folders_above, is_index, is_test, name_of, stem_of

STRONG = 1.0  # The least confidence that is worth a push.

# Sections that list files, and say nothing about them.
_LISTS = ("related", "see-also", "references", "further-reading", "links", "resources")
_SHORTEST_STEM = 6


def confidence(link: CodeLink, name: SectionName, source: SourceFile, known: KnownFiles) -> float:
    """Return how sure it is that the section called `name` describes `source`. Compare it with `STRONG`."""
    if not (link.cited_by or link.named_path or link.names or link.co_changes):
        return 0.0
    document, anchor = name
    score = 0.0
    if link.cited_by:
        # A comment that says "README.md" is often about some other project's.
        is_bare = is_index(document) and f"/{name_of(document)}" not in source.text
        score += 0.5 if is_bare else 1.5
    if anchor.startswith(_LISTS):
        return score
    score += _from_path(link, document, source.path, known)
    if is_test(source.path):  # A test shares names and commits with the code that it tests.
        return score
    score += _from_names(link, source) + _from_history(link)
    if score and _is_named_after(anchor, source.path):
        score += 0.5
    return score


def _from_path(link: CodeLink, document: str, path: str, known: KnownFiles) -> float:
    """Return what a named path counts for: less for a folder, and nothing if it could as well mean another file."""
    if not link.named_path.endswith(name_of(path)):
        return 0.5 * link.path_weight
    ending = path_key(link.named_path)
    is_exact = any(f"{folder}{ending}".lstrip("/") == path for folder in folders_above(document))
    return 1.2 * link.path_weight if is_exact or known.count_ending(ending) == 1 else 0.0


def _from_names(link: CodeLink, source: SourceFile) -> float:
    """Return what the names count for. One in a string may only be used here, and be defined somewhere else."""
    stem = key_of(stem_of(source.path))
    declared = in_strings = 0.0
    for weight, written in link.names:
        is_quoted = f'"{written}"' in source.text or f"'{written}'" in source.text
        if key_of(written) == stem or (written in source.text and not is_quoted):
            declared += weight
        else:
            in_strings += weight
    return min(declared, 1.5) + min(0.4 * in_strings, 0.7)


def _from_history(link: CodeLink) -> float:
    """Return what the shared commits count for: most if they are a large share of the file's. One is chance."""
    repeated = (found for found in link.co_changes if found.commits > 1)
    return sum(min(0.3 * found.commits, 2 * found.commits / (found.file_commits + 2), 1.0) for found in repeated)


def _is_named_after(anchor: str, path: str) -> bool:
    """Return whether a heading holds the file's name, as `Stream accumulator` does for `stream_accumulator.py`."""
    stem = key_of(stem_of(path))
    return len(stem) >= _SHORTEST_STEM and stem in key_of(anchor)
