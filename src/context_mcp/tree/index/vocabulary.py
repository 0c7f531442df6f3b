"""What the index keeps of a document's words, beside their stems, so that a task can find other forms of them.

There are two lists, kept as keys with a prefix. `routing/word_forms.py` reads them. Ordinary English adds to neither.
"""

from collections.abc import Iterable

from context_mcp.tree.analyzer import forms_of, stem, words_in
from context_mcp.tree.languages import COMPOUNDING, ENGLISH, has_english_word

COMPOUND_KEY = "compound:"  # Then a term of a language that writes compounds as one word.
SPELLING_KEY = "spelling:"  # Then `term=word`, from a document that is too short for its language to be certain.
LONG_WORD = 12  # Letters. English has few such words, so in an unknown language one is likely to be a compound.

_SHORT_CHARACTERS = 1500


def vocabulary_keys(text: str, language: str, terms: Iterable[str]) -> list[str]:
    """Return the keys of a document that was analysed in `language`. Each of `terms` is some terms with spaces."""
    keys: set[str] = set()
    if language in COMPOUNDING:
        keys.update(COMPOUND_KEY + term for term in set("".join(terms).split()) if len(term) > 2 and term.isalpha())
    if len(text) > _SHORT_CHARACTERS or (language == ENGLISH and has_english_word(text.lower().split())):
        return sorted(keys)
    for word in {form for _, written in words_in(text) if written for form in forms_of(written)}:
        if len(word) > 2 and word.isalpha() and word[0] < "\u0250":
            term = stem(word, language)
            keys.add(f"{SPELLING_KEY}{term}={word}")
            if len(term) >= LONG_WORD:
                keys.add(COMPOUND_KEY + term)
    return sorted(keys)
