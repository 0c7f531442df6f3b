"""A token counter, and the estimate that stands in for a vocabulary."""

import math
import re
from collections.abc import Callable

MINIMUM_TOKENS = 100  # The least budget that holds a header, some text, the way to the rest and a footer.

_COUNTED_CHARACTERS = 200_000
_MARK = r"!-/:-@\[-`{-~"
# What each match costs, fitted to o200k so that 99% of reply-sized pieces of real Markdown count no higher.
_ASCII_COSTS = (
    (r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]{1,3}", 1.0),
    (r"[a-z]{12}", 0.6),
    (r"[A-Z](?:[A-Z]|[a-z]{4})", 0.3),
    (r"[jkqxz]|[aiou]\b|aa|ii|uu", 0.45),  # Rare in English, so signs of a word that is not one token.
    (rf"[{_MARK}]+(?![A-Za-z])|(?<= )[{_MARK}]", 1.05),
    (rf"[{_MARK}](?=[A-Za-z])", 0.4),
    (rf"([-=_*#.~])\1{{3,15}}|[{_MARK}]{{3}}", 0.25),
    (r"[!-)+,/;<>-@\[-^`{}]{4}", 1.0),
    (rf"(?<![{_MARK}\n])\n|\n{{8}}|[ \t]{{2,32}}|[ ](?=[0-9])|[\x00-\x09\x0b-\x1f\x7f]", 1.2),
)
_OPAQUE = r"(?=[A-Za-z+/]{0,20}[0-9])[A-Za-z0-9+/]{20,}|[A-Za-z]{24,}"
_ENGLISH = r" (?:the|and|to|of|for|is|with|that|you|or) "
# What each match costs in other scripts. The patterns apply in order, and each removes what it has matched.
_SCRIPT_COSTS = (
    (r"[\u0400\u0402-\u040f\u0450\u0452-\u052f]", 1.5),  # Cyrillic that Russian lacks
    (r"[\u0401\u0410-\u0451]{3}(?=[\u0401\u0410-\u0451])", 0.55),
    (r"[\u0401\u0410-\u0451]+", 1.1),
    (r"[\u0370-\u03ff\u0530-\u06ff\u0900-\u0e7f]", 0.65),  # Greek, Hebrew, Arabic, Indic scripts, Thai
    (r"[\u00a0-\u024f\u1e00-\u1eff\u2010-\u2027\u2190-\u2193]", 1.1),  # Accented Latin, typographic marks
    (r"([\u2500-\u257f])\1{0,7}", 2.6),  # Box drawing
    (r"[\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7af\uff00-\uffef](?=[\u3000-\ud7af\uff00-\uffef])", 0.8),  # CJK
    (r"[\u3000-\u30ff\u4e00-\u9fff\uac00-\ud7af\uff00-\uffef]", 1.3),
)


def estimate(text: str) -> int:
    """Estimate the tokens in `text` from its scripts and the shapes of its words. The estimate leans high."""
    total = sum(len(re.findall(shape, text)) * cost for shape, cost in _ASCII_COSTS)
    total += sum(map(len, re.findall(_OPAQUE, text))) * 0.25
    # A long word is mostly one token in English prose, and mostly several elsewhere.
    long_words = len(re.findall(r"[a-z]{7}", text))
    total += long_words * 0.25 + max(0, long_words - 6 * len(re.findall(_ENGLISH, text))) * 0.4
    if not text.isascii():
        rest = re.sub(r"[\x00-\x7f]+", " ", text)
        total += _count_rare_han(rest) * 0.9
        for script, cost in _SCRIPT_COSTS:
            if not rest.strip(" "):  # Each further pattern would be compiled for nothing.
                break
            rest, found = re.subn(script, "", rest)
            total += found * cost
        total += len(rest.replace(" ", "").encode("utf-8", "replace"))  # No token is shorter than a byte.
    return math.ceil(total)


def _count_rare_han(text: str) -> int:
    """Count the traditional and rare Chinese characters: those that GB 2312, at two bytes each, cannot encode."""
    han = re.sub(r"[^\u4e00-\u9fff]+", "", text)
    if not han:
        return 0
    return len(han) - len(han.encode("gb2312", "ignore")) // 2


class TokenCounter:
    """Counts tokens: call it with a text. Each reply uses one, so that all of its figures are counted alike.

    It uses `exact_count` if that is given, and otherwise `estimate`. Every count is multiplied by `scale`.
    """

    def __init__(self, exact_count: Callable[[str], int] | None = None, scale: float = 1.0) -> None:
        self.exact = exact_count is not None
        self._count = exact_count or estimate
        self._scale = scale

    def __call__(self, text: str) -> int:
        return math.ceil(self._count(text) * self._scale)

    def together(self, *texts: str) -> int:
        """Return the tokens of `texts` when joined. They must be joined where no token can span the joint."""
        return math.ceil(sum(map(self._count, texts)) * self._scale)

    def cost(self, text: str) -> str:
        """Return the tokens of `text`, formatted for a reader. A very long text is estimated from its opening."""
        if len(text) <= _COUNTED_CHARACTERS:
            return self.show(self(text))
        opening_tokens = self(text[:_COUNTED_CHARACTERS])
        return f"~{opening_tokens * len(text) // _COUNTED_CHARACTERS:,}"

    def show(self, tokens: int) -> str:
        """Format a number of tokens for a reader, with a leading `~` if counts are estimates."""
        return f"{tokens:,}" if self.exact else f"~{tokens:,}"
