"""Word the leads for a prompt: each with a line of its own text, so that the agent can judge it without a call."""

import re

from context_mcp.core.delivery.allowance import NOTHING, SENT_TOKENS, Allowance, Draft, sent_key
from context_mcp.core.delivery.outside_reads import read_key
from context_mcp.core.delivery.section_summary import describe, page_cost
from context_mcp.routing.answer import Answer, FoundSection
from context_mcp.routing.passage_ranking import first_match, rank_passages
from context_mcp.tree.parsing.prose import plain, shorten
from context_mcp.tree.secret_values import show_masks

_TITLE = "context-mcp: this may bear on the request. If it does, page(section) reads the rest.\n"
_EVIDENCE_CHARACTERS = 140
_ANSWER_CHARACTERS = 400  # A passage up to this long is given whole, if it holds nearly all of the prompt's words.
_ANSWER_COVERAGE = 0.8
_DIAGRAM_EDGE = r"^[ \t]*\w.*(?:-->|->>|-\.->|==>)."  # A line of Mermaid or PlantUML.


def word_leads(answer: Answer, sections: list[FoundSection], allowance: Allowance) -> Draft:
    """Return the leads that fit and that the window has not met before; NOTHING if there is none."""
    text = _TITLE
    shown = []
    described = []
    for section in sections:
        path = section.entry.path
        known = (f"pointer:{section.id}", sent_key(path, section.text), read_key(path))
        if any(map(allowance.was_sent, known)):
            continue
        quoted = _evidence(answer, section)
        headings = shorten(section.trail.replace(" > ", " / "), 70)  # Gemini CLI would show "&gt;".
        lead = f"- {section.id} ({page_cost(section, allowance)}) {quoted or headings}\n"
        if allowance.fits(text + lead):
            text += lead
            shown.append(section)
            described.append(describe(section, allowance) | ({SENT_TOKENS: allowance.count(quoted)} if quoted else {}))
    if not shown:
        return NOTHING
    meta = {"sections": described}
    expert = answer.experts[0].ranked.expert.name if answer.experts else ""
    is_personal = any(section.is_personal for section in shown)
    return Draft(text, meta, [f"pointer:{section.id}" for section in shown], is_personal, expert)


def _evidence(answer: Answer, section: FoundSection) -> str:
    """Return the section's best passage in quotes: whole if it plainly answers, and otherwise around the match.

    It is empty if no passage matches, or if the best is a diagram's source, which says nothing as one cut line.
    """
    ranked = rank_passages([section])
    if not ranked:
        return ""
    best = ranked[0]
    start, end = best.passage.range
    text = section.file_text
    if len(re.findall(_DIAGRAM_EDGE, text[start:end], re.M)) > 1:
        return ""
    if best.coverage >= _ANSWER_COVERAGE and end - start <= _ANSWER_CHARACTERS:
        frame = [text[first:last] for first, last in best.passage.frame if best.passage.kind in ("row", "item")]
        quoted = " ".join(plain(part) for part in (*frame, text[start:end]))
        return f'"{shorten(show_masks(quoted), _ANSWER_CHARACTERS + _EVIDENCE_CHARACTERS)}"'
    match = first_match(best)
    opening = ""
    if match - start > _EVIDENCE_CHARACTERS * 2 // 3:
        start = text.rfind(" ", start, match - _EVIDENCE_CHARACTERS // 3) + 1 or match
        opening = "…"
    return f'"{opening}{shorten(plain(show_masks(text[start:end])), _EVIDENCE_CHARACTERS)}"'
