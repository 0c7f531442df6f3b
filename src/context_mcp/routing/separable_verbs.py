"""Put together the verbs that German and Dutch split: "lade die Datei hoch" is a form of "hochladen"."""

import re
from collections.abc import Iterator

_PARTICLES = {
    "german": (
        "ab an auf aus bei bereit dar durch ein fest fort frei her heraus herunter hin hinzu hoch los mit nach um vor "
        "weg weiter wieder zu zurück zusammen"
    ).split(),
    "dutch": "aan af bij door in mee na neer om op samen terug toe uit vast voor weg".split(),
}
_CLAUSE_END = re.compile(r"[,;:?!]|\.(?!\w)| (?:und|oder|en|of) ")
_VERB_PLACES = 3  # The verb comes first or second, and a question may open with two words, as in "mit was".
_MOST_CLAUSES = 6


def joined_verbs(task: str, language: str) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each word that may be a split verb, its particle, and the spellings of both as one word.

    The particle is the last word of a clause. These are guesses, of which only the tree can tell the real ones.
    """
    particles = _PARTICLES.get(language, [])
    for clause in _CLAUSE_END.split(task.lower())[:_MOST_CLAUSES] if particles else ():
        *words, last = re.findall(r"\w+", clause) or [""]
        if last in particles:
            for verb in words[:_VERB_PLACES]:
                bases = dict.fromkeys((verb, re.sub(r"s?t$", "", verb)))  # Stemmers leave the ending of "man stellt".
                yield verb, last, [last + infix + base for base in bases for infix in ("", "zu", "ge")]
