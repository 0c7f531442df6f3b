"""How much drift the last check found, kept for as long as nothing that it rests on has changed."""

import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.files import TOO_RECENT, digest, fingerprint, read_cache, write_atomically, write_cache
from context_mcp.base.git import git
from context_mcp.base.locations import checkout_of
from context_mcp.features.drift.baseline import Baseline
from context_mcp.tree.snapshot import Tree
from context_mcp.version import __version__

if TYPE_CHECKING:
    from context_mcp.features.drift.review import Review

_FILE = "drift.json"
_ATTEMPT = "drift-attempt"


class Tally(NamedTuple):
    errors: int
    warnings: int


def remember(folder: str, review: "Review", baseline: Baseline, config_text: str) -> Tally:
    """`review` must be of the whole tree."""
    tree, severities = review.context.tree, [finding.severity for finding in review.findings]
    found = Tally(severities.count("error"), severities.count("warning"))
    # Such as a site's navigation: files that the checks read, and the index does not hold.
    others = {path: fingerprint(f"{tree.root}/{path}") for path in review.context.read - tree.files.keys()}
    if not tree.indexing and TOO_RECENT not in others.values():
        with suppress(OSError):
            kept = {"state": _state(tree, baseline, config_text), "others": others, "tally": found}
            write_atomically(os.path.join(folder, _FILE), json.dumps(kept).encode())
    return found


def begin_attempt(folder: str, tree: Tree, baseline: Baseline, config_text: str) -> bool:
    """Note that a hurried check of this tree has begun. Returns False if an earlier one began and never ended.

    The note is written first, so that it also stands for an attempt whose process was killed.
    """
    path, state = os.path.join(folder, _ATTEMPT), _state(tree, baseline, config_text).encode()
    if read_cache(path) == state:
        return False
    write_cache(path, state)
    return True


def end_attempt(folder: str) -> None:
    """Note that the hurried check ended in time."""
    with suppress(OSError):
        os.unlink(os.path.join(folder, _ATTEMPT))


def recall(folder: str, tree: Tree, baseline: Baseline, config_text: str) -> Tally | None:
    with suppress(OSError, ValueError, TypeError, KeyError), open(os.path.join(folder, _FILE), "rb") as file:
        kept = json.load(file)
        is_same = all(fingerprint(f"{tree.root}/{path}") == known for path, known in dict(kept["others"]).items())
        if is_same and kept["state"] == _state(tree, baseline, config_text):
            return Tally(*map(int, kept["tally"]))
    return None


def _state(tree: Tree, baseline: Baseline, config_text: str) -> str:
    listing = tree.listing
    contents = [(path, entry.digest, entry.private) for path, entry in tree.files.items()]
    names = listing.files, listing.folders, listing.ignored, listing.left_out, listing.links.items()
    head = git(tree.root, "rev-parse", "HEAD") if checkout_of(tree.root) else ""  # Some checks read the history.
    ordered = sorted(contents), [sorted(one) for one in names], sorted(baseline.items())
    return digest(repr((__version__, listing.scope, head, ordered, config_text)))
