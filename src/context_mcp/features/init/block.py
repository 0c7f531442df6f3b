"""Write the marked block of AGENTS.md: how to find context, a rule about indexes, and a table of experts."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from urllib.parse import quote

from context_mcp.features.init.entry_file import BEGIN, END, EntryFile
from context_mcp.tokens.counter import estimate
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import folder_of, is_document, natural_order
from context_mcp.tree.experts import MOST_NAMED, Expert
from context_mcp.tree.parsing.prose import SENTENCE_END, plain, shorten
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
# For a tree that declares no expert, where every folder acts as one. A routing table would declare only those named.
_FOLDER_HEADER = "|Folder|Holds|"
_WIDTHS = (90, 60, 40, 28)  # Characters of description to try, before naming fewer experts.
_MOST_COUNTED_FOLDERS = 3
_SIMPLE_PATH = re.compile(r"[\w.][\w./-]*")
_NEEDS_ESCAPE = re.compile(r"[\\`*|<>\[\]&~@$/{]|(?<=<)!|(?<!\w)_|_(?!\w)|(?<=\w)\.(?=[A-Za-z])")

_MOST_PHRASES = 12
_PREAMBLE = re.compile(
    r"(?i)^(?:use(?: this(?: skill)?)?|this skill should be used) (?:when|for|to) (?:the user (?:asks|wants) to )?"
)

_Key = frozenset[str]


def render_block(entry: EntryFile, pending: Expert | None = None) -> list[str]:
    """Return the block's lines, markers included, naming as many experts as fit in `BLOCK_TOKENS`.

    `pending` is a new expert to name although a dry run has not written its files.
    """
    tree = entry.tree_without_block()
    can_hold = entry.file.can_hold
    # Through a link the entry file can be a manifest too, and its row would then describe this block.
    experts = [expert for expert in _by_importance(tree) if expert.manifest != entry.file.path]
    declared = tree.experts.declared
    if pending and not declared:  # The first declared expert replaces the folders that acted as experts.
        experts = [pending]
        declared = True
    elif pending and all(expert.path != pending.path for expert in experts):
        experts = [pending, *(expert for expert in experts if expert.scope != pending.scope)]

    triggers = _TriggerChooser(tree, can_hold)
    for count in range(min(len(experts), MOST_NAMED), 0, -1):
        named = sorted(experts[:count], key=lambda expert: natural_order(expert.scope))
        for width in _WIDTHS:
            table = _table(named, triggers.describe(named, width), can_hold, declared=declared)
            block = _block_of(table, _not_listed(experts[count:], can_hold))
            if estimate("\n".join(block) + "\n") <= BLOCK_TOKENS:
                return block
    return _block_of([f"Not listed: {len(experts)}."] if experts else [])


def _table(
    experts: list[Expert], descriptions: list[str], can_hold: Callable[[str], bool], *, declared: bool
) -> list[str]:
    """Return a routing table if the experts are declared, and otherwise a plain table of folders."""
    lines = [_ROUTING_HEADER if declared else _FOLDER_HEADER, "|-|-|"]
    for expert, description in zip(experts, descriptions, strict=True):
        about = _as_text(description)
        if declared:
            lines.append(f"|{about}|{_destination(expert, can_hold)}|")
        else:
            lines.append(f"|{_path(f'{expert.scope}/', can_hold)}|{about}|")
    return lines


def _block_of(*paragraphs: list[str]) -> list[str]:
    """Return the markers around the instructions and each paragraph that is not empty."""
    lines = [BEGIN, *_INSTRUCTIONS]
    for paragraph in paragraphs:
        if paragraph:
            lines += ["", *paragraph]
    return [*lines, "", END]


def _by_importance(tree: Tree) -> list[Expert]:
    """Return the experts in the order in which they deserve a row.

    Top-level experts come first. Among them, those with few siblings lead, since a count by folder says least about
    them.
    """
    experts = tree.experts
    crowds = Counter(folder_of(expert.scope) for expert in experts)
    return sorted(
        experts,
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
        summary = _PREAMBLE.sub("", SENTENCE_END.split(plain(expert.summary), maxsplit=1)[0])
        # Kept as one phrase. Each clause would otherwise be a trigger, and outrank better matches.
        summary = " · ".join(_clauses([summary]))
        routed = self._routed.get(expert.path) or self._routed.get(expert.scope, [])
        for texts in (self._declared(expert), routed, [summary], [expert.name]):
            chosen: list[str] = []
            for whole in _clauses(texts)[:_MOST_PHRASES]:
                phrase = shorten(whole, characters)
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
