"""The signals that make up a section's score, and how much each counts. docs/benchmarks.md measures them."""

from enum import StrEnum
from typing import NamedTuple


class Signal(StrEnum):
    """One reason for a section's rank. The value is its name in JSON and in `route --explain`.

    The groups are the phases of scoring, which `ranking.py` describes.
    """

    # Raw signals.
    WORDS = "words"
    PROXIMITY = "proximity"
    PASSAGE = "passage"
    LINKS = "links"
    EXACT = "exact"
    # Scaled signals.
    ROUTE = "route"
    DESCRIPTION = "description"
    TITLE = "title"
    SEMANTIC = "meaning"
    FILES = "files"
    HISTORY = "history"
    # The surrounding document.
    DOCUMENT = "document"
    # Demotion reasons, whose values are negative.
    ARCHIVED = "archived"
    SUPERSEDED = "superseded"
    CHANGELOG = "changelog"
    FIXTURE = "fixture"
    GENERATED = "generated"
    SOURCE = "source"
    OTHER_VERSION = "other version"
    OTHER_LANGUAGE = "other language"


Signals = dict[Signal, float]


class Weights(NamedTuple):
    """The constants of ranking. The product uses the defaults; the ablation benchmark varies them."""

    # A section's fields, summed before saturation (BM25F).
    heading: float = 1.6
    context: float = 1.5
    about: float = 2.0
    saturation: float = 1.5
    length: float = 0.65
    # The task's words.
    common_words: float = 0.5  # The weight of a common word, where a distinctive one has 1.
    variants: float = 0.8
    typos: bool = True
    # A section's signals, in units of the best BM25F score.
    document: float = 0.45
    proximity: float = 0.3
    passage: float = 0.3
    title: float = 0.4
    links: float = 0.35
    exact: float = 1.5
    route: float = 1.0
    description: float = 0.5  # Of the expert that it belongs to. For the expert itself this counts three times.
    files: float = 0.8
    history: float = 0.3
    semantic: float = 0.6
    # What is left of the score of an archive, a changelog, a fixture, a generated or superseded document, or a
    # page that the wanted version or language lacks.
    demoted: float = 0.45
    # Choosing among the scored sections.
    collapse: bool = True
    same_file: float = 0.93  # What is left of a score for each better section of the same file.
    parts: bool = True
    # An expert's score: the share that comes from its next best sections, and whether an outer skill leads.
    depth: float = 0.5
    nested: bool = True
