"""Find the names of code, in documents and in source files, so that the two can be matched.

A name is an identifier, a flag, a setting or a path. This goes by the look of the text, for any language. Hooks use
it, so it imports nothing heavy, and its patterns are compiled only when first used.
"""

import re
from functools import lru_cache

_MOST_NAMES = 300  # Of one section.
_SHORTEST_KEY = 5

_CODE_SPAN = r"`([^`\n]{2,200})`"
_COMPOUND = (
    r"--[a-z][a-z0-9-]+"  # A flag.
    r"|[A-Za-z][A-Za-z0-9]*(?:[-_][A-Za-z0-9]+)+"  # snake_case, kebab-case or UPPER_CASE.
    r"|[A-Za-z][a-z0-9]+(?:[A-Z][a-z0-9]*)+|[A-Z]{2,}[a-z]{2,}[A-Za-z0-9]*"  # camelCase or PascalCase.
)
_NAME = rf"(?<![\w-])(?:{_COMPOUND}|[A-Za-z][a-z]+(?=\())"
_PATH = r"(?<![\w/.@:-])(?:[\w.@\[\]-]{1,100}/){0,20}(?:[\w.\[\]-]{1,100}\.[A-Za-z]{1,6}|(?<=/)[\w-]{0,100})(?![\w/])"
_LINK_TARGET = r"\]\((?!\w+:)([^()\s#]{3,300})"
# Each begins with a literal character, which the search skips to. That is several times as fast as `\b` or `^`.
_KEYWORDS = "def fn func function class struct enum trait interface type module object record".split()
_AFTER_KEYWORD = r"\s+(?:\([^()]*\)\s*)?(\w+)"
_DEFINING_LINE = (
    r"\n(?:(?:export\s+|pub\s+)?(?:const|static|var|val)\s+(\w+)"
    r"|[ \t]*+(?:pub|public|export)\s+(?:(?:const|static|readonly|async)\s+)*(\w+)\s*[:=(]"
    r"|([A-Z][A-Z0-9_]+)\s*[:=])"
)
# Flags, variables and settings are defined by a string, in any language.
_DEFINING_STRING = r"""["'](--[a-z][a-z0-9-]+|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|[a-z][a-z0-9]*(?:[-_.][a-z0-9]+)+)["']"""
_CITED_DOCUMENT = r"(?<![\w/.-])((?:[\w.-]{1,100}/){0,20}[\w.-]{1,100}\.(?:md|mdx|rst))(?:#([\w-]+))?"
_CITED_DECISION = r"(?i)\badr[-_ #]{0,2}0*(\d{1,4})\b"
_COMMENT = r"(?m)(?:^[ \t]*\*|//|/\*|(?<!\S)#|(?<!\S)--|\"\"\")(.*)"


def key_of(name: str) -> str:
    """Return what the spellings of one name have in common: `--cache-keys`, `cache_keys` and `cacheKeys`."""
    return name.replace("-", "").replace("_", "").lower()


def names_in_code(text: str) -> dict[str, str]:
    """Return the compound identifiers, flags and called functions in some code, each by its key."""
    return _by_key(re.findall(_NAME, text))


def names_in_section(text: str) -> dict[str, str]:
    """Return the names in a section's code spans, and the paths there and in its links, each by its key.

    A path's key is the path as written, after a slash, and without any leading `./` or `../`.
    """
    paths: list[str] = []
    names: list[str] = []
    if "`" in text:
        for word_paths, word_names in map(_paths_and_names, " ".join(re.findall(_CODE_SPAN, text)).split()):
            paths += word_paths
            names += word_names
    if "](" in text:
        paths += re.findall(_LINK_TARGET, text)
    if not paths and not names:
        return {}
    found = {path_key(path): path for path in paths if not path.endswith((".md", ".mdx", ".rst"))}
    found |= _by_key(names)
    return found if len(found) <= _MOST_NAMES else dict(list(found.items())[:_MOST_NAMES])


@lru_cache(maxsize=20_000)  # Documents name the same code again and again.
def _paths_and_names(word: str) -> tuple[list[str], list[str]]:
    """Return the paths and the names in a run of code without spaces. The words within a path are no names."""
    paths = re.findall(_PATH, word) if "/" in word or "." in word else []
    return paths, [] if "/" in word else re.findall(_NAME, word)


def path_key(path: str) -> str:
    """Return the key under which a path that a document writes is kept."""
    if path.startswith((".", "/")):
        path = re.sub(r"^(?:\.{0,2}/)+", "", path)
    return "/" + path.rstrip("/")


@lru_cache(maxsize=32)  # An agent asks about the same few files again and again.
def names_defined(source: str) -> dict[str, str]:
    """Return the identifiers, flags and settings that a source file seems to define, each by its key."""
    names = ["".join(groups) for groups in re.findall(_DEFINING_LINE, f"\n{source}")]
    for keyword in filter(source.__contains__, _KEYWORDS):
        names += re.findall(rf"{keyword}(?<!\w{keyword}){_AFTER_KEYWORD}", source)
    quoted = dict.fromkeys(re.findall(_DEFINING_STRING, source))
    strings = (string for string in quoted if not re.search(r"\.\w{1,4}$", string))
    names += (last for string in strings if re.fullmatch(_COMPOUND, last := string.rpartition(".")[2]))
    return _by_key(names)


@lru_cache(maxsize=32)
def citations(source: str) -> tuple[list[tuple[str, str]], list[int]]:
    """Return what a source file's comments cite: documents as (path, anchor), and the numbers of decision records."""
    lowered = source.lower()
    marks = [mark for mark in (".md", ".rst", "adr") if mark in lowered]
    lines = [line for line in source.split("\n") if any(map(line.lower().__contains__, marks))] if marks else []
    comments = "\n".join(comment[:500] for comment in re.findall(_COMMENT, "\n".join(lines)))
    documents = re.findall(_CITED_DOCUMENT, comments) if re.search(r"\.(?:md|rst)", comments) else []
    return list(dict.fromkeys(documents)), sorted(set(map(int, re.findall(_CITED_DECISION, comments))))


def _by_key(names: list[str]) -> dict[str, str]:
    return {key: name for name in reversed(names) if len(key := key_of(name)) >= _SHORTEST_KEY}
