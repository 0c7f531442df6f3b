"""The reply of `route`: the experts, then each section with its best passages, then what was not found."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from context_mcp.base.source_ids import path_keys
from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.edition_notes import describe_edition, others_note, version_mark
from context_mcp.core.delivery.quotations import Quotation, key_of, quote
from context_mcp.core.delivery.section_summary import describe, page_cost, signal_shares
from context_mcp.core.delivery.stale_mark import stale_mark
from context_mcp.routing.answer import Answer, FoundExpert, FoundSection
from context_mcp.routing.inbound_links import Trigger
from context_mcp.routing.passage_ranking import RankedPassage, rank_passages
from context_mcp.routing.ranking import MOST_EXPERTS
from context_mcp.routing.selection import MOST_SECTIONS
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.parsing.sections import slug
from context_mcp.tree.staleness.results import StaleName

_TEXT_SHARE = 0.25  # Names give way before they leave less than this for text.
_MOST_SOURCES_NAMED = 5


class _Shape(NamedTuple):
    """How much a reply names."""

    experts: int
    sections: int
    reasons: bool = True  # Whether it gives headings, matching routes and unknown words.
    overview: bool = True


class RouteReply:
    """Writes an answer within an allowance.

    Making one ranks the passages, so do that before the store's transaction is opened.

    Args:
        answer: What was found.
        explain: Show each section's signals too.
        remembered: Whether a matching memory stands above this text.
        stale: The stale names of each document. A section that holds any is marked.
    """

    def __init__(
        self,
        answer: Answer,
        *,
        explain: bool = False,
        remembered: bool = False,
        stale: Mapping[str, Sequence[StaleName]] | None = None,
    ) -> None:
        self._stale = stale or {}
        self._answer = answer
        self._explain = explain
        self._remembered = remembered
        self._passages = rank_passages(answer.all_results)

    def compose(self, allowance: Allowance) -> Draft:
        """Return the reply: the names that fit, and as many passages as are worth the space that they leave."""
        answer = self._answer
        shape = self._fullest_shape(allowance)
        names = self._text(shape, {}, allowance)
        if not allowance.fits(names):
            names = allowance.clip(names.rstrip("\n"))
        quotations = quote(
            answer,
            self._unsent_passages(shape, allowance),
            allowance.without(names),
            lambda section: self._cost_of_naming(section, shape, allowance),
        )
        text = self._text(shape, quotations, allowance) if quotations else names
        sections = self._named(shape, quotations)
        experts = answer.experts[: shape.experts]
        is_personal = any(found.is_personal for found in sections) or any(found.is_personal for found in experts)
        meta = {
            "confident": answer.confident,
            "indexing": answer.indexing,
            "embedding": answer.embedding,
            "history": answer.history,
            "experts": [
                {"name": found.ranked.expert.name, **path_keys(found.source, found.ranked.expert.path)}
                for found in experts
            ],
            "sections": [
                describe(found, allowance, self._explain, quotations.get(found.id)) | describe_edition(found)
                for found in sections
            ],
        }
        if answer.unsearched:
            meta["unsearched"] = [{"source": name, "reason": reason} for name, reason in answer.unsearched]
        return Draft(
            text,
            meta,
            keys=[key_of(quotation.section) for quotation in quotations.values() if quotation.is_whole],
            private=answer.has_personal or is_personal or any(section.entry.private for section in sections),
            expert=experts[0].ranked.expert.name if experts else "",
            outcome="ok" if answer.confident else "no match",
        )

    def names_only(self, allowance: Allowance) -> Draft:
        """Return the reply as it would be with no passages, to learn how much space it needs at least."""
        return Draft(self._text(self._fullest_shape(allowance), {}, allowance), {})

    def _fullest_shape(self, allowance: Allowance) -> _Shape:
        """Return the first shape that leaves some space for text; failing that, the first that fits at all."""
        for space in (allowance.share(1 - _TEXT_SHARE), allowance):
            for shape in _shapes():
                if (shape.sections or space is allowance) and space.fits(self._text(shape, {}, allowance)):
                    return shape
        return _Shape(0, 0, reasons=False, overview=False)

    def _unsent_passages(self, shape: _Shape, allowance: Allowance) -> list[RankedPassage]:
        """Return the passages of the sections that this shape admits, and that the window does not have."""
        sections = self._answer.all_results
        if shape.sections < MOST_SECTIONS:
            sections = sections[: shape.sections]
        unsent = {section.id for section in sections if not allowance.was_sent(key_of(section))}
        if sections and sections[0].id not in unsent:
            return []  # The agent has the best answer, and weaker text would only take its place.
        return [found for found in self._passages if found.section.id in unsent]

    def _cost_of_naming(self, section: FoundSection, shape: _Shape, allowance: Allowance) -> int:
        """Return the most tokens that quoting a section adds to the reply, apart from the quoted lines."""
        line = _section_line(MOST_SECTIONS, section, Quotation(section, {section.body}), shape, allowance)
        if any(section is named for named in self._answer.results):
            bare = _section_line(MOST_SECTIONS, section, None, shape, allowance)
            return allowance.count(line) - allowance.count(bare)
        signals = _signals_line(section) if self._explain else ""
        return allowance.count(f"{line}\n{self._mark(section, shape)}{signals}")

    def _mark(self, section: FoundSection, shape: _Shape) -> str:
        return stale_mark(self._stale.get(section.entry.path, ()), section.lines, brief=not shape.reasons)

    def _named(self, shape: _Shape, quotations: Mapping[str, Quotation]) -> list[FoundSection]:
        further = [section for section in self._answer.further if section.id in quotations]
        return self._answer.results[: shape.sections] + further

    def _text(self, shape: _Shape, quotations: Mapping[str, Quotation], allowance: Allowance) -> str:
        answer = self._answer
        experts = answer.experts[: shape.experts]
        lines = self._opening(shape)
        sections = self._named(shape, quotations)
        if answer.experts_are_declared or len(experts) > 1 or not sections:  # One plain folder is plain from the ids.
            lines += _expert_lines(experts, answer.experts_are_declared, shape, allowance)
        for number, section in enumerate(sections, 1):
            quotation = quotations.get(section.id)
            lines.append(_section_line(number, section, quotation, shape, allowance))
            lines += self._mark(section, shape).splitlines()
            if quotation and quotation.text:
                lines.append(quotation.text.removesuffix("\n"))
            if self._explain:
                lines.append(_signals_line(section))
        lines.append(self._closing(shape, allowance))
        return "\n".join(lines) + "\n"

    def _opening(self, shape: _Shape) -> list[str]:
        answer = self._answer
        lines = ["Still indexing: results may be incomplete."] if answer.indexing else []
        if answer.unsearched:
            lines = [_unsearched_line(answer.unsearched), *lines]
        if answer.confident:
            return lines
        lead = "Beyond that," if self._remembered else "No confident match:"
        lines.append(f"{lead} {_what_was_searched(answer)} do not seem to cover the task.")
        if answer.overview and shape.overview:
            lines.append(f"Top-level experts: {', '.join(answer.overview)}")
        if answer.results[: shape.sections] or answer.experts[: shape.experts]:
            lines.append("Weak matches:")
        return lines

    def _closing(self, shape: _Shape, allowance: Allowance) -> str:
        """Return the last line: the words that no document has, other editions, and how to get more."""
        answer = self._answer
        left_out = len(answer.experts[shape.experts :]) + len(answer.results[shape.sections :])
        if left_out:
            hint = f"{left_out} more with budget={max(600, allowance.budget * 2)}."
        elif answer.results:
            hint = "page(section) reads more."
        else:
            hint = "Try other words, or browse with open_manifest()."
        hint = allowance.hint(hint)
        if answer.confident and shape.reasons and (others := others_note(answer, shape.sections)):
            hint = f"{others} {hint}"
        if answer.unknown_words and shape.reasons:
            words = ", ".join(f'"{shorten(word, 40)}"' for word in answer.unknown_words)
            return f"In no document: {words}. {hint}"
        return hint


def _unsearched_line(unsearched: Sequence[tuple[str, str]]) -> str:
    """Name the sources that could not be searched in full, each with its reason."""
    clauses = [f"{name} {reason}" for name, reason in unsearched[:_MOST_SOURCES_NAMED]]
    if more := len(unsearched) - len(clauses):
        clauses.append(f"and {more} more")
    return f"Not searched: {'; '.join(clauses)}."


def _what_was_searched(answer: Answer) -> str:
    if not answer.sources:
        return "this repository's documents"
    sources = ", ".join(answer.sources)
    if len(answer.sources) > _MOST_SOURCES_NAMED:
        sources = f"its {len(answer.sources)} sources"
    return f"the documents of this repository and of {sources}" if answer.searched_root else f"{sources}'s documents"


def _shapes() -> Iterator[_Shape]:
    """Yield the shapes from the fullest to the barest, giving up first what matters least."""
    yield _Shape(MOST_EXPERTS, MOST_SECTIONS)
    yield _Shape(1, MOST_SECTIONS)
    for sections in range(MOST_SECTIONS, 0, -1):
        yield _Shape(1, sections, reasons=False)
    yield _Shape(0, 1, reasons=False)
    yield _Shape(0, 1, reasons=False, overview=False)
    yield _Shape(0, 0, reasons=False, overview=False)


def _expert_lines(experts: list[FoundExpert], declared: bool, shape: _Shape, allowance: Allowance) -> list[str]:
    """Return a line for each expert; or one for all, where they are only the top-level folders."""
    if experts and not declared:
        return [f"Experts: {', '.join(found.handle for found in experts)}"]
    lines = []
    for ranked, handle, manifest_text, *_ in experts:
        line = f"Expert: {ranked.expert.name}"
        if handle != ranked.expert.name:
            line += f" at {handle}"
        if manifest_text:
            line += f" ({allowance.count.cost(manifest_text)})"
        if shape.reasons and ranked.trigger:
            line += _matching_route(ranked.trigger)
        elif shape.reasons and ranked.owns_files:
            line += " - owns your files"
        lines.append(line)
    return lines


def _section_line(
    number: int, section: FoundSection, quotation: Quotation | None, shape: _Shape, allowance: Allowance
) -> str:
    words = [f"{number}. {section.id} ({page_cost(section, allowance)})"]
    if section.entry.private:
        words.append("[private]")
    elif allowance.was_sent(key_of(section)):
        words.append("already sent")
    elif quotation and quotation.is_whole:
        words.append(_whole(section))
    headings = _headings(section, is_quoted=quotation is not None)
    if headings and shape.reasons and not section.entry.private:
        words.append(f"- {headings}" if len(words) > 1 else headings)
    if section.entry.demotion_reason and not section.entry.private:
        words.append(f"[{section.entry.demotion_reason}]")
    line = " ".join(filter(None, (*words, version_mark(section))))
    if shape.reasons and section.trigger:
        line += _matching_route(section.trigger)
    elif shape.reasons and section.link and not section.entry.private:
        line += "".join(f" - {shorten(reason, 120)}" for reason in section.link.reasons()[:1])
    return line


def _whole(section: FoundSection) -> str:
    if section.is_continued:
        return "whole, without later parts"
    return "whole" if section.page_text == section.text else "whole, without subsections"


def _headings(section: FoundSection, is_quoted: bool) -> str:
    """Return what the id does not already say of where a section stands: its heading, or the one above it."""
    *above, own = section.trail.split(" > ")
    anchor = section.id.rpartition("#")[2]
    is_in_id = anchor.startswith(slug(own)[:20]) or (not anchor and slug(own) in section.entry.path.lower())
    if own and not is_in_id:
        return shorten(own, 60)
    # "Examples" or "Linux" could be about anything.
    is_vague = len(own.split()) <= 1 and len(above) > 1
    return f"in {shorten(above[-1], 40)}" if is_vague and is_quoted else ""


def _matching_route(trigger: Trigger) -> str:
    return f' - route "{shorten(", ".join(trigger.phrases), 60)}" in {trigger.source}'


def _signals_line(section: FoundSection) -> str:
    """Return a section's score, by which it can be compared with the others, and each signal's share of it."""
    shares = ", ".join(f"{name} {share:.0%}" for name, share in signal_shares(section).items())
    return f"   score {section.score:.2f}: {shares}"
