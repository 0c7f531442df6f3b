"""Find the names of code that a document presents as current."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from context_mcp.tree import conventions
from context_mcp.tree.code_names import key_of, names_in_code
from context_mcp.tree.demotion import demotion_reason
from context_mcp.tree.parsing.document import Document

_LONGEST_LINE = 2000  # Characters. A longer one is data.
_MOST_MENTIONS = 5000  # Of one document.
_NEARBY_LINES = 3  # How far a sentence is followed, each way.

# Documents that record a moment, and so may name what is gone.
_RECORD_PATH = re.compile(
    r"migrat|upgrad|breaking|deprecat|\d{4}-\d\d-\d\d"
    r"|(?:^|[/_.-])(?:adrs?|decisions?|rfcs?|proposals?|blog|posts|plans?|post-?mortems?|wip|ideas|roadmap)(?:[/_.-]|$)",
    re.I,
)
_RECORD_HEADING = re.compile(
    r"\b(?:migrat|upgrading|upgrade (?:guide|from|to)|breaking|deprecat|change ?log|release notes|histor(?:y$|ical)"
    r"|legacy|removed|renamed|what changed|before (?:and|/) after|alternatives|rejected)|^(?:before|old)\W*$",
    re.I,
)
_SAYS_GONE = re.compile(
    r"~~|\b(?:removed|deleted|dropped|renamed|replace[sd]|moved|deprecated|obsolete|retired|superseded|no longer"
    r"|former(?:ly)?|previous(?:ly)?|originally|used to be|legacy|old|gone|there is no|never existed|was|were"
    r"|(?:is|are) (?:stale|outdated))\b|^\W*before\W*$",
    re.I,
)
_CREATE = re.compile(r"\bcreate (?:an?|your) [^.`]{0,80}\b(?:e\.g\.|for example|such as|called|named)\W", re.I)
_READERS_PROJECT = re.compile(r"\W{0,3}\s+(?:\w+\s+)?(?:in|to|of)\s+your\s+(?:own\s+)?(?:project|(?:web)?site)\b", re.I)
_NEW_BLOCK = re.compile(r"\s*(?:$|[-*+] |\d+[.)] |\||#|```|~~~)")
_CODE_SPAN = re.compile(r"`([^`]{2,200})`")
_URL = re.compile(r"\b\w{2,10}://\S+")
_PATH = re.compile(r"(?<![\w/.@~$*{}<>\]-])(?:[\w.@-]{1,100}/){0,20}[\w.-]{1,100}/?(?![\w/*{<$-])")
_FILE_NAME = re.compile(r"\w\.[A-Za-z]\w{0,6}$")
# A plain word that is called could be anyone's function, and `model-4-mini` is a version of someone's product.
# Libraries read the usual environment variables on a program's behalf.
_ANYONES = re.compile(
    r"^[A-Za-z][a-z]+$|^\w[\w-]*-v?\d"
    r"|^(?:(?:NO|FORCE)_COLOR|CLICOLOR\w*|(?:HTTPS?|NO|ALL)_PROXY|XDG_\w+|RUST_(?:LOG|BACKTRACE)|NODE_(?:ENV|OPTIONS))$"
)
_STYLESHEETS = ("css", "scss", "sass", "less")
_DECLARED = re.compile(r"\b(?:const|let|var|def|fn|func|function|class|struct|interface|type)\s+(\w+)")


class Mention(NamedTuple):
    """One name on one line of a document."""

    line: int
    name: str  # As it is written.
    is_path: bool
    line_text: str


def find_mentions(document: Document) -> list[Mention]:
    """Return the paths, identifiers, flags and settings in a document, apart from those that it gives as past."""
    if _is_record(document):
        return []
    lines = document.text.split("\n")
    languages = {
        number: block.language
        for block in document.outline.verbatim
        for number in range(block.first_line, block.last_line + 1)
    }
    # What an example declares is the reader's own code.
    declared = {key_of(name) for number in languages for name in _DECLARED.findall("".join(lines[number - 1 : number]))}
    mentions: list[Mention] = []
    for number in _current_lines(document):
        text = lines[number - 1]
        if len(text) > _LONGEST_LINE or languages.get(number) == "comment" or text.lstrip().startswith("```"):
            continue
        is_code = number in languages
        if languages.get(number) in _STYLESHEETS:
            code = re.sub(r"^\s*[a-z][a-z-]*\s*:", "", text)  # A property's name belongs to CSS.
            names = dict(_names(code, is_code=True))
        else:
            names = dict(_names(text, is_code=is_code))
        if names and not _says_gone(lines, number):
            mentions += (
                Mention(number, name, is_path, text)
                for name, is_path in names.items()
                if not (is_code and key_of(name) in declared) and not (is_path and _asks_to_create(lines, number))
            )
    # Once a path is said to be in the reader's project, it is so throughout the document.
    readers = {one.name for one in mentions if one.is_path and _is_in_readers_project(lines, one)}
    return [one for one in dict.fromkeys(mentions) if one.name not in readers][:_MOST_MENTIONS]


def _is_record(document: Document) -> bool:
    """Whether the whole document is about the past, or about some other project."""
    if demotion_reason(document) not in ("", "generated"):
        return True
    return _RECORD_PATH.search(document.path) is not None and not conventions.is_manifest(document.path)


def _current_lines(document: Document) -> Iterator[int]:
    """Yield the numbers of the lines that stand under no heading such as "Migrating"."""
    for section in document.sections:
        if not any(map(_RECORD_HEADING.search, section.trail)):
            yield from range(section.first_line, section.last_line + 1)


def _names(text: str, *, is_code: bool) -> Iterator[tuple[str, bool]]:
    """Yield each name on a line, with whether it is a path. In prose, only a path counts outside a code span."""
    text = _URL.sub(" ", text)
    code = text if is_code else " ; ".join(_CODE_SPAN.findall(text))
    for found in _PATH.findall(text) if "/" in text or "." in code else ():
        path = found.rstrip(".")
        is_file = _FILE_NAME.search(path) is not None
        if conventions.is_document(path):
            continue  # The `missing` check has these.
        if "/" in path.strip("./"):
            if is_file or path in code or f"]({path}" in text:
                yield path, True
        elif path in code and conventions.is_source_code(path):
            yield path, True
    words = (word for word in code.split() if "/" not in word and not conventions.is_source_code(word))
    for name in names_in_code(" ".join(words)).values():
        if not _ANYONES.search(name):
            yield name, False


def _asks_to_create(lines: list[str], number: int) -> bool:
    """Whether a line, with the one before it, tells readers to make a file of their own."""
    sentence = " ".join(line[-_LONGEST_LINE:] for line in lines[max(0, number - 2) : number])
    return _CREATE.search(sentence) is not None


def _is_in_readers_project(lines: list[str], mention: Mention) -> bool:
    """Whether a path is followed closely by words such as "in your project"."""
    text = " ".join(line[:_LONGEST_LINE] for line in lines[mention.line - 1 : mention.line + 1])
    return _READERS_PROJECT.match(text.partition(mention.name)[2]) is not None


def _says_gone(lines: list[str], number: int) -> bool:
    """Whether the paragraph, item or row around a line speaks of something being removed or renamed."""
    first = last = number - 1
    while first > max(0, number - 1 - _NEARBY_LINES) and not _NEW_BLOCK.match(lines[first]):
        first -= 1
    while last < min(len(lines) - 1, number - 1 + _NEARBY_LINES) and not _NEW_BLOCK.match(lines[last + 1]):
        last += 1
    around = lines[first : last + 1] + _introduction(lines, number)
    prose = (_CODE_SPAN.sub(" ", line[:_LONGEST_LINE]) for line in around)
    return any(_SAYS_GONE.search(re.sub(r"\S+/\S+", " ", line)) for line in prose if not line.startswith("~~~"))


def _introduction(lines: list[str], number: int) -> list[str]:
    """Return the line that introduces a list, such as "These were removed:", if the given line is one of its items."""
    for text in reversed(lines[max(0, number - 30) : number]):
        if not _NEW_BLOCK.match(text) and not text.startswith(" "):
            return [text] if text.rstrip("* ").endswith(":") else []
        if text.startswith("#"):
            break
    return []
