"""Write the marked block of AGENTS.md: how to find context, a rule about indexes, and tables of experts and folders."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from urllib.parse import quote

from context_mcp.features.init.entry_file import BEGIN, END, EntryFile
from context_mcp.tokens.counter import estimate
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import folder_of, is_document, is_within, natural_order
from context_mcp.tree.experts import MOST_NAMED, Expert
from context_mcp.tree.main_folders import (
    MainFolder,
    describe_folder,
    deserves_row,
    first_sentence,
    main_folders,
    unbroken,
)
from context_mcp.tree.parsing.prose import plain
from context_mcp.tree.parsing.references import phrases
from context_mcp.tree.snapshot import Tree

BLOCK_TOKENS = 400

_INSTRUCTIONS = [
    "## Finding context",
    "",
    "Do not read the docs in bulk. Call the context-mcp tool `route(task)`, then `page(section)` for only what you "
    'need. `open_manifest(expert)` browses, and `page("map:")` says how to build and test. Without the tools, go from '
    "manifest to index to document.",
    "",
    "Update a folder's index in the same commit as the folder. `context-mcp init` rewrites this block.",
]
_ROUTING_HEADER = "|When the task is about|Read|"
# For the folders that no expert owns. A routing table would declare them experts.
_FOLDER_HEADER = "|Folder|Holds|"
_WIDTHS = (90, 60, 40, 28)  # Characters of description to try, before naming fewer experts.
_MOST_COUNTED_FOLDERS = 3
_SIMPLE_PATH = re.compile(r"[\w.][\w./-]*")
_NEEDS_ESCAPE = re.compile(r"[\\`*|<>\[\]&~@$/{]|(?<=<)!|(?<!\w)_|_(?!\w)|(?<=\w)\.(?=[A-Za-z])")

_MOST_PHRASES = 12

_Key = frozenset[str]


def render_block(entry: EntryFile, pending: Sequence[Expert] = ()) -> list[str]:
    """Return the block's lines, markers included, naming as many experts and folders as fit in `BLOCK_TOKENS`.

    `pending` are new experts to name although a dry run has not written their files.
    """
    tree = entry.tree_without_block()
    can_hold = entry.file.can_hold
    # Through a link the entry file can be a manifest too, and its row would then describe this block.
    experts = [expert for expert in _by_importance(tree) if expert.manifest != entry.file.path]
    for new in pending:
        if all(expert.path != new.path for expert in experts):
            experts = [new, *(expert for expert in experts if expert.scope != new.scope)]
    folders = [folder for folder in main_folders(tree) if not any(is_within(folder.path, new.scope) for new in pending)]

    triggers = _TriggerChooser(tree, can_hold)
    expert_count, folder_count = min(len(experts), MOST_NAMED), len(folders)
    while expert_count or folder_count:
        named = sorted(experts[:expert_count], key=lambda expert: natural_order(expert.scope))
        for width in _WIDTHS:
            block = _block_of(
                _routing_table(named, triggers.describe(named, width), can_hold),
                _not_listed(experts[expert_count:], can_hold),
                _folder_table(tree, folders[:folder_count], width, can_hold),
            )
            if estimate("\n".join(block) + "\n") <= BLOCK_TOKENS:
                return block
        if expert_count >= folder_count:
            expert_count -= 1
        else:
            folder_count -= 1
    return _block_of([f"Not listed: {len(experts)}."] if experts else [])


def _routing_table(experts: list[Expert], descriptions: list[str], can_hold: Callable[[str], bool]) -> list[str]:
    """Return the lines of a table that routes to the experts; none if there is no expert."""
    pairs = zip(experts, descriptions, strict=True)
    rows = [f"|{_as_text(description)}|{_destination(expert, can_hold)}|" for expert, description in pairs]
    return [_ROUTING_HEADER, "|-|-|", *rows] if rows else []


def _folder_table(tree: Tree, folders: list[MainFolder], width: int, can_hold: Callable[[str], bool]) -> list[str]:
    """Return the lines of a plain table of folders and their subjects; none if there is no folder."""
    rows = []
    for folder in sorted(folders, key=lambda folder: natural_order(folder.path)):
        subjects = ", ".join(filter(can_hold, describe_folder(tree, folder, width).split(", ")))
        rows.append(f"|{_path(f'{folder.path}/', can_hold)}|{_as_text(subjects)}|")
    return [_FOLDER_HEADER, "|-|-|", *rows] if rows else []


def _block_of(*paragraphs: list[str]) -> list[str]:
    """Return the markers around the instructions and each paragraph that is not empty."""
    lines = [BEGIN, *_INSTRUCTIONS]
    for paragraph in paragraphs:
        if paragraph:
            lines += ["", *paragraph]
    return [*lines, "", END]


def _by_importance(tree: Tree) -> list[Expert]:
    """Return the declared experts in the order in which they deserve a row.

    Top-level experts come first. Among them, those with few siblings lead, since a count by folder says least about
    them.
    """
    experts = tree.experts
    crowds = Counter(folder_of(expert.scope) for expert in experts)
    return sorted(
        (expert for expert in experts if experts.declared and deserves_row(tree, expert)),
        key=lambda expert: (
            experts.parent(expert) is not None,
            crowds[folder_of(expert.scope)],
            expert.scope.startswith("."),
        ),
    )


def _not_listed(rest: list[Expert], can_hold: Callable[[str], bool]) -> list[str]:
    """Return a line that counts the remaining experts by folder. A row would make an expert of the folder."""
    if not rest:
        return []
    folders = Counter(folder_of(expert.scope) for expert in rest)
    if len(folders) > _MOST_COUNTED_FOLDERS:
        folders = Counter(folder_of(expert.scope).partition("/")[0] for expert in rest)
    simple = [folder for folder, _ in folders.most_common() if _SIMPLE_PATH.fullmatch(folder) and can_hold(folder)]
    shown = [folder for folder in simple if len(folder) <= 60][:_MOST_COUNTED_FOLDERS]
    counts = [f"{folder}/: {folders[folder]}" for folder in shown]
    others = len(rest) - sum(folders[folder] for folder in shown)
    if others:
        counts.append(f"{others} more")
    return [f"Not listed: {', '.join(counts)}."]


def _destination(expert: Expert, can_hold: Callable[[str], bool]) -> str:
    """Return the cell that leads to an expert: its path, and its name if the path does not show it."""
    path = _path(expert.manifest or f"{expert.scope}/", can_hold)
    name = expert.name
    is_evident = name.casefold() in expert.path.casefold() or not name.isprintable() or not can_hold(name)
    return path if is_evident else f"{path} ({_as_text(name)})"


def _path(path: str, can_hold: Callable[[str], bool]) -> str:
    """Return a path as a code span, which costs least, or as a link if only a link can spell it."""
    if _SIMPLE_PATH.fullmatch(path) and can_hold(path) and (is_document(path) or path.endswith("/")):
        return f"`{path}`"
    return f"[{_as_text(path) if can_hold(path) else 'here'}]({quote(path)})"


def _as_text(text: str) -> str:
    """Escape text so that nothing in it is read as a cell wall, markup, a path or an import."""
    return _NEEDS_ESCAPE.sub(r"\\\g<0>", text)


class _TriggerChooser:
    """Chooses the words that stand beside each expert in the table.

    The table is read back as declared routes, so it may only use a phrase that leads nowhere else.
    """

    def __init__(self, tree: Tree, can_hold: Callable[[str], bool]) -> None:
        self._tree = tree
        self._can_hold = can_hold
        self._claims: dict[_Key, set[str]] = defaultdict(set)  # The targets that each phrase already leads to.
        self._routed: dict[str, list[str]] = defaultdict(list)  # What the declared routes say of each target.
        for route in tree.experts.routes:
            self._routed[route.target].append(route.about)
            self._claim(route.about, route.target)
        for expert in tree.experts:
            for trigger in self._declared(expert):
                self._claim(trigger, expert.path)

    def describe(self, experts: list[Expert], characters: int) -> list[str]:
        """Return a description of each expert, at most `characters` long, using no phrase twice.

        It is taken from the expert's triggers, else from the routes to it, else from its summary, else from its name.
        """
        used: set[_Key] = set()
        return [self._describe(expert, characters, used) for expert in experts]

    def _describe(self, expert: Expert, characters: int, used: set[_Key]) -> str:
        # Kept as one phrase. Each clause would otherwise be a trigger, and outrank better matches.
        summary = " · ".join(_clauses([first_sentence(expert.summary)]))
        routed = self._routed.get(expert.path) or self._routed.get(expert.scope, [])
        for texts in (self._declared(expert), routed, [summary], [expert.name]):
            chosen: list[str] = []
            for whole in _clauses(texts)[:_MOST_PHRASES]:
                phrase = unbroken(whole, characters)
                if len(", ".join([*chosen, phrase])) > characters:
                    break
                key = _key(phrase)
                if key not in used and self._is_free(key, expert) and self._can_hold(phrase):
                    used.add(key)
                    chosen.append(phrase)
            if chosen:
                return ", ".join(chosen)
        return ""

    def _is_free(self, key: _Key, expert: Expert) -> bool:
        """Whether a phrase leads to no target but this expert."""
        return bool(key) and self._claims.get(key, set()) <= {expert.path, expert.scope}

    def _declared(self, expert: Expert) -> list[str]:
        """Return the triggers in the expert's front matter."""
        return [
            reference.about
            for reference in self._tree.references(expert.manifest)
            if reference.form == "trigger" and not reference.entry
        ]

    def _claim(self, about: str, target: str) -> None:
        """Record that the phrases of `about` lead to `target`."""
        for phrase in (*phrases(about), *_clauses([about])):
            self._claims[_key(phrase)].add(target)


def _clauses(texts: list[str]) -> list[str]:
    """Split texts into phrases that are read back as the same phrases when joined by commas."""
    unquoted = (re.sub(r"[\"“”「」«»()]", "", phrase) for text in texts for phrase in phrases(plain(text)))
    return [clause for phrase in unquoted for clause in phrases(phrase) if clause.isprintable()]


def _key(phrase: str) -> _Key:
    """Return a phrase's search terms, so that two wordings of one trigger compare equal."""
    return frozenset(analyse(phrase).split() or phrase.casefold().split())
