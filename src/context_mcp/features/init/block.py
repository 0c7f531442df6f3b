"""The marked block: the traversal contract, the index rule and a routing table, within a token limit."""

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

_CONTRACT = [
    "## Finding context",
    "",
    "Do not read the docs in bulk. Call the context-mcp tool `route(task)`, then `page(section)` for only what you "
    'need. `open_manifest(expert)` browses, and `page("map:")` says how to build and test. Without the tools, go from '
    "manifest to index to document.",
    "",
    "Update a folder's index in the same commit as the folder. `context-mcp init` rewrites this block.",
]
_ROUTING_HEADER = "|When the task is about|Read|"
# Not worded as a routing table: that would declare the folders that it names, and the rest would stop standing in.
_FOLDER_HEADER = "|Folder|Holds|"
_WIDTHS = (90, 60, 40, 28)  # Characters of description to try, before naming fewer experts.
_MOST_FOLDED = 3
_SIMPLE_PATH = re.compile(r"[\w.][\w./-]*")
_ACTIVE = re.compile(r"[\\`*|<>\[\]&~@$/{]|(?<=<)!|(?<!\w)_|_(?!\w)|(?<=\w)\.(?=[A-Za-z])")

_MOST_PHRASES = 12
_PREAMBLE = re.compile(
    r"(?i)^(?:use(?: this(?: skill)?)?|this skill should be used) (?:when|for|to) (?:the user (?:asks|wants) to )?"
)

_Key = frozenset[str]


def render_block(entry: EntryFile, pending: Expert | None = None) -> list[str]:
    """`pending` is an expert that a dry run has not written."""
    tree, can_hold = entry.tree_without_block(), entry.file.can_hold
    # Through a link the entry file can be a manifest too, and its row would then describe this block.
    experts = [one for one in _by_importance(tree) if one.manifest != entry.file.path]
    declared = tree.experts.declared
    if pending and not (declared and any(one.path == pending.path for one in experts)):
        experts, declared = [pending, *(one for one in experts if declared and one.scope != pending.scope)], True
    triggers = Triggers(tree, can_hold)
    for count in range(min(len(experts), MOST_NAMED), 0, -1):
        named = sorted(experts[:count], key=lambda one: natural_order(one.scope))
        for width in _WIDTHS:
            pairs = zip(named, map(_as_text, triggers.describe(named, width)), strict=True)
            if declared:
                rows = [f"|{about}|{_destination(one, can_hold)}|" for one, about in pairs]
            else:
                rows = [f"|{_path(f'{one.scope}/', can_hold)}|{about}|" for one, about in pairs]
            table = [_ROUTING_HEADER if declared else _FOLDER_HEADER, "|-|-|", *rows]
            block = _joined(table, _folded(experts[count:], can_hold))
            if estimate("\n".join(block) + "\n") <= BLOCK_TOKENS:
                return block
    return _joined([f"Not listed: {len(experts)}."] if experts else [])


def _joined(*parts: list[str]) -> list[str]:
    return [BEGIN, *_CONTRACT, *(line for part in parts if part for line in ("", *part)), "", END]


def _by_importance(tree: Tree) -> list[Expert]:
    """Top-level experts come first, and of those the ones that a crowded folder's count would say least about."""
    experts = tree.experts
    crowds = Counter(folder_of(one.scope) for one in experts)
    return sorted(
        experts,
        key=lambda one: (experts.parent(one) is not None, crowds[folder_of(one.scope)], one.scope.startswith(".")),
    )


def _folded(rest: list[Expert], can_hold: Callable[[str], bool]) -> list[str]:
    """In prose, since a row would make an expert of the folder."""
    folders = Counter(folder_of(one.scope) for one in rest)
    if len(folders) > _MOST_FOLDED:
        folders = Counter(folder_of(one.scope).partition("/")[0] for one in rest)
    simple = [one for one, _ in folders.most_common() if _SIMPLE_PATH.fullmatch(one) and can_hold(one)]
    shown = [one for one in simple if len(one) <= 60][:_MOST_FOLDED]
    counts = [f"{folder}/: {folders[folder]}" for folder in shown]
    if others := len(rest) - sum(folders[folder] for folder in shown):
        counts.append(f"{others} more")
    return [f"Not listed: {', '.join(counts)}."] if rest else []


def _destination(expert: Expert, can_hold: Callable[[str], bool]) -> str:
    path = _path(expert.manifest or f"{expert.scope}/", can_hold)
    name = expert.name
    is_evident = name.casefold() in expert.path.casefold() or not name.isprintable() or not can_hold(name)
    return path if is_evident else f"{path} ({_as_text(name)})"


def _path(path: str, can_hold: Callable[[str], bool]) -> str:
    """A code span costs least; only a link can spell every name."""
    if _SIMPLE_PATH.fullmatch(path) and can_hold(path) and (is_document(path) or path.endswith("/")):
        return f"`{path}`"
    return f"[{_as_text(path) if can_hold(path) else 'here'}]({quote(path)})"


def _as_text(text: str) -> str:
    """Escaped so that nothing in it is a cell wall, markup, a path or an import."""
    return _ACTIVE.sub(r"\\\g<0>", text)


class Triggers:
    """The table is read back as routes, so it may only use a phrase that leads nowhere else."""

    def __init__(self, tree: Tree, can_hold: Callable[[str], bool]) -> None:
        self._tree, self._can_hold = tree, can_hold
        self._claims: dict[_Key, set[str]] = defaultdict(set)
        self._routed: dict[str, list[str]] = defaultdict(list)
        for route in tree.experts.routes:
            self._routed[route.target].append(route.about)
            self._claim(route.about, route.target)
        for expert in tree.experts:
            for trigger in self._declared(expert):
                self._claim(trigger, expert.path)

    def describe(self, experts: list[Expert], characters: int) -> list[str]:
        """For each expert its own triggers, else those of people's routes, else its summary, else its name."""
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
                if (key := _key(phrase)) not in used and self._is_free(key, expert) and self._can_hold(phrase):
                    used.add(key)
                    chosen.append(phrase)
            if chosen:
                return ", ".join(chosen)
        return ""

    def _is_free(self, key: _Key, expert: Expert) -> bool:
        return bool(key) and self._claims.get(key, set()) <= {expert.path, expert.scope}

    def _declared(self, expert: Expert) -> list[str]:
        return [one.about for one in self._tree.references(expert.manifest) if one.form == "trigger" and not one.entry]

    def _claim(self, about: str, target: str) -> None:
        for phrase in (*phrases(about), *_clauses([about])):
            self._claims[_key(phrase)].add(target)


def _clauses(texts: list[str]) -> list[str]:
    """Phrases that read back as themselves when joined by commas."""
    unquoted = (re.sub(r"[\"“”「」«»()]", "", one) for text in texts for one in phrases(plain(text)))
    return [clause for one in unquoted for clause in phrases(one) if clause.isprintable()]


def _key(phrase: str) -> _Key:
    return frozenset(analyse(phrase).split() or phrase.casefold().split())
