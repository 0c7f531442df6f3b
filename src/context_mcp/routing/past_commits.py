"""Match a task against the subjects of the commits that wrote each section.

People word a task as they word a commit, which is often not as the documents do.
"""

import math
import sqlite3
from collections import Counter, defaultdict

from context_mcp.routing.code_links import SectionName, edit_weight
from context_mcp.routing.query import Query
from context_mcp.tree.history.database import HistoryDatabase

_HALF_LIFE_SECONDS = 730 * 86_400  # What a section is about outlasts the code that it changed with.
_MOST_COMMITS = 60
_USUAL_TERMS = 6
_FAIR_MATCH = 0.15  # Scores are measured against the best, or against this if even the best is weaker.


def match_past_commits(history: HistoryDatabase, query: Query) -> dict[SectionName, float]:
    """Return a score from 0 to 1 for each section that was changed by commits which sound like the task."""
    weights = {term: word.weight for word in query.words if not word.variant for term in word.terms[:1]}
    try:
        found = history.subjects_with(weights)
        commits_with = Counter(term for term, _ in found)
        total = history.subject_count() + 1
        values = {term: weight * math.log(1 + total / (commits_with[term] + 0.5)) for term, weight in weights.items()}
        held: Counter[int] = Counter()
        shares: dict[int, float] = defaultdict(float)
        for term, commit in found:
            held[commit] += 1
            shares[commit] += values[term] / sum(values.values())
        # One shared word is chance, unless it is the whole task.
        alike = [commit for commit in shares if held[commit] >= min(2, len(weights))]
        edits = history.edits_in(sorted(alike, key=shares.__getitem__)[-_MOST_COMMITS:])
        now = history.state().time
    except sqlite3.Error:
        return {}
    scores: dict[SectionName, float] = defaultdict(float)
    for edit, terms in edits:
        match = shares[edit.commit] / (0.7 + 0.3 * terms / _USUAL_TERMS)
        scores[edit.path, edit.anchor] += match**2 * edit_weight(edit, now, _HALF_LIFE_SECONDS)
    unit = max([_FAIR_MATCH, *scores.values()])
    return {name: score / unit for name, score in scores.items()}
