"""Choose where in an index each new entry goes. `entry_markup` writes the entry's text."""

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
from context_mcp.tree.formats import RST
from context_mcp.tree.parsing import list_items
from context_mcp.tree.parsing.list_items import ITEM, is_blank
from context_mcp.tree.resolver import written

_HEADING = re.compile(r"(#{1,6})[ \t]+")
_TABLE_RULE = re.compile(r"[ \t>|:]*-[-|: \t]*")
_NEW_HEADING = "Documents"

Insertions = dict[int, list[str]]  # New lines, by the line that they follow.
_SortKey = Callable[[str, str], list[str]]  # Takes an entry's path and title.


class _Group(NamedTuple):
    """Entries of one style, with what is worked out once for all the new entries that join them."""

    siblings: list[Sibling]
    order: _SortKey | None  # None unless the entries are sorted.
    ranks: list[list[str]]  # Each sibling's sort key.
    is_spaced: bool  # Whether blank lines stand between the entries.


def add_entries(
    context: CheckContext, index: str, wanted: dict[str, frozenset[int]], can_hold: Callable[[str], bool]
) -> tuple[Insertions, set[str]]:
    """Plan new entries for an index. Nothing is written.

    Args:
        context: The tree being checked.
        index: The path of the index.
        wanted: Each file to list, with the lines of the entries that its own should imitate.
        can_hold: Whether the index's encoding can hold a text.

    Returns:
        The lines to insert, and the wanted files that they list. A file whose entry would not resolve is left out.
    """
    planner = _EntryPlanner(context, index, Markup(context, index, can_hold))
    listed = planner.markup.listed_in(planner.with_entries(wanted))
    # An entry that does not resolve would be added again by every run.
    if not listed.issuperset(wanted):
        listed = planner.markup.listed_in(planner.with_entries({path: wanted[path] for path in wanted.keys() & listed}))
    added = listed.intersection(wanted)
    return (planner.insertions if added else {}), added


