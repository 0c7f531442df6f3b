"""Tell which of a tree's languages a task is written in.

A few words are too little for a general detector, so the tree itself is the dictionary: each word votes for the
languages whose pages use it far more than those of the default language do. Technical words are in all of them, and
leave the default in place.
"""

import math
from collections import Counter, defaultdict

from context_mcp.tree.analyzer import analyse, words_in
from context_mcp.tree.editions.languages import ENGLISH_TAG, code_of, stop_words
from context_mcp.tree.index.catalog import file_of
from context_mcp.tree.languages import STOP_WORDS
from context_mcp.tree.snapshot import Tree

_MOST_WORDS = 16
_MOST_SECTIONS = 1500  # Of those that hold one word.
_FAMILIAR = 3  # Sections. Fewer may be a quotation, or a name.
_FAR_MORE = 4
_LONGEST_TASK = 1000


def language_of_task(tree: Tree, task: str) -> str:
    """Return the tag of the tree's language that the task is in, or "" if that is the default one."""
    editions = tree.editions
    words = _words(task[:_LONGEST_TASK])
    default = editions.default_language
    if not editions.languages or not words or (code_of(default) == ENGLISH_TAG and _is_familiar(tree.current, words)):
        return ""
    uses = {word: _uses(tree, word) for word in words}

    def likelihood(language: str) -> tuple[float, float]:
        votes = sum(_vote(word, uses[word], language, default) for word in words)
        return votes, sum(math.log1p(counts[language]) for counts in uses.values())

    best = max(editions.languages, key=likelihood)
    return best if likelihood(best)[0] >= 1 else ""


def _words(task: str) -> list[str]:
    """Return the task's first words in lower case, without identifiers and acronyms, which no language owns."""
    words = []
    for unspaced, word in words_in(task):
        if unspaced:
            words += analyse(unspaced).split()
        elif word == word.lower() or word.istitle():
            words += (part for part in word.lower().split("-") if not any(map(str.isdigit, part)) and "_" not in part)
    return list(dict.fromkeys(filter(None, words)))[:_MOST_WORDS]


def _is_familiar(current: Tree, words: list[str]) -> bool:
    """Return whether all the words are English ones that the tree uses. That spares most tasks the vote."""
    terms = analyse(" ".join(words)).split()
    searcher = current.view.searcher.without(current.private_ids)
    return all(map(str.isascii, words)) and all(searcher.frequency(term) >= _FAMILIAR for term in terms)


def _uses(tree: Tree, word: str) -> Counter[str]:
    """Count the public sections that hold a word, by language. Each file has it as its own stemmer left it."""
    stemmers = defaultdict(set)
    for stemmer in tree.languages:
        for term in analyse(word, stemmer).split()[:1]:
            stemmers[term].add(stemmer)
    editions = tree.editions
    # Pages with no translation say nothing of a word in another script: they may be in any language.
    untranslated = editions.default_language if word.isascii() and editions.default_language.startswith("en") else ""
    counts: Counter[str] = Counter()
    for term, its_stemmers in stemmers.items():
        ids = tree.view.searcher.without(tree.private_ids).best("section", {term: 1}, _MOST_SECTIONS)
        for file_id, sections in Counter(map(file_of, ids)).items():
            entry = tree.by_id.get(file_id)
            if entry and entry.language in its_stemmers:
                edition = editions.by_path.get(entry.path)
                counts[(edition and edition.language) or untranslated] += sections
    return counts


def _vote(word: str, uses: Counter[str], language: str, default: str) -> float:
    """Return how much one word speaks for `language` and against `default`, from -1 to 1."""
    is_own_stop_word = _is_stop_word(word, language)
    if _is_stop_word(word, default):
        return 0 if is_own_stop_word else -1
    if uses[language] > _FAR_MORE * uses[default]:
        return 1
    if is_own_stop_word:  # These are often not indexed. Some are also English words, or commands.
        return 1 if uses[default] < _FAMILIAR else 0.4
    return -0.5 if uses[default] and not uses[language] else 0


def _is_stop_word(word: str, language: str) -> bool:
    code = code_of(language)
    return word in (STOP_WORDS if code == ENGLISH_TAG else stop_words(code))
