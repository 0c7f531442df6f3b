"""Render rules: whole while they fit, an oversized one as an outline, then pointers, then a count."""

from collections.abc import Callable, Sequence
from typing import Any

from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft, sent_key
from context_mcp.features.rules.entry import CachedRule, Match, Part

HEADER = "Rules for these files, most specific first:\n"
_POINTERS_SHARE = 0.35  # The most that is held back from a rule's text, to name those after it.
_OUTLINE_SHARE = 0.3
_POINTER_TOKENS = 45
_MOST_OUTLINED = 12
_ROUTES_SHARE = 0.65


def rules_reply(matches: Sequence[Match], allowance: Allowance, header: str = HEADER) -> Draft:
    """NOTHING if there are no rules, or no room even to count them."""
    if not matches:
        return NOTHING
    left = allowance.without(header + (_more(matches, len(matches)) if len(matches) > 1 else ""))
    whole, blocks, forms = left, [], []
    for at, match in enumerate(matches):
        held = min(_POINTER_TOKENS * (len(matches) - at - 1), int(whole.tokens * _POINTERS_SHARE))
        form, block = _block(match, left._replace(tokens=left.tokens - held), whole.tokens - held)
        if form == "pointer" and not left.fits(block):
            break
        blocks.append(block)
        forms.append(form)
        left = left.without(block) if at + 1 < len(matches) else left
    rest = len(matches) - len(blocks)
    text = header * bool(blocks) + "".join(blocks) + (_more(matches, rest) if rest else "")
    if not blocks and not allowance.fits(text):
        text = f"Rules not shown: {rest}. Raise budget.\n"
        if not allowance.fits(text):
            return NOTHING
    shown = list(zip((match.rule for match in matches), forms, strict=False))
    keys = [key for rule, _ in shown for key in keys_of(rule)]
    keys += [key for rule, form in shown if form == "text" for key in _text_keys(rule)]
    meta = {
        "sections": [_section(rule, part, allowance) for rule, form in shown if form == "text" for part in rule.parts],
        "rules": list(map(_described, matches, forms + ["none"] * rest)),
    }
    return Draft(text, meta, keys, any(rule.private for rule, _ in shown))


def with_rules(matches: Sequence[Match], allowance: Allowance, routes: Callable[[Allowance, bool], Draft]) -> Draft:
    """A `route` reply that ends with rules. `routes` is told whether it may spend its room on the sections' text."""
    if not matches:
        return routes(allowance, True)
    spare = allowance.without(routes(allowance.share(_ROUTES_SHARE), False).text)
    rules = rules_reply(matches, spare)
    draft = routes(allowance.without(rules.text), True)
    return draft._replace(
        text=draft.text + rules.text,
        meta={**draft.meta, "rules": rules.meta.get("rules", [])},
        keys=[*draft.keys, *rules.keys],
        private=draft.private or rules.private,
    )


def keys_of(rule: CachedRule) -> list[str]:
    """What a window holds once it has been given a rule or its pointer. The last outlasts a change of wording."""
    return [rule.key, *(copy[0] for copy in rule.copies), f"rule:{rule.path}"]


def has_text(rule: CachedRule, was_sent: Callable[[str], bool]) -> bool:
    """Whether all of it has been sent, by this module or by `page`."""
    return all(map(was_sent, _text_keys(rule)))


def _text_keys(rule: CachedRule) -> list[str]:
    return [sent_key(rule.path, rule.text[start:end]) for _, _, start, end, _, _ in rule.parts]


def _block(match: Match, allowance: Allowance, most_tokens: int) -> tuple[str, str]:
    rule = match.rule
    notes = "binding; " * rule.binding + match.reason + (rule.enforcement and f"; enforced by {rule.enforcement}")
    label = f"{rule.path} ({notes})"
    if has_text(rule, allowance.was_sent) and allowance.fits(block := f"- {label}: already sent\n"):
        return "earlier", block
    # The estimate leans high, and spares counting what plainly cannot fit.
    if rule.tokens < 3 * allowance.tokens and allowance.fits(
        block := f"\n{label}:\n{rule.text[rule.start :].strip()}\n\n"
    ):
        return "text", block
    pointer = f'- {label}: {rule.title}. page("{rule.path}"), ~{rule.tokens:,} tokens\n'
    if rule.tokens > most_tokens:
        share = allowance._replace(
            tokens=min(allowance.tokens, max(int(most_tokens * _OUTLINE_SHARE), allowance.tokens // 2))
        )
        if outline := _outline(rule, share.without(pointer)):
            return "outline", pointer + outline
    return "pointer", pointer


def _outline(rule: CachedRule, allowance: Allowance) -> str:
    """The outermost level that has several headings, or else the parts of its one section."""
    levels = sorted(part[1] for part in rule.parts if part[1])
    parts = [part for part in rule.parts if part[1] == levels[1]] if len(levels) > 1 else rule.parts
    if len(rule.parts) < 2 or allowance.tokens < 20:
        return ""
    lines = []
    for name, level, start, end, _, _ in parts[:_MOST_OUTLINED]:
        if level and len(levels) > 1:  # Paging it brings its subsections.
            end = next((one[2] for one in rule.parts if one[2] > start and 0 < one[1] <= level), len(rule.text))
        lines.append(f"  - {name} ({allowance.count.cost(rule.text[start:end])})\n")

    def render(count: int) -> str:
        return "".join(lines[:count]) + (f"  - and {len(parts) - count} more\n" if count < len(parts) else "")

    count = allowance.most(len(lines), render)
    return render(count) if count else ""


def _more(matches: Sequence[Match], number: int) -> str:
    from shlex import join

    files = list(dict.fromkeys(match.file for match in matches[-number:]))
    named = join(files) if len(files) <= 3 else "FILE…"
    return f"Rules not shown: {number:,}. `context-mcp rules {named} --json` lists them all.\n"


def _section(rule: CachedRule, part: Part, allowance: Allowance) -> dict[str, Any]:
    name, _, start, end, *lines = part
    return {"id": name, "path": rule.path, "lines": lines, "tokens": allowance.count(rule.text[start:end])}


def _described(match: Match, form: str) -> dict[str, Any]:
    rule = match.rule
    return {
        "path": rule.path,
        "reason": match.reason,
        "binding": rule.binding,
        "enforcement": rule.enforcement,
        "delivered": form,
    }
