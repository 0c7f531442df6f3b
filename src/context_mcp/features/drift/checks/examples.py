"""Tell, from the words around a path, that it is an illustration and names no file of this repository."""

import re

_REACH = 200  # Characters on either side of a path that are read. A generated line may be very long.
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!z\.B)[.!?;。]\s|\|")

# The sentence is about how paths are written: "Link with relative paths", "Name files like".
_ABOUT_SPELLING = re.compile(
    r"\b(?:(?:relative|absolute|full|rooted) (?:file )?(?:paths?|links?|imports?|urls?|references?)"
    r"|(?:paths?|links?) (?:are|is|should be|must be) (?:relative|absolute)"
    r"|(?:kebab|snake|camel|pascal|lower|upper)[-_ ]?case"
    r"|(?:links?|linking|name[sd]?|naming|paths?|refer|spell|write|written)\b[^`\[\]]{0,60}"
    r"\b(?:like(?: this| so)?|as in|as follows|in the form|e\.g|for example|such as)\b\W*$)",
    re.I,
)
# These stand just before the path.
_COUNTEREXAMPLE = re.compile(
    r"(?:\b(?:not|no|never|instead of|rather than|(?:do not|don't|never) (?:use|add|write|create))"
    r"|\b(?:good|bad|wrong|right|correct|incorrect)\W{0,2}:)[\s*_`]*$",
    re.I,
)
_ANY_OF_ITS_KIND = re.compile(
    r"\b(?:an?|any|each|every|your|their|own|pars(?:es?|ing)|supports?|supporting|recogni[sz]es|detects)[\s*_`]+$", re.I
)
# This follows the path, or a series of paths.
_NAMES_A_FORMAT = re.compile(r"[`*_]*(?:(?:,| and| or|, and|, or) `[^`]+`)*[ -](?:files|formats?|syntax|style)\b")
_DEFINITE = re.compile(r"\b(?:the|these|those|both|our)\s+(?:`[^`]+`(?:,| and| or|, and|, or) )*[`*_]*$", re.I)

_STAND_IN = re.compile(r"(?:^|/)(?:(?:\w+[-_])*name|(?:example|sample|new)[-_](?:project|site|app|skill))/", re.I)
_ANY_VERSION = re.compile(r"(?:\b|v)[XN]\.[YMX]\b|\bv[XN]\b|\b[v]?x\.y\b")

_EXAMPLE_WORDS = (
    r"\b(?:e\.g|for (?:example|instance)|such as|(?:an|this|following) example|examples?\W{0,3}$"
    r"|suppose|imagine|assum(?:e|ing)|given (?:the|this|a)|let'?s say|say you|z\. ?B|zum Beispiel|par exemple"
    r"|por e[jx]emplo)|例如|例えば|例[:：]|예를 들어|например"
)
_SUPPOSES = re.compile(
    rf"{_EXAMPLE_WORDS}|\b(?:(?:example|sample|typical|recommended|suggested|minimal)(?: \w+)? "
    r"(?:structure|layout|tree)|(?:might|may|could|would|should|will) (?:look|have|be|contain|create|generate)"
    r"|if you have|your (?:own |new )?(?:project|site|app|book|repo\w*|folder|directory)"
    r"|(?:each|every|new) [\w -]{1,30} (?:has|have|follows?|needs?|looks?|contains?)|creates|generates|scaffolds)\b",
    re.I,
)
_MAY_ILLUSTRATE = re.compile(
    rf"{_EXAMPLE_WORDS}|[✅❌✓✗]|\b(?:like|links?|linking|paths?|naming|patterns?|conventions?|style|syntax)\b", re.I
)
_TELLS_HISTORY = re.compile(r"\b(?:renamed|moved|formerly|previously|used to|replace[sd]|was|were|old)\b", re.I)


def _around(line: str, written: str) -> tuple[str, str]:
    """Return the words before and after the first `written` in a line, within its sentence or table cell."""
    start = line.find(written)
    if start < 0:
        return "", ""
    end = start + len(written)
    before = _SENTENCE_END.split(line[max(0, start - _REACH) : start])[-1]
    return before, _SENTENCE_END.split(line[end : end + _REACH])[0]


def is_stand_in(path: str) -> bool:
    """Whether a mentioned path has a part that the reader is to fill in, as `skill-name/` and `vX.Y` are."""
    return bool(_STAND_IN.search(path) or _ANY_VERSION.search(path))


def is_illustration(line: str, written: str) -> bool:
    """Whether the line shows how to write the path `written`, warns against it, or uses it as a format's name."""
    before, after = _around(line, written)
    if _ABOUT_SPELLING.search(before) or _COUNTEREXAMPLE.search(before):
        return True
    if "/" in written:
        return False
    return bool(_ANY_OF_ITS_KIND.search(before) or (_NAMES_A_FORMAT.match(after) and not _DEFINITE.search(before)))


def may_be_illustration(line: str, written: str) -> bool:
    """Whether there is any sign that the mention `written` is meant to stay as it is. It is then never rewritten."""
    before, after = _around(line, written)
    if not re.search(r"[^\W\d]|[✅❌✓✗]", before):  # It leads an entry, and what follows describes the file.
        return False
    return bool(
        is_illustration(line, written) or _MAY_ILLUSTRATE.search(before) or _TELLS_HISTORY.search(f"{before} {after}")
    )


def shows_how_to_link(line: str, target: str) -> bool:
    """Whether the link to `target` is there to show how links are written."""
    before, _ = _around(line, target)
    before_label = before.rpartition("[")[0] or before.partition("[")[0]
    return bool(_ABOUT_SPELLING.search(before_label))


def introduces_example(text: str) -> bool:
    """Whether the text that leads into a list or a drawing says that what follows is supposed, or is a template."""
    return _SUPPOSES.search(text[-_REACH * 2 :]) is not None
