"""Render a routing answer."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from context_mcp.core.delivery.allowance import Allowance, Draft, sent_key
from context_mcp.routing.answer import Answer, FoundSection
from context_mcp.routing.inbound_links import Trigger
from context_mcp.routing.ranking import MOST_EXPERTS, MOST_SECTIONS
from context_mcp.tree.parsing.prose import shorten

_WEAK_MATCHES = 5


class _Shape(NamedTuple):
    experts: int
    sections: int
    evidence: int  # How many sections keep their heading trail and evidence.
    overview: bool = True


def route_reply(
    answer: Answer, allowance: Allowance, *, with_text: bool, explain: bool = False, remembered: bool = False
) -> Draft:
    """`with_text` spends what is left of the room on the best sections. `remembered` is whether a memory matched."""
    for shape in _shapes():
        text = _listing(answer, shape, allowance, explain, remembered)
        if allowance.fits(text):
            break
    else:
        text = allowance.clip(text.rstrip("\n"))
    results = answer.results[: shape.sections]
    keys: list[str] = []
    for result in results if with_text and answer.confident else ():
        key, header = (
            sent_key(result.entry.path, result.text),
            f"\n{result.entry.path}:{result.lines[0]}-{result.lines[1]}",
        )
        block = (
            f"{header} was already sent.\n" if allowance.was_sent(key) else f"{header}\n{result.quotable.rstrip()}\n"
        )
        if not result.entry.private and allowance.fits(text + block):
            text += block
            if result.quotable == result.text:
                keys.append(key)
    experts = [{"name": one.expert.name, "path": one.expert.path} for one, _, _ in answer.experts[: shape.experts]]
    sections = [describe(result, allowance, explain) for result in results]
    meta = {"confident": answer.confident, "indexing": answer.indexing, "experts": experts, "sections": sections}
    meta["embedding"] = answer.embedding
    private = any(result.entry.private for result in results)
    return Draft(
        text, meta, keys, private, experts[0]["name"] if experts else "", "ok" if answer.confident else "no match"
    )


def pointer_line(result: FoundSection, allowance: Allowance) -> str:
    """A section in one line: its id, what paging it costs, and its headings."""
    return f"- {result.id} ({allowance.count.cost(result.text)}) {shorten(result.trail, 70)}".rstrip()


def describe(result: FoundSection, allowance: Allowance, explain: bool = False) -> dict[str, Any]:
    described = {
        "id": result.id,
        "path": result.entry.path,
        "lines": list(result.lines),
        "tokens": allowance.count(result.text),
    }
    return described | {"signals": _shares(result)} if explain else described


def _shapes() -> Iterator[_Shape]:
    """From the fullest listing to the barest, giving up what matters least first."""
    yield from (_Shape(MOST_EXPERTS, MOST_SECTIONS, evidence) for evidence in range(MOST_SECTIONS, 1, -1))
    yield from (_Shape(1, sections, 1) for sections in range(MOST_SECTIONS, 1, -1))
    yield from (_Shape(1, 2, 0), _Shape(1, 1, 0), _Shape(0, 1, 0), _Shape(0, 1, 0, False), _Shape(0, 0, 0, False))


def _listing(answer: Answer, shape: _Shape, allowance: Allowance, explain: bool, remembered: bool) -> str:
    lines = ["Still indexing: results may be incomplete."] if answer.indexing else []
    experts, results = answer.experts[: shape.experts], answer.results[: shape.sections]
    if not answer.confident:
        lead = "Beyond that," if remembered else "No confident match:"
        lines.append(f"{lead} this repository's documents do not seem to cover the task.")
        if answer.overview and shape.overview:
            lines.append(f"Top-level experts: {', '.join(answer.overview)}")
        lines += ["Weak matches:"] if results or experts else []
    for ranked, handle, manifest in experts:
        name = ranked.expert.name if handle == ranked.expert.name else f"{ranked.expert.name} at {handle}"
        cost = f" ({allowance.count.cost(manifest)} tokens)" if manifest else ""
        why = _route(ranked.trigger) or (" - owns your files" if ranked.owns_files else "")
        lines.append(f"Expert: {name}{cost}{why if shape.evidence else ''}")
    for number, result in enumerate(results, 1):
        line = f"{number}. {result.id} ({allowance.count.cost(result.text)})"
        if number > shape.evidence:
            lines.append(line)
            continue
        mark = "private" if result.entry.private else result.entry.demotion_reason
        trail = "" if result.entry.private else _trail(result.trail)
        lines.append(" ".join(filter(None, (line, trail, mark and f"[{mark}]"))) + _route(result.trigger))
        if result.evidence and (answer.confident or number <= 2):
            lines.append(f'   "{result.evidence}"')
        if explain:
            lines.append("   " + ", ".join(f"{name} {share:.0%}" for name, share in _shares(result).items()))
    if left_out := len(answer.experts) + len(answer.results) - len(experts) - len(results):
        lines.append(f"{left_out} more with budget={max(600, allowance.budget * 2)}.")
    elif experts and results:
        lines.append(f'Read one with page(section), or browse with open_manifest("{experts[0][1]}").')
    else:
        lines.append("Read one with page(section)." if results else "Try other words, or browse with open_manifest().")
    return "\n".join(lines) + "\n"


def _trail(trail: str) -> str:
    headings = trail.split(" > ")
    kept = headings if len(headings) <= 3 else [headings[0], "…", *headings[-2:]]
    return " > ".join(shorten(heading, 60) for heading in kept)


def _route(trigger: Trigger | None) -> str:
    return f' - route "{shorten(", ".join(trigger.phrases), 60)}" in {trigger.source}' if trigger else ""


def _shares(result: FoundSection) -> dict[str, float]:
    """Each signal's share of what the section earned. A demotion's is negative."""
    earned = sum(value for value in result.signals.values() if value > 0) or 1.0
    ordered = sorted(result.signals.items(), key=lambda item: -item[1])
    return {name: round(value / earned, 3) for name, value in ordered if abs(value) / earned >= 0.005}
