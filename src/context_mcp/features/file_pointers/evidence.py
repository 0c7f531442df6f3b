"""Decide which links are strong enough to push. Nobody asked for a pointer, so a wrong one costs more than none.

A citation is enough, and so is a section that plainly names the file. Shared names and shared commits are each weak:
they count when there are many, or when they agree.
"""

from context_mcp.features.file_pointers.known_files import KnownFiles
from context_mcp.routing.code_links import CodeLink, SectionName, SourceFile
from context_mcp.tree.code_names import key_of, path_key
from context_mcp.tree.conventions import folders_above, is_index, is_source_code, is_test, name_of, stem_of

STRONG = 1.0  # The least confidence that is worth a push.

# Sections that list files, and say nothing about them.
_LISTS = ("related", "see-also", "references", "cross-references", "further-reading", "links", "resources")
_KEYWORDS = "def fn func function class struct enum trait interface type module object record const static var val pub"
_BEFORE_DECLARED = ("\n", *(f"{keyword} " for keyword in _KEYWORDS.split()))
_MOST_USES = 200  # Of one name in one file, that are looked at.
_SHORTEST_STEM = 6
_SHORTEST_LIST = 3  # Of files.
_SHORTEST_DESCRIPTION = 4  # In words.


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


def only_lists(text: str, written: str) -> bool:
    """Return whether a section's text has the path `written` only in a list of files, with next to nothing about it."""
    words = [line.replace("`", " ").split() for line in text.split("\n") if written in line]
    if any(sum(word.isalpha() for word in line) >= _SHORTEST_DESCRIPTION for line in words):
        return False
    items = [line for line in text.split("\n") if line.lstrip()[:1] in tuple("-*+|0123456789")]
    paths = [line for line in items if any(map(is_source_code, line.replace("]", "`").split("`")))]
    return len(paths) >= _SHORTEST_LIST and any(written in line for line in paths)


def _from_path(link: CodeLink, document: str, path: str, known: KnownFiles) -> float:
    """Return what a named path counts for: less for a folder, and nothing if it could as well mean another file."""
    if not link.named_path.endswith(name_of(path)):
        return 0.5 * link.path_weight
    ending = path_key(link.named_path)
    is_exact = any(f"{folder}{ending}".lstrip("/") == path for folder in folders_above(document))
    return 1.2 * link.path_weight if is_exact or known.count_ending(ending) == 1 else 0.0


def _from_names(link: CodeLink, source: SourceFile) -> float:
    """Return what the names count for. One that no keyword declares may be a string that is only used here."""
    stem = stem_of(source.path)
    own_key = key_of(stem) if key_of(stem) != stem else ""  # A name of one plain word could match by chance.
    declared = in_strings = 0.0
    for weight, written in link.names:
        if key_of(written) == own_key or _declares(source.text, written):
            declared += weight
        else:
            in_strings += weight
    return min(declared, 1.5) + min(0.4 * in_strings, 0.7)


def _declares(text: str, name: str) -> bool:
    """Return whether some line of the code starts with `name`, or has it after a keyword such as `class`."""
    start = text.find(name)
    for _ in range(_MOST_USES):
        if start < 0:
            break
        before = text[max(0, start - 20) : start]
        if not before or before.endswith(_BEFORE_DECLARED):
            return True
        start = text.find(name, start + 1)
    return False


def _from_history(link: CodeLink) -> float:
    """Return what the shared commits count for: most if they are a large share of the file's. One is chance."""
    repeated = (found for found in link.co_changes if found.commits > 1)
    return sum(min(0.3 * found.commits, 2 * found.commits / (found.file_commits + 2), 1.0) for found in repeated)


def _is_named_after(anchor: str, path: str) -> bool:
    """Return whether a heading holds the file's name, as `Stream accumulator` does for `stream_accumulator.py`."""
    stem = key_of(stem_of(path))
    return len(stem) >= _SHORTEST_STEM and stem in key_of(anchor)
