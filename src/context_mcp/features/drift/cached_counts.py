"""A cache of how many errors and warnings the last check found, so that a new conversation need not check again.

The counts are valid while the tree, the baseline, the configuration, git's HEAD and the known stale names stay the
same. In each function, `folder` is the folder of the tree's index.
"""

import json
import os
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.files import TOO_RECENT, digest, fingerprint, read_cache, write_atomically, write_cache
from context_mcp.base.git import git
from context_mcp.base.locations import checkout_of
from context_mcp.features.drift.baseline import Baseline
from context_mcp.features.drift.review import Review
from context_mcp.tree.snapshot import Tree
from context_mcp.tree.staleness.results import load_results
from context_mcp.version import __version__

_FILE = "drift.json"
_ATTEMPT = "drift-attempt"


class DriftCounts(NamedTuple):
    """The numbers of errors and warnings that a check found."""

    errors: int
    warnings: int


def save_counts(folder: str, review: Review, baseline: Baseline, config_text: str) -> DriftCounts:
    """Count the findings of a review of the whole tree, save the counts if possible, and return them."""
    tree = review.context.tree
    severities = [finding.severity for finding in review.findings]
    counts = DriftCounts(severities.count("error"), severities.count("warning"))
    # The checks also read files that the index does not hold, such as a site's navigation and the files of sources.
    unindexed = (review.context.paths_read - tree.files.keys()) | review.context.source_files
    others = {path: fingerprint(os.path.join(tree.root, path)) for path in unindexed}
    if review.context.is_complete and not tree.indexing and TOO_RECENT not in others.values():
        with suppress(OSError):
            saved = {"state": _state(tree, baseline, config_text), "others": others, "tally": counts}
            write_atomically(os.path.join(folder, _FILE), json.dumps(saved).encode())
    return counts


def begin_attempt(folder: str, tree: Tree, baseline: Baseline, config_text: str) -> bool:
    """Record that a time-limited check of this tree has begun. Returns False if an earlier one never ended.

    The record is written before the check, so that it remains if the process is killed.
    """
    path = os.path.join(folder, _ATTEMPT)
    state = _state(tree, baseline, config_text).encode()
    if read_cache(path) == state:
        return False
    write_cache(path, state)
    return True


def end_attempt(folder: str) -> None:
    """Record that the time-limited check ended in time."""
    with suppress(OSError):
        os.unlink(os.path.join(folder, _ATTEMPT))


def load_counts(folder: str, tree: Tree, baseline: Baseline, config_text: str) -> DriftCounts | None:
    """Return the saved counts, or None if there are none or they are out of date."""
    with suppress(OSError, ValueError, TypeError, KeyError), open(os.path.join(folder, _FILE), "rb") as file:
        saved = json.load(file)
        is_same = all(
            fingerprint(os.path.join(tree.root, path)) == known for path, known in dict(saved["others"]).items()
        )
        if is_same and saved["state"] == _state(tree, baseline, config_text):
            return DriftCounts(*map(int, saved["tally"]))
    return None


def _state(tree: Tree, baseline: Baseline, config_text: str) -> str:
    """Return a digest of everything that the counts depend on, apart from files outside the index."""
    listing = tree.listing
    contents = [(path, entry.digest, entry.private) for path, entry in tree.files.items()]
    names = listing.files, listing.folders, listing.ignored, listing.left_out, listing.links.items()
    head = git(tree.root, "rev-parse", "HEAD") if checkout_of(tree.root) else ""  # Some checks read the history.
    ordered = sorted(contents), [sorted(group) for group in names], sorted(baseline.items())
    stale = load_results(tree.view.folder).names
    return digest(repr((__version__, listing.scope, head, ordered, stale, config_text)))
