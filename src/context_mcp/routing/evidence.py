"""Pick the passage of a section that matched."""

import re

from context_mcp.routing.query import Query
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.parsing.prose import SENTENCE_END, plain, shorten

_CHARACTERS = 130
_BREAK = re.compile(r"\n(?:\s*\n|(?=[ \t>]*(?:[-*+|#]|\d+\.|```|~~~)))")
_NOT_PROSE = re.compile(r"\s*(?:```|~~~|\.\. |[-=|: ]+$|<!--)")


def evidence(text: str, query: Query, language: str) -> str:
    """The sentence, list item or row that holds most of the query, shortened around the match."""
    best, best_score = "", -1.0
    for block in _BREAK.split(text):
        if (block_value := _value(block, query, language)) <= best_score:
            continue
        is_prose = not _NOT_PROSE.match(block)
        for passage in SENTENCE_END.split(block) if is_prose else block.split("\n"):
            if not re.search(r"\w", passage) or _NOT_PROSE.match(passage):
                continue
            score = (block_value if passage is block else _value(passage, query, language)) * (1 if is_prose else 0.8)
            if score > best_score:
                best, best_score = passage, score
    return _around_match(plain(best).strip("| "), query, language)


def _value(text: str, query: Query, language: str) -> float:
    found = {query.position[term] for term in query.position.keys() & analyse(text, language).split()}
    return sum(query.known[word].value for word in found)


def _around_match(line: str, query: Query, language: str) -> str:
    # Unspaced scripts say as much in a third of the characters, and cost as much.
    characters = _CHARACTERS if len(line.encode()) < 2.2 * len(line) else _CHARACTERS // 2
    if len(line) <= characters:
        return line
    step = characters // 3
    starts = [0, *(line.find(" ", at, at + 15) + 1 or at for at in range(step, len(line) - step, step))]
    start = max(starts[:60], key=lambda at: _value(line[at : at + characters - 10], query, language))
    return "…" * bool(start) + shorten(line[start:], characters)
