"""Decide what to do about a broken reference: a repair where one is safe, and otherwise a suggestion.

Whatever edits a document (`check --fix`, `upkeep`, the index reminder) acts only on the repairs that are made here.
"""

import posixpath
import re
from collections import defaultdict
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.mentions import Mentions
from context_mcp.features.drift.checks.moves import SAME_NAME, Move
from context_mcp.features.drift.checks.severity import has_extension, leads_entry
from context_mcp.features.drift.finding import Relink, RemoveEntry
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, name_of
from context_mcp.tree.formats import is_editable
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.resolver import join, written

_MENTIONED = ("code", "plain")
_WEB_ADDRESS = re.compile(r"\w://")


class Remedy(NamedTuple):
    """What a finding advises, and the edit that `--fix` may make."""

    fix: str
    repair: Relink | RemoveEntry | None = None


class Remedies:
    """Works out the remedies for the broken references of the document `source`."""

    def __init__(self, context: CheckContext, source: str) -> None:
        self._context = context
        self._source = source
        self._mentions = Mentions(context, source)

    @cached_property
    def _targets_by_line(self) -> dict[int, set[str]]:
        targets = defaultdict(set)
        for reference, _ in self._context.links(self._source):
            targets[reference.line].add(reference.target)
        return targets

    def for_anchor(self, reference: Reference, alike: list[str], near: list[str]) -> Remedy:
        """Return the remedy for a reference whose anchor is not there.

        Args:
            reference: The broken reference.
            alike: The anchors that differ from its own only in punctuation.
            near: The anchors to suggest, the likeliest first.
        """
        fix = f"Did you mean #{near[0]}?" if near else "Name one of its headings, or drop the anchor."
        head, _, anchor = reference.target.partition("#")
        is_on_site = self._context.tree.resolver.sites.of(self._source) is not None  # It has its own spelling.
        if len(alike) != 1 or is_on_site or not self._may_edit(reference):
            return Remedy(fix)
        if re.findall(r"\d+", anchor.replace(".", "")) != re.findall(r"\d+", alike[0].replace(".", "")):
            return Remedy(fix)  # `#step-1-2` is not `#step-12`.
        return Remedy(fix, Relink(reference.target, f"{head}#{alike[0]}"))

    def for_path(self, reference: Reference, meant: str, move: Move | None) -> Remedy:
        """Return the remedy for a reference to the missing path `meant`, which may have made `move`."""
        may_edit = self._may_edit(reference)
        if move and may_edit and self._is_proven(reference, move):
            new = self._rewritten(reference, meant, move.path)
            if new and self._leads_to(reference._replace(target=new), move.path):
                return Remedy(f"Change it to {new}: {move.reason}.", Relink(reference.target, new))
        fix = f"Did you mean {move.path}? If not, remove it." if move else "Restore the file, or remove the reference."
        # An entry whose file may only have moved still holds a description that someone wrote.
        is_gone = (move is None or move.is_similar_name) and not self._may_be_built(reference)
        return Remedy(fix, RemoveEntry() if is_gone and may_edit and self._is_own_entry(reference) else None)

    def _may_edit(self, reference: Reference) -> bool:
        """Whether we can write this document's format, and the reference is neither drawn nor an example."""
        if not is_editable(self._source) or reference.form in ("tree", "diagram"):
            return False
        return not self._mentions.may_be_example(reference)

    def _is_proven(self, reference: Reference, move: Move) -> bool:
        """Whether the reference surely means the file that `move` leads to."""
        if not move.certain:
            return False
        if move.reason != SAME_NAME:
            return True
        if move.path == self._source:
            return False
        # A name in passing may be of any project's file.
        if reference.form in _MENTIONED and not self._mentions.siblings.is_subject(reference):
            return False
        return self._has_anchor(move.path, reference)

    def _has_anchor(self, path: str, reference: Reference) -> bool:
        """Whether a document has something like the reference's anchor. It is true if there is nothing to compare."""
        _, anchor = written(reference) or ("", "")
        if not anchor or path not in self._context.tree.listing.documents:
            return True
        text = self._context.text(path).lower()
        return all(word in text for word in re.findall(r"[^\W\d_]{2,}", anchor.lower()))

    def _may_be_built(self, reference: Reference) -> bool:
        """Whether a link may lead to a page that only the site's build makes."""
        resolver = self._context.tree.resolver
        if reference.form in _MENTIONED or resolver.sites.of(self._source) is None:
            return False
        addresses = resolver.addresses(self._source)
        return addresses is None or addresses.has_builders

    def _is_own_entry(self, reference: Reference) -> bool:
        """Whether the reference's line is an entry of a guide, and names nothing else."""
        if reference.entry not in ("row", "item", "arrow") or not conventions.is_guide(self._source):
            return False
        line = self._mentions.line_of(reference)
        if len(self._targets_by_line[reference.line]) > 1 or _WEB_ADDRESS.search(line):
            return False
        siblings = self._mentions.siblings
        # A README has lists of other things too, such as features, where a link is only a detail of an item.
        is_any_page = conventions.is_index(self._source) and not conventions.is_strict_index(self._source)
        is_among_pages = conventions.names_document(reference.target.partition("#")[0]) and siblings.any_resolves(
            reference
        )
        if is_any_page and not (is_among_pages or siblings.mostly_resolve(reference)):
            return False
        return siblings.is_subject(reference) and leads_entry(reference, line)

    def _leads_to(self, reference: Reference, path: str) -> bool:
        target = self._context.tree.resolve(self._source, reference)
        return target is not None and path in (target.path, folder_of(target.path))

    def _rewritten(self, reference: Reference, meant: str, path: str) -> str:
        """Return the reference's target, changed to name `path` instead of `meant`. It is "" if we do not know how."""
        old = reference.target
        spelled, _ = written(reference) or ("", "")
        if reference.form in _MENTIONED:
            return self._file_path(reference, meant, path) + old.partition(spelled)[2]  # An anchor or a line number.
        if reference.form not in ("link", "image"):
            return self._file_path(reference, meant, path) + old.removeprefix(old.partition("#")[0])
        new = self._link_path(reference, meant, path)
        ending = old.removeprefix(re.split("[#?]", old)[0])
        return new and re.sub(r"[ ()<>#?%]", lambda match: quote(match[0]), new) + ending

    def _link_path(self, reference: Reference, meant: str, path: str) -> str:
        """Return how a link or an image must name `path`, without any anchor, or ""."""
        resolver = self._context.tree.resolver
        if reference.target.startswith("mdc:"):
            return self._file_path(reference, meant, path)
        if resolver.sites.of(self._source):
            is_html = f"={reference.target}" in re.sub("[\"']", "", self._mentions.line_of(reference))
            return resolver.spelling(self._source, reference, path, is_html=is_html) or ""
        return "" if self._may_be_address(reference, path) else self._file_path(reference, meant, path)

    def _may_be_address(self, reference: Reference, path: str) -> bool:
        """Whether a link may be right on a site that we have not recognised, where pages are served as folders."""
        spelled, _ = written(reference) or ("", "")
        if "{" in reference.target or spelled.endswith(".html") != path.endswith(".html"):
            return True
        has_front_matter = self._context.text(self._source).startswith(("---", "+++"))
        if not has_front_matter or conventions.is_rule(self._source) or conventions.is_manifest(self._source):
            return False
        is_from_page = join(posixpath.splitext(self._source)[0], spelled) == path
        return spelled.startswith("/") or not has_extension(spelled) or (is_from_page and not is_editable(spelled))

    def _file_path(self, reference: Reference, meant: str, path: str) -> str:
        """Return `path` as the reference would write it: from the same base, and with or without its suffix."""
        old = reference.target
        spelled, _ = written(reference) or ("", "")
        base = f"/{meant}".removesuffix(spelled.rstrip("/"))
        if reference.form in ("wikilink", "document") and not has_extension(spelled):
            base = f"/{meant}".rpartition(".")[0].removesuffix(spelled)
            path = path.rpartition(".")[0]
        if reference.form == "wikilink":
            return path if "/" in spelled else name_of(path)

        if old.startswith("mdc:"):
            new = f"mdc:{path}"
        elif old.startswith("/"):  # The slash stands for the root, or for the folder from which a site is built.
            new = f"/{path}".removeprefix(base) if f"/{path}".startswith(f"{base}/") else ""
        elif reference.form in _MENTIONED and meant != join(folder_of(self._source), spelled):
            new = path.removeprefix(reference.under) if meant.endswith(reference.under + spelled) else path
        else:
            new = posixpath.relpath(f"/{path}", f"/{folder_of(self._source)}")
            if old.startswith("./") and not new.startswith("../"):
                new = f"./{new}"
        return f"{new}/" if new and spelled.endswith("/") else new
