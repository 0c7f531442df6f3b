"""Render rules: whole while they fit, an oversized one as an outline, then pointers, then a count."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any

from context_mcp.base.hints import page_call
from context_mcp.base.source_ids import path_keys
from context_mcp.core.delivery.allowance import NOTHING, SENT_TOKENS, Allowance, Draft, sent_key
from context_mcp.core.delivery.sender import Compose
from context_mcp.features.rules.entry import CachedRule, Match, RulePart

HEADER = "Rules for these files, most specific first:\n"
_POINTERS_SHARE = 0.35  # The most that is held back from a rule's text, to name those after it.
_OUTLINE_SHARE = 0.3
_POINTER_TOKENS = 45
_MOST_OUTLINED = 12
_ROUTES_SHARE = 0.65


def rules_reply(matches: Sequence[Match], allowance: Allowance, header: str = HEADER) -> Draft:
    """Word the rules within the allowance. Returns NOTHING if there are none, or if not even their count fits."""
    if not matches:
        return NOTHING
    reserved = header
    if len(matches) > 1:
        reserved += _more(matches, len(matches))
    blocks, forms = _fit(matches, allowance.without(reserved))
    rest = len(matches) - len(blocks)
    text = header + "".join(blocks) if blocks else ""
    if rest:
        text += _more(matches, rest)
    if not blocks and not allowance.fits(text):
        text = allowance.hint(f"Rules not shown: {rest}. Raise budget.\n")
        if not allowance.fits(text):
            return NOTHING
    shown = [match.rule for match in matches[: len(blocks)]]
    in_full = [rule for rule, form in zip(shown, forms, strict=True) if form == "text"]
    keys = [key for rule in shown for key in keys_of(rule)]
    keys += [key for rule in in_full for key in _text_keys(rule)]
    meta = {
        "sections": [_section(rule, part, allowance) for rule in in_full for part in rule.parts],
        "rules": list(map(_described, matches, forms + ["none"] * rest)),
    }
    return Draft(text, meta, keys, any(rule.private for rule in shown))


def _fit(matches: Sequence[Match], allowance: Allowance) -> tuple[list[str], list[str]]:
    """Word as many rules as fit, in order. Returns the text of each, and the form that each took."""
    blocks, forms = [], []
    left = allowance
    for number, match in enumerate(matches, 1):
        following = len(matches) - number
        held_back = min(_POINTER_TOKENS * following, int(allowance.tokens * _POINTERS_SHARE))
        form, block = _block(match, left._replace(tokens=left.tokens - held_back), allowance.tokens - held_back)
        if form == "pointer" and not left.fits(block):
            break
        blocks.append(block)
        forms.append(form)
        if following:
            left = left.without(block)
    return blocks, forms


def with_rules(matches: Sequence[Match], allowance: Allowance, least_routes: Compose, routes: Compose) -> Draft:
    """End a `route` reply with rules.

    The rules get what `least_routes`, the results without text, leaves. Then `routes` gets what the rules leave.
    """
    if not matches:
        return routes(allowance)
    spare = allowance.without(least_routes(allowance.share(_ROUTES_SHARE)).text)
    rules = rules_reply(matches, spare)
    draft = routes(allowance.without(rules.text))
    return draft._replace(
        text=draft.text + rules.text,
        meta={**draft.meta, "rules": rules.meta.get("rules", [])},
        keys=[*draft.keys, *rules.keys],
        private=draft.private or rules.private,
        unlisted=rules.meta.get("sections", ()),
    )


def keys_of(rule: CachedRule) -> list[str]:
    """Return the keys that a window holds once it has a rule or its pointer. The last survives a rewording."""
    return [rule.key, *(copy.key for copy in rule.copies), f"rule:{rule.path}"]


def has_text(rule: CachedRule, was_sent: Callable[[str], bool]) -> bool:
    """Whether all of the rule's text has been sent, as a rule or by `page`."""
    return all(map(was_sent, _text_keys(rule)))


def _text_keys(rule: CachedRule) -> list[str]:
    return [sent_key(rule.path, rule.text[part.start : part.end]) for part in rule.parts]


def _block(match: Match, allowance: Allowance, most_tokens: int) -> tuple[str, str]:
    """Word one rule in the fullest form that fits, and return the form and the text.

    A rule is outlined only if it is over `most_tokens`, and so could not be sent whole even as the first.
    """
    rule = match.rule
    notes = match.reason
    if rule.binding:
        notes = f"binding; {notes}"
    if rule.enforcement:
        notes += f"; enforced by {rule.enforcement}"
    label = f"{rule.path} ({notes})"
    reminder = f"- {label}: already sent\n"
    if has_text(rule, allowance.was_sent) and allowance.fits(reminder):
        return "earlier", reminder
    if rule.tokens < 3 * allowance.tokens:  # The estimate spares counting what plainly cannot fit.
        whole = f"\n{label}:\n{rule.text[rule.start :].strip()}\n\n"
        if allowance.fits(whole):
            return "text", whole
    pointer = f"- {label}: {rule.title}. " + allowance.hint(f"{page_call(rule.path)}, ~{rule.tokens:,} tokens\n")
    if rule.tokens > most_tokens:
        tokens = min(allowance.tokens, max(int(most_tokens * _OUTLINE_SHARE), allowance.tokens // 2))
        if outline := _outline(rule, allowance._replace(tokens=tokens).without(pointer)):
            return "outline", pointer + outline
    return "pointer", pointer


def _outline(rule: CachedRule, allowance: Allowance) -> str:
    """List the outermost level that has several headings, or else the parts of the rule's only section."""
    levels = sorted(part.level for part in rule.parts if part.level)
    parts = [part for part in rule.parts if part.level == levels[1]] if len(levels) > 1 else rule.parts
    if len(rule.parts) < 2 or allowance.tokens < 20:
        return ""
    lines = []
    for part in parts[:_MOST_OUTLINED]:
        end = part.end
        if part.level and len(levels) > 1:  # Paging it brings its subsections.
            later = (other.start for other in rule.parts if other.start > part.start and 0 < other.level <= part.level)
            end = next(later, len(rule.text))
        lines.append(f"  - {part.id} ({allowance.count.cost(rule.text[part.start : end])})\n")

    def render(count: int) -> str:
        return "".join(lines[:count]) + (f"  - and {len(parts) - count} more\n" if count < len(parts) else "")

    count = allowance.most(len(lines), render)
    return render(count) if count else ""


def _more(matches: Sequence[Match], number: int) -> str:
    """Say that the last `number` rules are left out, and how to list them."""
    files = list(dict.fromkeys(match.file for match in matches[-number:]))
    named = shlex.join(files) if len(files) <= 3 else "FILE…"
    return f"Rules not shown: {number:,}. `context-mcp rules {named} --json` lists them all.\n"


def _section(rule: CachedRule, part: RulePart, allowance: Allowance) -> dict[str, Any]:
    """Describe a section that was sent, for the reply's metadata."""
    tokens = allowance.count(rule.text[part.start : part.end])
    lines = [part.first_line, part.last_line]
    return {"id": part.id, **path_keys(rule.source, rule.path), "lines": lines, "tokens": tokens, SENT_TOKENS: tokens}


def _described(match: Match, form: str) -> dict[str, Any]:
    """Describe a rule and the form in which it was sent, for the reply's metadata."""
    rule = match.rule
    return {
        **path_keys(rule.source, rule.path),
        "reason": match.reason,
        "binding": rule.binding,
        "enforcement": rule.enforcement,
        "delivered": form,
    }
