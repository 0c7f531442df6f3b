"""Reduce marked-up text to a short plain line, for descriptions and evidence."""

import re

from context_mcp.base.hidden_characters import one_line

_LINK = re.compile(r"!?\[([^\[\]]*)\](?:\([^()\n]*\)|\[[^\[\]]*\])|!?\[\[(?:[^\[\]|]*\|)?([^\[\]]*)\]\]")
_MARKUP = re.compile(r":[\w:-]{1,30}:(?=`)|\s?<[^<>\n]{1,200}>(?=`)|`_{1,2}(?!\w)|`|\*\*|~~|\\(?=[^\w\s])")
_TAG = re.compile(r"</?(?:a|b|i|p|br|em|div|span|img|sub|sup|kbd|code|strong|details|summary|h\d)\b[^<>]{0,500}>")
_LEADER = re.compile(r"^[ \t>]*(?:(?:[-*+]|\d+[.)]|#{1,6})[ \t]+(?:\[[ xX]\][ \t]+)?)?", re.M)
_NOT_PROSE = re.compile(r"\s*(?:[|<:{@#]|\.\.|!!!|---|===|```|~~~|\[?!\[|\[[^\]]*\]:|import |export |[-*+] |\d+\. )")
_RECORD = re.compile(r"(?i)\W*(?:status|date|created|(?:last )?updated|authors?|owner|version|(?:feature )?branch)\**:")
_LABEL = re.compile(r"(?i)^(?:purpose|goal|summary|overview|tl;dr): ")
_FENCED = re.compile(r"^(```|~~~).*?(?:^\1|\Z)|<!--.*?(?:-->|\Z)", re.M | re.S)
SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+(?=[^a-z])|(?<=[。！？])")


def plain(text: str) -> str:
    """Return `text` as one line, without link targets, emphasis, code marks or list markers."""
    text = _LEADER.sub("", text)
    if "[" in text:
        text = _LINK.sub(lambda link: link[1] or link[2] or "", text)
    if "`" in text or "**" in text or "~~" in text or "\\" in text:
        text = _MARKUP.sub("", text)
    return one_line(_TAG.sub("", text))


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
        text = _FENCED.sub("", text)
    for block in text.split("\n\n"):
        if block.strip() and not (block.startswith(("  ", "\t")) or _NOT_PROSE.match(block) or _RECORD.match(block)):
            return SENTENCE_END.split(_LABEL.sub("", plain(block[:500])), maxsplit=1)[0]
    return ""
