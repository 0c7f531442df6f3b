"""Find where in an index each new entry belongs."""

import posixpath
import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.fix import entry_markup
from context_mcp.features.drift.fix.entry_markup import Markup, Sibling, Subject, locate, subject_of
from context_mcp.features.drift.silencing import is_silencing_line
from context_mcp.tree.conventions import folder_of, natural_order, stem_of
from context_mcp.tree.parsing import list_items
from context_mcp.tree.parsing.list_items import ITEM, is_blank
from context_mcp.tree.resolver import written

_HEADING = re.compile(r"(#{1,6})[ \t]+")
_TABLE_RULE = re.compile(r"[ \t>|:]*-[-|: \t]*")
_NEW_HEADING = "Documents"

Insertions = dict[int, list[str]]  # New lines, by the line that they follow.


class _Group(NamedTuple):
    """Entries of one style, with what is worked out once for all the new entries that join them."""

    siblings: list[Sibling]
    order: Callable[[str, str], list[str]] | None  # How a path and a title rank, if the entries are sorted.
    ranks: list[list[str]]
    is_spaced: bool


def add_entries(
    context: CheckContext, index: str, wanted: dict[str, frozenset[int]], can_hold: Callable[[str], bool]
) -> tuple[Insertions, set[str]]:
    """The lines that list each wanted file like the entries on its given lines, and the files that they do list."""
    writer = _Writer(context, index, Markup(context, index, can_hold))
    listed = writer.markup.listed_in(writer.with_entries(wanted))
    # An entry that does not resolve would be added again by every run.
    if not listed.issuperset(wanted):
        listed = writer.markup.listed_in(writer.with_entries({path: wanted[path] for path in wanted.keys() & listed}))
    added = listed.intersection(wanted)
    return (writer.insertions if added else {}), added


