"""Reduce marked-up text to a short plain line, for descriptions and evidence."""

import re

from context_mcp.base.hidden_characters import one_line
from context_mcp.tree.parsing.blocks import LABELLED_LINK

_LINK = r"!?\[([^\[\]]*)\](?:\([^()\n]*\)|\[[^\[\]]*\])|!?\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]"
# The lookahead lets the search pass quickly over ordinary characters.
_MARKUP = r"(?=[:<`*~\\]|\s<)(?::[\w:-]{1,30}:(?=`)|\s?<[^<>\n]{1,200}>(?=`)|`_{1,2}(?!\w)|`|\*\*|~~|\\(?=[^\w\s]))"
_TAG = r"</?(?:a|b|i|p|br|em|div|span|img|sub|sup|kbd|code|strong|details|summary|h\d)\b[^<>]{0,500}>"
_LEADER = r"(?m)^[ \t>]*(?:(?:[-*+]|\d+[.)]|#{1,6})[ \t]+(?:\[[ xX]\][ \t]+)?)?"
_NOT_PROSE = (
    r"\s*(?:[|<:{@#]|\.\.|!!!|\?\?\?|///|\$\$|%%|---|===|```|~~~|\[?!\[|\[[^\]]*\]:|\(\S+\)="
    r"|import |export |[-*+] |\d+\. )"
)
_RECORD = r"(?i)\W*(?:status|date|created|(?:last )?updated|authors?|owner|version|(?:feature )?branch)\**:"
_LABEL = r"(?i)^(?:purpose|goal|summary|overview|tl;dr): "
_FENCED = r"(?ms)^(```|~~~).*?(?:^\1|\Z)|<!--.*?(?:-->|\Z)"
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+(?=[^a-z])|(?<=[。！？])")


def plain(text: str) -> str:
    """Return `text` as one line, without link targets, emphasis, code marks or list markers."""
    if "\n" in text or not text[:1].isalpha():
        text = re.sub(_LEADER, "", text)
    if "[" in text:
        if ":" in text or "[[" in text:
            text = re.sub(LABELLED_LINK, lambda link: link[1] or link[2] or "", text)
        text = re.sub(_LINK, lambda link: link[1] or link[2] or "", text)
    if "`" in text or "**" in text or "~~" in text or "\\" in text:
        text = re.sub(_MARKUP, "", text)
    return one_line(re.sub(_TAG, "", text) if "<" in text else text)


def shorten(text: str, characters: int) -> str:
    """Return `text` as one visible line of at most this many characters, cut at a word if it is longer."""
    text = one_line(text)
    if len(text) <= characters:
        return text
    kept = text[: characters - 1]
    if " " in kept[characters // 2 :]:
        kept = kept.rpartition(" ")[0]
    return kept.rstrip(" ,;:") + "…"


def opening_sentence(text: str) -> str:
    """Return the first sentence of prose near the start of `text`, passing over code, lists and metadata."""
    text = text[:1500]
    if "```" in text or "~~~" in text or "<!--" in text:
        text = re.sub(_FENCED, "", text)
    for block in text.split("\n\n"):
        if block.strip() and not (
            block.startswith(("  ", "\t")) or re.match(_NOT_PROSE, block) or re.match(_RECORD, block)
        ):
            return SENTENCE_END.split(re.sub(_LABEL, "", plain(block[:500])), maxsplit=1)[0]
    return ""
