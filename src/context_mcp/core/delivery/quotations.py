"""Spend an allowance on the best passages of an answer, and write them with their line numbers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from context_mcp.core.delivery.allowance import Allowance, sent_key
from context_mcp.routing.answer import Answer, FoundSection
from context_mcp.routing.passage_ranking import RankedPassage, first_match, plainly_answers
from context_mcp.routing.selection import MOST_SECTIONS
from context_mcp.tree.parsing.ranges import Range
from context_mcp.tree.secret_values import show_masks

# A passage is shown only if it is worth this share of the best one. So the budget is a ceiling, and no target.
_LEAST_WORTH = 0.2
_LEAST_WORTH_AT_END = 0.75
_LEAST_WORTH_AFTER_PLAIN_ANSWER = 0.7
_USUAL_BUDGET = 600  # A caller that asks for more wants more, so those shares fall as the budget rises above this.
_SMALL_REST_TOKENS = 25  # If no more of a section than this is left out, it is shown whole.
_SMALL_BEST_TOKENS = 110  # The same for the best section.
_SMALL_SECTION_TOKENS = 55  # The same for a section whose score is at least this share of the best:
_CLOSE_SCORE = 0.7
_SHORTEST_PART = 12  # Characters.
_MOST_NAME_BYTES = 400  # What a section's own lines may hold besides its id.
_MOST_MISSES = 8  # Passages in a row that do not fit, after which no more are tried.


@dataclass
class Quotation:
    """What a reply shows of one section."""

    section: FoundSection
    ranges: set[Range] = field(default_factory=set)
    text: str = ""  # Numbered lines.
    tokens: int = 0
    lines: list[list[int]] = field(default_factory=list)  # The first and last line of each stretch.

    @property
    def is_whole(self) -> bool:
        """Whether all of the section below its heading is shown, with no value hidden."""
        section = self.section
        return section.body in self.ranges and section.file_text[section.start : section.body.end] == section.text

    def adding(self, ranges: Iterable[Range], allowance: Allowance) -> "Quotation":
        """Return a quotation that shows these ranges too."""
        together = self.ranges.union(ranges)
        text, lines = _numbered(self.section, together)
        return Quotation(self.section, together, text, allowance.count(text), lines)


def key_of(section: FoundSection) -> str:
    """Return the key under which a window remembers having been sent the whole of a section."""
    return sent_key(section.entry.path, section.text)


def quote(
    answer: Answer, ranked: list[RankedPassage], allowance: Allowance, cost_of_naming: Callable[[FoundSection], int]
) -> dict[str, Quotation]:
    """Choose what to show of each section, and return it by the section's id.

    Args:
        answer: What was found.
        ranked: The passages that may be shown, best first.
        allowance: The space for the passages.
        cost_of_naming: The tokens that a section's own line adds to the reply once anything of it is shown.
    """
    if not ranked:
        return {}
    packer = _Packer(allowance, cost_of_naming)
    quoted = {found.section.id for found in ranked}
    first, *others = (section for section in answer.all_results if section.id in quoted)
    best_of = {found.section.id: found for found in reversed(ranked)}

    # The best section comes first whatever its passages are worth, then the best for each further part of the task.
    best = best_of[first.id]
    if not packer.add(best) and not packer.add_part_of(best, first_match(best)):
        return {}
    for section in others:
        if section.leads_part:
            packer.add(best_of[section.id])
    if not answer.confident:
        return packer.quotations
    packer.complete(first, _SMALL_BEST_TOKENS)

    is_answered = plainly_answers(answer, ranked[0])
    if not is_answered:  # A short section that is only named would cost a call, to learn a line or two.
        for section in others[: MOST_SECTIONS - 1]:
            if section.score >= _CLOSE_SCORE * first.score:
                packer.show_whole(section, _SMALL_SECTION_TOKENS)
    misses = 0
    for found in ranked:
        if found.worth < _least_worth(packer.left, is_answered) or misses == _MOST_MISSES:
            break
        misses = 0 if packer.add(found) else misses + 1
    for section in (first, *others):
        packer.complete(section, _SMALL_REST_TOKENS)
    return packer.quotations


def _least_worth(left: Allowance, is_answered: bool) -> float:
    """Return what a passage must be worth to be added. The longer the reply already is, the more that is."""
    share_spent = 1 - left.tokens / left.budget
    least = _LEAST_WORTH_AFTER_PLAIN_ANSWER if is_answered else max(_LEAST_WORTH, _LEAST_WORTH_AT_END * share_spent**2)
    return least * min(1.0, _USUAL_BUDGET / left.budget) ** 2


class _Packer:
    """Adds to the quotations for as long as they fit."""

    def __init__(self, allowance: Allowance, cost_of_naming: Callable[[FoundSection], int]) -> None:
        self.quotations: dict[str, Quotation] = {}
        self.left = allowance
        self._cost_of_naming = cost_of_naming

    def add(self, found: RankedPassage) -> bool:
        """Show a passage with its frame, if there is space. Returns whether there was."""
        return self._extend(found.section, (found.passage.range, *found.passage.frame))

    def add_part_of(self, found: RankedPassage, focus: int) -> bool:
        """Show as much of a passage as fits around the offset `focus`, where the whole with its frame does not fit."""
        first, last = found.passage.range
        text = found.section.file_text
        length = last - first
        while True:
            start = max(first, min(focus - length // 3, last - length))
            end = start + length
            if start > first:
                start = text.find(" ", start, focus) + 1 or start
            if end < last:
                word_end = max(text.rfind(" ", focus, end), text.rfind("\n", focus, end))
                end = word_end if word_end > focus else end
            if self._extend(found.section, [Range(start, end)]):
                return True
            length = length * 3 // 4
            if length < _SHORTEST_PART:
                return False

    def complete(self, section: FoundSection, most_tokens: int) -> None:
        """Show the rest of a section that is already quoted, if that takes no more than `most_tokens`."""
        if section.id in self.quotations:
            self.show_whole(section, most_tokens)

    def show_whole(self, section: FoundSection, most_tokens: int) -> None:
        """Show all of a section, if that adds no more than `most_tokens`."""
        shown = self.quotations.get(section.id) or Quotation(section)
        if section.body.end - section.body.start < len(shown.text) + 10 * most_tokens:
            self._extend(section, [section.body], most_tokens)

    def _extend(self, section: FoundSection, ranges: Iterable[Range], most_tokens: int | None = None) -> bool:
        before = self.quotations.get(section.id) or Quotation(section)
        after = before.adding(ranges, self.left)
        added = after.tokens - before.tokens
        name_bytes = name_lines = 0
        if section.id not in self.quotations:
            added += self._cost_of_naming(section)
            name_bytes, name_lines = len(section.id.encode()) + _MOST_NAME_BYTES, 2
        size = self.left.size._replace(
            bytes=self.left.size.bytes - len(after.text.encode()) + len(before.text.encode()) - name_bytes,
            lines=self.left.size.lines - after.text.count("\n") + before.text.count("\n") - name_lines,
        )
        if added > self.left.tokens or min(size) <= 0 or (most_tokens is not None and added > most_tokens):
            return False
        self.left = self.left._replace(tokens=self.left.tokens - added, size=size)
        self.quotations[section.id] = after
        return True


def _numbered(section: FoundSection, ranges: set[Range]) -> tuple[str, list[list[int]]]:
    """Write these ranges of the section's file as numbered lines, and return that with the stretches of lines shown.

    Blank lines are left out. An ellipsis marks where part of a line is.
    """
    text = section.file_text
    shown: dict[int, str] = {}  # By line number.
    cut_short: set[int] = set()
    stretches: list[list[int]] = []
    for start, end in _merged(text, ranges):
        number = section.line_at(start)
        numbers = []
        for piece in text[start:end].split("\n"):
            if piece.strip():
                is_line_start = start == 0 or text[start - 1] == "\n"
                shown[number] = shown.get(number, "") + (piece if is_line_start else f"…{piece}")
                numbers.append(number)
            start += len(piece) + 1
            number += 1
        if numbers:
            cut_short.discard(numbers[0])
            if text[end - 1] != "\n" and text[end : end + 1] not in ("", "\n"):
                cut_short.add(numbers[-1])
            if stretches and stretches[-1][1] == numbers[0]:
                stretches[-1][1] = numbers[-1]
            else:
                stretches.append([numbers[0], numbers[-1]])
    lines = (f"{number}: {show_masks(line)}{'…' if number in cut_short else ''}\n" for number, line in shown.items())
    return "".join(lines), stretches


def _merged(text: str, ranges: set[Range]) -> list[Range]:
    """Sort ranges, join those with nothing but white space between them, and give each line its indentation."""
    merged: list[Range] = []
    for start, end in sorted(ranges):
        line_start = text.rfind("\n", max(0, start - 200), start) + 1
        if start - line_start <= 200 and not text[line_start:start].strip():
            start = line_start
        if merged and (start <= merged[-1].end or not text[merged[-1].end : start].strip()):
            merged[-1] = Range(merged[-1].start, max(end, merged[-1].end))
        else:
            merged.append(Range(start, end))
    return merged