class _Writer:
    def __init__(self, context: CheckContext, index: str, markup: Markup) -> None:
        self._context, self._index, self.markup = context, index, markup
        self._lines = context.text(index).removesuffix("\n").split("\n") if context.text(index) else []
        self._groups: dict[tuple[frozenset[int], str], _Group | None] = {}
        self._has_choice: dict[frozenset[int], bool] = {}
        self._list_numbers: dict[int, tuple[list[int], int]] = {}
        self._table_ends: dict[int, int] = {}
        self._numbered: Counter[int] = Counter()
        self.insertions: Insertions = {}

    def with_entries(self, wanted: dict[str, frozenset[int]]) -> str:
        """Plan the insertions afresh, and return the text that they would give."""
        self.insertions, self._numbered = defaultdict(list), Counter()
        planned, unmatched = [], []
        for path in sorted(wanted, key=natural_order):
            subject = subject_of(self._context, path)
            if group := self._group(wanted[path], folder_of(path)):
                planned.append((group.order(path, subject.title) if group.order else [], subject, group))
            else:
                unmatched.append(subject)
        for rank, subject, group in sorted(planned, key=lambda plan: plan[0]):
            self._add(subject, group, bisect_right(group.ranks, rank) if group.order else len(group.siblings))
        if unmatched and (rule := self._empty_table()):
            rows = (entry_markup.first_row(self.markup, one, self._lines[rule - 2]) for one in unmatched)
            self.insertions[rule] += rows
        elif unmatched:
            self.insertions[len(self._lines)] += self._new_list(unmatched)
        numbered = enumerate(["", *self._lines])
        return "\n".join(line for at, old in numbered for line in (old, *self.insertions.get(at, ())))[1:] + "\n"

    def _group(self, like: frozenset[int], folder: str) -> _Group | None:
        """The entries on these lines that a file in `folder` should join; None if there are none."""
        if like not in self._has_choice:
            self._has_choice[like] = any(len(self._mentions.get(line, ())) > 1 for line in like)
        key = like, folder if self._has_choice[like] else ""  # The folder only chooses among one line's mentions.
        if key not in self._groups:
            self._groups[key] = None
            if siblings := self._siblings(like, folder):
                order = self._order(siblings)
                ranks = [order(one.path, one.reference.label) for one in siblings] if order else []
                self._groups[key] = _Group(siblings, order, ranks, self._is_spaced(self._shape(siblings[0]), siblings))
        return self._groups[key]

    def _siblings(self, like: frozenset[int], folder: str) -> list[Sibling]:
        """One to an entry, in the commonest style among them."""
        styles = defaultdict(list)
        for found in filter(None, map(self._mentions.get, sorted(like))):
            one = max(found, key=lambda one: len(posixpath.commonprefix([one.path, f"{folder}/"])))
            if shape := self._shape(one, len(found)):
                styles[shape, list_items.indent_of(self._lines[self._first(one) - 1])].append(one)
        return max(styles.values(), key=len, default=[])

    @cached_property
    def _mentions(self) -> dict[int, list[Sibling]]:
        """What the index names, by line."""
        resolver = self._context.tree.resolver
        by_line = defaultdict(list)
        for reference, target in self._context.links(self._index):
            if reference.form in ("image", "diagram", "label"):
                continue
            if target:
                by_line[reference.line].append(Sibling(reference, target.path))
            elif reference.entry and (spelled := written(reference)):  # A dead entry still shows the style.
                locations = resolver.candidates(self._index, reference, spelled[0])
                by_line[reference.line] += [Sibling(reference, path) for path in locations[:1]]
        return by_line

    def _shape(self, sibling: Sibling, mentions: int = 1) -> str:
        """Empty for a mention in prose."""
        reference = sibling.reference
        line = self._lines[self._first(sibling) - 1]
        if reference.entry in ("row", "tree"):
            return reference.entry
        if ITEM.match(line):
            return "item"
        if _HEADING.match(line):
            return "heading"
        found = locate(line, reference)
        opens_line = found is not None and not re.sub(r"<\w+>|\W|_", "", line[: found.start()])
        return "line" if reference.entry or (opens_line and mentions == 1) else ""

    def _first(self, sibling: Sibling) -> int:
        reference = sibling.reference
        return reference.line if reference.entry else list_items.first_line(self._lines, reference.line)

    def _order(self, siblings: list[Sibling]) -> Callable[[str, str], list[str]] | None:
        """How a path and a title rank in this list, if it is sorted. Numbered entries keep their numbers."""
        line = self._lines[self._first(siblings[0]) - 1]
        if len(siblings) < 2 or re.match(r"[ \t>]*(?:\d+[.)]\s|\|\s*\d{1,3}\s*\|)", line):
            return None
        orders: list[Callable[[str, str], list[str]]] = [
            lambda path, _: natural_order(path),
            lambda path, _: natural_order(posixpath.splitext(path)[0]),
            lambda path, _: [path],
        ]
        if all(one.reference.label for one in siblings):
            orders.append(lambda _, title: natural_order(title))
        for order in orders:
            if (ranks := [order(one.path, one.reference.label) for one in siblings]) == sorted(ranks):
                return order
        return None

    def _add(self, subject: Subject, group: _Group, position: int) -> None:
        """Put an entry after this many of its siblings."""
        siblings = group.siblings
        lines, sibling = self._lines, siblings[max(position - 1, 0)]
        shape, first = self._shape(sibling), self._first(sibling)
        model, last, is_before = lines[first - 1], first, position == 0
        if shape == "row":
            new, last = self._row(subject, sibling)
        elif (
            shape == "tree"
        ):  # Going above a sibling keeps clear of its children, and of the corner that ends a branch.
            sibling = siblings[min(position, len(siblings) - 1)]
            first = last = sibling.reference.line
            model = lines[first - 1]
            is_before = position < len(siblings) or re.search(r"└|`--|/(?:\s|$)", model) is not None
            new = [entry_markup.branch(self.markup, subject, sibling, model)]
        elif shape == "heading":
            new, last = self._section(subject, sibling)
        elif shape == "item":
            new, last = self._item(subject, sibling, first)
        else:
            indent = model[: len(model) - len(model.lstrip(" \t>"))]
            text = entry_markup.item_text(self.markup, subject, sibling, model.removeprefix(indent))
            new, last = [indent + text + "  " * model.endswith("  ")], list_items.last_line(lines, first)
        gap = [re.sub(r"[^ \t>].*", "", model).rstrip()] if group.is_spaced else []
        if not is_before:
            self.insertions[last] += gap + new
            return
        while first > 1 and is_silencing_line(lines[first - 2]):
            first -= 1
        self.insertions[first - 1] += new + gap

    def _is_spaced(self, shape: str, siblings: list[Sibling]) -> bool:
        """Whether blank lines stand between the entries."""
        if shape not in ("item", "line"):
            return shape == "heading"
        starts = [self._first(one) for one in siblings]
        if len(starts) == 1:
            return shape == "line" and not siblings[0].reference.entry and "<" not in self._lines[starts[0] - 1]
        ends = {list_items.last_line(self._lines, first) for first in starts}
        return any(first - 2 in ends and is_blank(self._lines[first - 2]) for first in starts) and not any(
            first - 1 in ends for first in starts
        )

    def _item(self, subject: Subject, sibling: Sibling, first: int) -> tuple[list[str], int]:
        lines, marker = self._lines, ITEM.match(self._lines[first - 1])
        assert marker is not None
        wrapped = (line.lstrip(" \t>") for line in lines[first : list_items.last_wrapped_line(lines, first)])
        text = entry_markup.item_text(
            self.markup, subject, sibling, " ".join([marker.string[marker.end() :], *wrapped])
        )
        lead, last = re.sub(r"\[[xX]\]", "[ ]", marker[0]), list_items.last_line(lines, first)
        if marker["number"]:
            if first not in self._list_numbers:
                self._list_numbers[first] = self._numbers(first)
            numbers, last = self._list_numbers[first]
            self._numbered[last] += len(numbers) == 1 or any(
                one != numbers[0] for one in numbers
            )  # Some lists number every item 1.
            lead = lead.replace(marker["number"], str(numbers[-1] + self._numbered[last]), 1)
        return [lead + text], last

    def _numbers(self, first: int) -> tuple[list[int], int]:
        """The numbers of a numbered list, and its last line."""
        lines, indent = self._lines, list_items.indent_of(self._lines[first - 1])
        numbers: list[int] = []
        last = 0
        for at, line in enumerate(lines, 1):
            if at <= last or is_blank(line):
                continue
            if (marker := ITEM.match(line)) and marker["number"] and list_items.indent_of(line) == indent:
                numbers.append(int(marker["number"]))
                last = list_items.last_line(lines, at)
            elif at > first:
                break
            else:
                numbers = []
        return numbers or [0], max(last, first)

    def _row(self, subject: Subject, sibling: Sibling) -> tuple[list[str], int]:
        lines, last = self._lines, sibling.reference.line
        model = lines[last - 1]
        rules_above = bisect_right(self._table_rules, last - 1)
        rule = self._table_rules[rules_above - 1] if rules_above else 2
        if re.match(r"[ \t>|]*#\s*\|", lines[rule - 2]):  # Numbered rows go last.
            last = max(last, self._table_ends.get(rule, 0))
            while last < len(lines) and "|" in lines[last]:
                last += 1
            self._table_ends[rule] = last
        self._numbered[last] += 1
        ordinal = last - rule + self._numbered[last]
        return [entry_markup.row(self.markup, subject, sibling, model, lines[rule - 2], ordinal)], last

    @cached_property
    def _table_rules(self) -> list[int]:
        """The numbers of the lines that part a table's header from its rows."""
        return [at for at, line in enumerate(self._lines[1:], 2) if _TABLE_RULE.fullmatch(line)]

    def _section(self, subject: Subject, sibling: Sibling) -> tuple[list[str], int]:
        first = sibling.reference.line
        marks, _, model = self._lines[first - 1].partition(" ")
        headings = self._context.document(self._index).outline.headings
        later = (headings[at] for at in range(bisect_right(headings, first, key=lambda one: one.line), len(headings)))
        last = next((one.line - 1 for one in later if one.level <= len(marks)), len(self._lines))
        while is_blank(self._lines[last - 1]):
            last -= 1
        about = ["", self.markup.text(subject.about(beside_title=True))] if last > first else []
        return [f"{marks} {entry_markup.item_text(self.markup, subject, sibling, model)}", *about], last

    def _empty_table(self) -> int:
        """The last line of a table that is headed for files and has no rows yet, as a new or pruned index has; or 0."""
        lines = [*self._lines, ""]
        for at in range(2, len(lines)):
            header, rule, after = lines[at - 2 : at + 1]
            if "|" in rule and _TABLE_RULE.fullmatch(rule) and is_blank(after) and entry_markup.lists_files(header):
                return at
        return 0

    def _new_list(self, subjects: list[Subject]) -> list[str]:
        markup, lines = self.markup, self._lines
        opening = [""] if self.insertions.get(len(lines)) or (lines and not is_blank(lines[-1])) else []
        if markup.is_rst and stem_of(self._index).lower() == "index":
            names = (markup.relative(one.path).removesuffix(".rst") for one in subjects)
            return [*opening, ".. toctree::", "", *(f"   {name}" for name in names)]
        if not markup.is_rst and not _HEADING.match(next((line for line in lines[::-1] if line.strip()), "#  ")):
            opening += [f"## {_NEW_HEADING}", ""]
        abouts = (f" — {markup.text(one.description)}" if one.description else "" for one in subjects)
        return opening + [f"- {markup.link(one)}{about}" for one, about in zip(subjects, abouts, strict=True)]