class _EntryPlanner:
    """Plans the insertions into one index. Line numbers count from 1, in the file as it is before any insertion."""

    def __init__(self, context: CheckContext, index: str, markup: Markup) -> None:
        self._context = context
        self._index = index
        self.markup = markup
        text = context.text(index)
        self._lines = text.removesuffix("\n").split("\n") if text else []
        self._groups: dict[tuple[frozenset[int], str], _Group | None] = {}
        self._has_choice: dict[frozenset[int], bool] = {}  # Whether any of these lines names several files.
        self._list_numbers: dict[int, tuple[list[int], int]] = {}  # The results of `_numbers`.
        self._table_ends: dict[int, int] = {}  # A numbered table's last line, by the line of its rule.
        self._numbered: Counter[int] = Counter()  # How many numbers have been given out after each line.
        self.insertions: Insertions = {}

    def with_entries(self, wanted: dict[str, frozenset[int]]) -> str:
        """Plan `insertions` afresh, and return the index's text as it would be with them."""
        self.insertions = defaultdict(list)
        self._numbered = Counter()
        planned = []
        without_siblings = []
        for path in sorted(wanted, key=natural_order):
            subject = subject_of(self._context, path)
            group = self._group(wanted[path], folder_of(path))
            if group is None:
                without_siblings.append(subject)
            else:
                rank = group.order(path, subject.title) if group.order else []
                planned.append((rank, subject, group))
        for rank, subject, group in sorted(planned, key=lambda plan: plan[0]):
            position = bisect_right(group.ranks, rank) if group.order else len(group.siblings)
            self._add(subject, group, position)
        if without_siblings:
            self._add_first_entries(without_siblings)

        lines = list(self.insertions.get(0, ()))
        for number, line in enumerate(self._lines, 1):
            lines += (line, *self.insertions.get(number, ()))
        return "\n".join(lines) + "\n"

    def _add_first_entries(self, subjects: list[Subject]) -> None:
        """Put entries that have no sibling to imitate in the index's empty table, or else in a new list."""
        if rule := self._empty_table():
            header = self._lines[rule - 2]
            self.insertions[rule] += (entry_markup.first_row(self.markup, subject, header) for subject in subjects)
        else:
            self.insertions[len(self._lines)] += self._new_list(subjects)

    def _group(self, like: frozenset[int], folder: str) -> _Group | None:
        """The entries on these lines that a file in `folder` should join; None if there are none."""
        if like not in self._has_choice:
            self._has_choice[like] = any(len(self._mentions.get(line, ())) > 1 for line in like)
        key = like, folder if self._has_choice[like] else ""  # The folder only chooses among one line's mentions.
        if key not in self._groups:
            self._groups[key] = None
            if siblings := self._siblings(like, folder):
                order = self._order(siblings)
                ranks = [order(sibling.path, sibling.reference.label) for sibling in siblings] if order else []
                self._groups[key] = _Group(siblings, order, ranks, self._is_spaced(self._shape(siblings[0]), siblings))
        return self._groups[key]

    def _siblings(self, like: frozenset[int], folder: str) -> list[Sibling]:
        """Return one mention from each of the lines in `like`, keeping only those in the commonest style."""
        styles = defaultdict(list)
        for mentions in filter(None, map(self._mentions.get, sorted(like))):
            nearest = max(mentions, key=lambda mention: len(posixpath.commonprefix([mention.path, f"{folder}/"])))
            if shape := self._shape(nearest, len(mentions)):
                indent = list_items.indent_of(self._lines[self._first_line(nearest) - 1])
                styles[shape, indent].append(nearest)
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
                continue
            spelled = written(reference)
            if reference.entry and spelled:  # A dead entry still shows the style.
                candidates = resolver.candidates(self._index, reference, spelled[0])
                by_line[reference.line] += [Sibling(reference, path) for path in candidates[:1]]
        return by_line

    def _shape(self, sibling: Sibling, mentions: int = 1) -> str:
        """Return an entry's form: "row", "tree", "item", "heading" or "line", or "" for a mention in prose.

        `mentions` is the number of files that its line names.
        """
        reference = sibling.reference
        line = self._lines[self._first_line(sibling) - 1]
        if reference.entry in ("row", "tree"):
            return reference.entry
        if ITEM.match(line):
            return "item"
        if _HEADING.match(line):
            return "heading"
        found = locate(line, reference)
        opens_line = found is not None and not re.sub(r"<\w+>|\W|_", "", line[: found.start()])
        return "line" if reference.entry or (opens_line and mentions == 1) else ""

    def _first_line(self, sibling: Sibling) -> int:
        """Return the line on which a sibling's entry starts."""
        reference = sibling.reference
        return reference.line if reference.entry else list_items.first_line(self._lines, reference.line)

    def _order(self, siblings: list[Sibling]) -> _SortKey | None:
        """Return the key by which the siblings are sorted. None if they are unsorted, or numbered."""
        line = self._lines[self._first_line(siblings[0]) - 1]
        if len(siblings) < 2 or re.match(r"[ \t>]*(?:\d+[.)]\s|\|\s*\d{1,3}\s*\|)", line):
            return None
        orders: list[_SortKey] = [
            lambda path, _: natural_order(path),
            lambda path, _: natural_order(posixpath.splitext(path)[0]),
            lambda path, _: [path],
        ]
        if all(sibling.reference.label for sibling in siblings):
            orders.append(lambda _, title: natural_order(title))
        for order in orders:
            ranks = [order(sibling.path, sibling.reference.label) for sibling in siblings]
            if ranks == sorted(ranks):
                return order
        return None

    def _add(self, subject: Subject, group: _Group, position: int) -> None:
        """Plan an entry for `subject` after the first `position` of its siblings."""
        lines = self._lines
        siblings = group.siblings
        sibling = siblings[max(position - 1, 0)]
        shape = self._shape(sibling)
        first = self._first_line(sibling)
        model = lines[first - 1]
        goes_before = position == 0
        if shape == "row":
            new, last = self._row(subject, sibling)
        elif shape == "tree":
            # Going above a sibling keeps clear of its children, and of the corner that ends a branch.
            sibling = siblings[min(position, len(siblings) - 1)]
            first = last = sibling.reference.line
            model = lines[first - 1]
            goes_before = position < len(siblings) or re.search(r"└|`--|/(?:\s|$)", model) is not None
            new = [entry_markup.branch(self.markup, subject, sibling, model)]
        elif shape == "heading":
            new, last = self._section(subject, sibling)
        elif shape == "item":
            new, last = self._item(subject, sibling, first)
        else:
            new, last = self._plain_line(subject, sibling, first)

        # A blank line keeps the model's quotation marks, if it has any.
        gap = [re.sub(r"[^ \t>].*", "", model).rstrip()] if group.is_spaced else []
        if not goes_before:
            self.insertions[last] += gap + new
            return
        while first > 1 and is_silencing_line(lines[first - 2]):  # Such a comment must stay next to its line.
            first -= 1
        self.insertions[first - 1] += new + gap

    def _plain_line(self, subject: Subject, sibling: Sibling, first: int) -> tuple[list[str], int]:
        """Return a new entry that has no list marker, and the line that it can follow."""
        model = self._lines[first - 1]
        body = model.lstrip(" \t>")
        line = model.removesuffix(body) + entry_markup.item_text(self.markup, subject, sibling, body)
        if model.endswith("  "):  # A hard line break.
            line += "  "
        return [line], list_items.last_line(self._lines, first)

    def _is_spaced(self, shape: str, siblings: list[Sibling]) -> bool:
        """Whether blank lines stand between the entries."""
        if shape not in ("item", "line"):
            return shape == "heading"
        starts = [self._first_line(sibling) for sibling in siblings]
        if len(starts) == 1:
            return shape == "line" and not siblings[0].reference.entry and "<" not in self._lines[starts[0] - 1]
        ends = {list_items.last_line(self._lines, first) for first in starts}
        some_are_apart = any(first - 2 in ends and is_blank(self._lines[first - 2]) for first in starts)
        some_touch = any(first - 1 in ends for first in starts)
        return some_are_apart and not some_touch

    def _item(self, subject: Subject, sibling: Sibling, first: int) -> tuple[list[str], int]:
        """Return a new list item like the one that starts on line `first`, and the line that it can follow."""
        lines = self._lines
        marker = ITEM.match(lines[first - 1])
        assert marker is not None
        wrapped = (line.lstrip(" \t>") for line in lines[first : list_items.last_wrapped_line(lines, first)])
        model = " ".join([lines[first - 1][marker.end() :], *wrapped])
        text = entry_markup.item_text(self.markup, subject, sibling, model)
        lead = re.sub(r"\[[xX]\]", "[ ]", marker[0])
        last = list_items.last_line(lines, first)
        if marker["number"]:
            if first not in self._list_numbers:
                self._list_numbers[first] = self._numbers(first)
            numbers, last = self._list_numbers[first]
            repeats_one_number = len(numbers) > 1 and all(number == numbers[0] for number in numbers)
            if not repeats_one_number:  # Some lists number every item 1.
                self._numbered[last] += 1
            lead = lead.replace(marker["number"], str(numbers[-1] + self._numbered[last]), 1)
        return [lead + text, *self._description_beneath(subject, first)], last

    def _description_beneath(self, subject: Subject, first: int) -> list[str]:
        """Return a sub-item that describes the subject, if the item on line `first` is a bare link with only that."""
        lines = self._lines
        if list_items.last_line(lines, first) != first + 1 or any(one.reference.about for one in self._mentions[first]):
            return []
        marker = ITEM.match(lines[first])
        about = subject.about(beside_title=True)
        if marker is None or about == subject.title or self._mentions.get(first + 1):
            return []
        return [marker[0] + self.markup.text(about)]

    def _numbers(self, first: int) -> tuple[list[int], int]:
        """Return the numbers of the list that has an item on line `first`, and the list's last line."""
        lines = self._lines
        indent = list_items.indent_of(lines[first - 1])
        numbers: list[int] = []
        last = 0
        for line_number, line in enumerate(lines, 1):
            if line_number <= last or is_blank(line):
                continue
            marker = ITEM.match(line)
            if marker and marker["number"] and list_items.indent_of(line) == indent:
                numbers.append(int(marker["number"]))
                last = list_items.last_line(lines, line_number)
            elif line_number > first:
                break
            else:
                numbers = []
        return numbers or [0], max(last, first)

    def _row(self, subject: Subject, sibling: Sibling) -> tuple[list[str], int]:
        """Return a new table row like the sibling's, and the line that it can follow."""
        lines = self._lines
        last = sibling.reference.line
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
        return [number for number, line in enumerate(self._lines[1:], 2) if _TABLE_RULE.fullmatch(line)]

    def _section(self, subject: Subject, sibling: Sibling) -> tuple[list[str], int]:
        """Return a new heading like the sibling's, with text if that has text, and the line that it can follow."""
        first = sibling.reference.line
        marks, _, model = self._lines[first - 1].partition(" ")
        headings = self._context.document(self._index).outline.headings
        start = bisect_right(headings, first, key=lambda heading: heading.line)
        later = (headings[position] for position in range(start, len(headings)))
        last = next((heading.line - 1 for heading in later if heading.level <= len(marks)), len(self._lines))
        while is_blank(self._lines[last - 1]):
            last -= 1
        new = [f"{marks} {entry_markup.item_text(self.markup, subject, sibling, model)}"]
        if last > first:
            new += ["", self.markup.text(subject.about(beside_title=True))]
        return new, last

    def _empty_table(self) -> int:
        """Return the last line of a table of files that has no rows, as in a new index, or else 0."""
        lines = [*self._lines, ""]
        for number in range(2, len(lines)):
            header, rule, after = lines[number - 2 : number + 1]
            if "|" in rule and _TABLE_RULE.fullmatch(rule) and is_blank(after) and entry_markup.lists_files(header):
                return number
        return 0

    def _new_list(self, subjects: list[Subject]) -> list[str]:
        """Return the lines of a list, or of a Sphinx toctree, to append to the index."""
        markup, lines = self.markup, self._lines
        new = []
        if self.insertions.get(len(lines)) or (lines and not is_blank(lines[-1])):
            new.append("")
        if markup.is_rst and stem_of(self._index).lower() == "index":
            names = (markup.relative(subject.path).removesuffix(RST.suffixes[0]) for subject in subjects)
            return [*new, ".. toctree::", "", *(f"   {name}" for name in names)]
        last_text = next((line for line in reversed(lines) if line.strip()), "")
        if not markup.is_rst and last_text and not _HEADING.match(last_text):
            new += [f"## {_NEW_HEADING}", ""]
        for subject in subjects:
            item = f"- {markup.link(subject)}"
            if subject.description:
                item += f" — {markup.text(subject.description)}"
            new.append(item)
        return new
