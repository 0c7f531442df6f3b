"""Work out which findings `check --fix` and `--prune` would mend, without writing anything."""

from typing import Literal, NamedTuple

from context_mcp.features.drift.checks.unlisted import strict_indexes
from context_mcp.features.drift.checks.unreachable import unreachable_documents
from context_mcp.features.drift.finding import Finding, RemoveEntry
from context_mcp.features.drift.fix.fixing import Repairs, repair
from context_mcp.features.drift.review import Review

_ABOUT_THEIR_LINE = ("missing", "outdated", "stale")


class Forecast(NamedTuple):
    """What fixing would do to the findings of a review."""

    mended_by: dict[Finding, Literal["fix", "prune"]]  # "prune" is for those that only `--fix --prune` mends.
    problems: list[str]  # Why a file would be left alone.


def forecast(review: Review) -> Forecast:
    """Make the edits in memory, and return the findings that they mend.

    A finding's `repair` does not tell this: its edit may be refused, and one edit may mend several findings.
    """
    repairs = repair(review, prune=True, save=False)
    mended_by: dict[Finding, Literal["fix", "prune"]] = {}
    removed = {(finding.path, finding.line) for finding in repairs.mended if isinstance(finding.repair, RemoveEntry)}
    for finding in review.findings:
        if finding.kind in _ABOUT_THEIR_LINE and (finding.path, finding.line) in removed:
            mended_by[finding] = "prune"
    for finding in (*repairs.mended, *_mended_by_new_links(review, repairs)):
        mended_by[finding] = "prune" if isinstance(finding.repair, RemoveEntry) else "fix"
    return Forecast(mended_by, repairs.problems)


def _mended_by_new_links(review: Review, repairs: Repairs) -> list[Finding]:
    """Return the findings about a file that is listed, or reached, once the edits link to it."""
    if not repairs.linked:
        return []
    still_lost = unreachable_documents(review.context, strict_indexes(review.context), repairs.linked)

    def is_mended(finding: Finding) -> bool:
        if finding.kind == "unlisted":
            return finding.target in repairs.linked.get(finding.path, ())
        if finding.kind == "unreachable":  # The note stands for many documents, and names only the first.
            return not still_lost if finding.severity == "note" else finding.target not in still_lost
        return False

    return list(filter(is_mended, review.findings))
