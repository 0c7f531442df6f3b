"""Find the sections that hold a string from the task exactly as it is written.

Words alone cannot tell `7.3.21` from "7 or 3 or 21", nor an error message from a page that uses the same words. The
index narrows the search to sections that have the string's terms side by side, and the files' text then decides.
"""

import re
from functools import cached_property

from context_mcp.base.errors import ContextError
from context_mcp.routing.query import Query, rarity
from context_mcp.tree import inline_images
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.index.catalog import file_of
from context_mcp.tree.index.search import Searcher
from context_mcp.tree.reading import read_text
from context_mcp.tree.secret_values import mask_secrets_before
from context_mcp.tree.snapshot import Tree

_MOST_STRINGS = 6
_LONGEST_STRING = 300
_MOST_SECTIONS_SEARCHED = 1500  # Of those that have all of a string's terms.
_MOST_SECTIONS_READ = 12
_LEAST_PHRASE_WORDS = 3

_QUOTED = re.compile(r"`([^`\n]+)`|\"([^\"\n]+)\"|“([^“”\n]+)”|(?<!\w)'([^'\n]+)'(?!\w)")
_FLAG = r"(?<![\w-])--?[A-Za-z][\w-]*"
_JOINED = r"\w[\w-]*(?:(?:[./@=]|::)[\w-]*\w)+"  # A version, a path, a setting or a qualified name.
_CODE = r"[A-Za-z][\w]*[-_]\d[\w-]*|\w*[^\W_]_+[^\W_]\w*"  # A ticket's or an error's code, or a name in snake case.
_TOKEN = re.compile(rf"{_FLAG}|(?<![\w-])(?:{_JOINED}|{_CODE})")
_NOT_NAMES = ("e.g", "i.e", "and/or")
_PATH = re.compile(r"\S*/\S*|\S+\.[A-Za-z]{1,4}")
_ADDRESS = re.compile(r"://|\.(?:com|org|net|io|dev)\b")  # These are not indexed.
_CLAUSE_END = re.compile(r"\n|: ")


