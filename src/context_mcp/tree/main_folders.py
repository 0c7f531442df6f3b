"""Say where a tree's knowledge lives, briefly. The block that `init` writes and the boot bundle both show this."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from context_mcp.tree.conventions import (
    folder_of,
    is_boilerplate,
    is_document,
    is_guide,
    is_rule,
    name_of,
    natural_order,
    stem_of,
)
from context_mcp.tree.experts import Expert
from context_mcp.tree.parsing.prose import SENTENCE_END, plain
from context_mcp.tree.skills import belongs_to_application, is_in_client_folder, is_plugins_prompt
from context_mcp.tree.snapshot import Tree

_MOST_FOLDERS = 8
_LARGE = 15  # A folder with more documents is shown by its subfolders.
_LEAST_IN_SUBFOLDER = 4
_LEAST_SHARE = 0.02  # Of all the documents.
_PREAMBLE = re.compile(
    r"(?i)^(?:(?:use(?: this(?: skill)?)?|this skill should be used) (?:when|for|to) (?:the user (?:asks|wants) to )?"
    r"|this (?:directory|folder|package) (?:contains|holds|provides) )"
)
_NUMBERING = re.compile(r"^[\d._-]+(?=[^\W\d])")


class MainFolder(NamedTuple):
    """A folder of documents, with those of them that no deeper main folder holds."""

    path: str
    documents: list[str]


def main_folders(tree: Tree) -> list[MainFolder]:
    """Return the folders that hold most of the documents which no declared expert owns, the fullest first."""
    by_top: dict[str, list[str]] = defaultdict(list)
    for path in sorted(entry.path for entry in tree.current.by_id.values()):
        if "/" in path and _is_knowledge(tree, path):
            by_top[path.partition("/")[0]].append(path)
    least = _LEAST_SHARE * sum(map(len, by_top.values()))
    found = [folder for top, paths in by_top.items() for folder in _divide(top, paths)]
    if tree.experts.declared:
        found = [folder for folder in found if not all(map(tree.experts.owner, folder.documents))]
    found.sort(key=lambda folder: (-len(folder.documents), folder.path))
    return [folder for folder in found if len(folder.documents) >= least][:_MOST_FOLDERS]


def _is_knowledge(tree: Tree, path: str) -> bool:
    """Return whether a file is a current document on some subject, which no declared expert accounts for."""
    entry = tree.files[path]
    if entry.private or entry.is_data or entry.demotion_reason or tree.editions.is_secondary(path):
        return False
    is_deep_guide = is_guide(path) and path.count("/") > 1  # Most are the READMEs of packages of code.
    if path.startswith(".") or is_deep_guide or is_rule(path) or is_boilerplate(path):
        return False
    if belongs_to_application(tree, path) or is_plugins_prompt(tree, path):
        return False
    owner = tree.experts.owner(path) if tree.experts.declared else None
    return owner is None or owner.scope == path  # A routing table's row for one document does not stand for its folder.


def _divide(folder: str, paths: list[str]) -> Iterator[MainFolder]:
    """Yield the deepest folder that holds all of `paths`. If it is large, its large subfolders come separately."""
    by_child: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        child, slash, _ = path[len(folder) + 1 :].partition("/")
        by_child[f"{folder}/{child}" if slash else folder].append(path)
    if len(by_child) == 1 and folder not in by_child and len(paths) > 1:
        yield from _divide(next(iter(by_child)), paths)
        return
    rest = by_child.pop(folder, [])
    for child, held in by_child.items():
        if len(paths) > _LARGE and len(held) >= _LEAST_IN_SUBFOLDER:
            yield MainFolder(child, held)
        else:
            rest += held
    if rest:
        yield MainFolder(folder, rest)


def deserves_row(tree: Tree, expert: Expert) -> bool:
    """Return whether an expert is worth naming to every agent."""
    name = name_of(expert.manifest).lower()
    if name == "skill.md":  # A client lists its own skills, and an application's are not for the agent.
        return not (is_in_client_folder(expert.scope) or belongs_to_application(tree, expert.manifest))
    if name in ("agents.md", "claude.md") and "/" in expert.scope:
        # A client loads a note deep in the code when the agent gets there.
        is_routed = any(route.target in (expert.scope, expert.manifest) for route in tree.experts.routes)
        return is_routed or any(is_document(path) and not is_guide(path) for path in tree.files_beneath(expert.scope))
    return True


def describe_folder(tree: Tree, folder: MainFolder, characters: int) -> str:
    """Return the subjects of a folder's longest documents and subfolders, as many as fit whole.

    A folder that holds only a guide is described by that guide's first sentence.
    """
    documents = [path for path in folder.documents if not is_guide(path)]
    if not documents:
        return unbroken(first_sentence(tree.files[folder.documents[0]].summary), characters).rstrip(".")
    sizes: Counter[str] = Counter()
    for path in sorted(documents, key=natural_order):
        name = stem_of(path) if folder_of(path) == folder.path else path[len(folder.path) + 1 :].partition("/")[0]
        subject = " ".join(re.split(r"[\s_,-]+", _NUMBERING.sub("", name))).strip()
        sizes[subject.lower() if subject.isupper() else subject] += tree.files[path].length
    chosen: list[str] = []
    for subject, _ in sizes.most_common():
        if subject.isprintable() and len(", ".join([*chosen, subject])) <= characters:
            chosen.append(subject)
    return ", ".join(chosen)


def first_sentence(summary: str) -> str:
    """Return a summary's first sentence, without an opening that says nothing, such as "Use this when"."""
    return _PREAMBLE.sub("", SENTENCE_END.split(plain(summary), maxsplit=1)[0])


def unbroken(text: str, characters: int) -> str:
    """Return `text` if it fits, or else its longest start that ends with a clause. That may be nothing."""
    if len(text) <= characters:
        return text
    ends = [found.start() for found in re.finditer(r"[.,;:] | [—–(·-]|[。，；、]", text[: characters + 2])]
    return text[: max((end for end in ends if text.count("(", 0, end) == text.count(")", 0, end)), default=0)]