class ExactString:
    """A string from the task, and where the tree holds it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.is_phrase = len(text.split()) > 1  # Such as a message. Otherwise it is one name, flag, path or version.
        self.sections: set[int] = set()  # The ids of some that hold it.
        self.is_absent = False  # Whether it is certain that no section does.
        self.value = 0.0  # What holding it is worth, in BM25's units.
        self.share = 0.0  # How much of the task it is, from 0 to 1.

    def is_in(self, text: str, start: int, end: int) -> bool:
        """Return whether the string stands between these offsets of `text`."""
        # Most texts lack one of its words, and finding that out is far quicker than compiling the pattern.
        folded = text[start:end].replace("İ", "i").replace("ı", "i").casefold()  # To `re`, both are cases of i.
        return all(word in folded for word in self._ascii_words) and bool(self._compiled.search(text, start, end))

    @cached_property
    def _ascii_words(self) -> list[str]:
        return [word.lower() for word in self.text.split() if word.isascii()]

    @cached_property
    def _compiled(self) -> re.Pattern[str]:
        return _pattern(self.text)


def find_exact_strings(tree: Tree, query: Query, searcher: Searcher) -> list[ExactString]:
    """Return the task's quoted texts, flags, paths, versions and phrases, each with the sections that hold it.

    A file that `searcher` does not see is passed over, as if it did not exist.
    """
    texts: dict[str, str] = {}  # Of the files read so far.
    found = []
    for text in _strings_in(query.task)[:_MOST_STRINGS]:
        string = ExactString(text)
        holders = _locate(tree, string, searcher, texts)
        _weigh(string, query, rarity(min(holders, tree.section_count), tree.section_count))
        found.append(string)
    return found


def _strings_in(task: str) -> list[str]:
    """Return what may be meant literally, the likeliest first."""
    task = task if len(task) <= 4000 else f"{task[:2000]}\n{task[-2000:]}"
    quoted = ["".join(groups) for groups in _QUOTED.findall(task)]
    tokens = [token for token in _TOKEN.findall(task) if len(token) <= 100 and token.lower() not in _NOT_NAMES]
    clauses = (clause.strip(" .?!") for clause in (task, *_CLAUSE_END.split(task)))
    phrases = [clause for clause in clauses if len(clause.split()) >= _LEAST_PHRASE_WORDS and "\n" not in clause]
    strings = (text.strip() for text in (*quoted, *phrases[:1], *tokens, *phrases[1:]))
    return list(dict.fromkeys(text for text in strings if 1 < len(text) <= _LONGEST_STRING))


def _pattern(text: str) -> re.Pattern[str]:
    """Match `text` in any letter case, across line breaks and emphasis, but not inside a longer name or number.

    `7.3` names a series of versions, so it does match `7.3.21`.
    """
    body = r"[\s`*>]+".join(map(re.escape, text.split()))
    if text[0] == "-":
        return re.compile(rf"(?<![\w-]){body}(?![\w-])")  # `-v` and `-V` are different flags.
    before = r"(?<![0-9])(?<![0-9]\.)" if text[0].isdigit() else r"(?<![A-Za-z0-9_])"
    after = r"(?![A-Za-z0-9_]|\.[0-9])" if re.search(r"\d\.\d+\.\d+$", text) else r"(?![A-Za-z0-9_])"
    return re.compile(f"{before}{body}{after}", re.I)


def _locate(tree: Tree, string: ExactString, searcher: Searcher, texts: dict[str, str]) -> int:
    """Fill in the sections that hold `string`. Returns roughly how many do, since only the first few are read."""
    ids: list[int] = []
    spellings = dict.fromkeys(terms for language in tree.languages for terms in _term_spellings(string.text, language))
    for terms in spellings:
        with_all = searcher.having_all(terms.split(), _MOST_SECTIONS_SEARCHED)
        side_by_side = tree.view.catalog.having_run(with_all, terms)
        ids += (row_id for row_id in with_all if row_id in side_by_side)
    is_path = _PATH.fullmatch(string.text) is not None
    if is_path:  # A link's target is not among a section's terms. Private files' links are not indexed.
        ids += tree.view.catalog.linking_to(string.text, _MOST_SECTIONS_READ)
    entries = {row_id: tree.by_id.get(file_of(row_id)) for row_id in ids}
    visible = {row_id: entry for row_id, entry in entries.items() if entry}
    sections = tree.view.catalog.sections(list(visible)[:_MOST_SECTIONS_READ])
    for row_id, section in sections.items():
        path = visible[row_id].path
        text = mask_secrets_before(path, _text_of(tree, path, texts), section.end, section.start)
        if string.is_in(text, section.start, section.end):
            string.sections.add(row_id)
    is_all_read = len(visible) <= _MOST_SECTIONS_READ
    if not is_all_read and len(string.sections) * 2 > len(sections):
        string.sections.update(visible)  # The terms are evidence enough.
    may_be_elsewhere = _ADDRESS.search(string.text) or (is_path and _names_public_file(tree, string.text))
    may_be_a_list = "/" in string.text and "." not in string.text  # Such as "read/write".
    is_searchable = bool(spellings) and not may_be_a_list
    # A name whose words stand side by side is probably there in another spelling, such as `<name>@<remote>`.
    is_spelt_otherwise = bool(visible) and string.text[0].isalpha()
    string.is_absent = (
        is_searchable and is_all_read and not is_spelt_otherwise and not string.sections and not may_be_elsewhere
    )
    return len(string.sections) if is_all_read else len(visible)


def _names_public_file(tree: Tree, path: str) -> bool:
    entries = map(tree.files.get, tree.resolver.ending_with(path))
    return any(entry and not entry.private for entry in entries)


def _term_spellings(text: str, language: str) -> list[str]:
    """Return the runs of terms that a section which holds `text` may have. A version is often written after a `v`."""
    spellings = [text, f"v{text}"] if text[0].isdigit() else [text]
    return [terms for spelling in spellings if (terms := analyse(spelling, language))]


def _text_of(tree: Tree, path: str, texts: dict[str, str]) -> str:
    if path not in texts:
        try:
            texts[path] = inline_images.named(path, read_text(tree.root, path, tree.listing.scope.document_bytes))
        except ContextError:
            texts[path] = ""
    return texts[path]


def _weigh(string: ExactString, query: Query, own_rarity: float) -> None:
    """Value a string as a word of its own, on top of the words that it is made of."""
    terms = set(analyse(string.text, query.language).split())
    inside = sum(word.value for word in query.words if not terms.isdisjoint(word.terms))
    outside = sum(word.value for word in query.words if terms.isdisjoint(word.terms) and not word.variant)
    string.value = own_rarity + inside
    string.share = string.value / (string.value + outside or 1.0)
