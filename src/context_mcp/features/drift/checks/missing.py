"""The `missing` check: references to files and anchors that are not there."""

import difflib
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, cached_property, partial
from urllib.parse import quote

from context_mcp.base.redaction import is_secret_file
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.moves import Move, Moves
from context_mcp.features.drift.checks.navigation import site_files
from context_mcp.features.drift.checks.severity import (
    SiblingEntries,
    has_extension,
    is_placeholder,
    is_planned,
    severity_of_link,
    severity_of_mention,
)
from context_mcp.features.drift.finding import Finding, Relink, RemoveEntry, Severity
from context_mcp.tree import conventions, globs
from context_mcp.tree.conventions import folder_of, folders_above, name_of
from context_mcp.tree.formats import MARKDOWN, RST, format_of
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.parsing.sections import slug
from context_mcp.tree.resolver import Target, join, written

# The forms of reference that a reader is meant to follow, and those that only mention a path.
_FOLLOWED = ("link", "image", "wikilink", "import", "document")
_MENTIONED = ("code", "plain", "tree", "diagram")

_NOT_A_HEADING = re.compile(r"L\d+(?:C\d+)?(?:-L?\d+(?:C\d+)?)?|top|readme|_\d+|[/!:].*|[^=<>{}$]*+[=<>{}$].*", re.I)
_DECLARED = re.compile(r"""\b(?:id|name)=["']?([^\s"'<>]+)|\{:?\s*#([^\s}]+)|^\(([^\s()]+)\)=|\s(\^[\w-]+)$""", re.M)
_HTML_HEADING = re.compile(r"<h[1-6][^<>]*+>(.{1,500}?)</h[1-6]>", re.I | re.S)
# Headings may arrive from elsewhere when the site is built.
_INCLUDES = re.compile(r"^(?:import |::: ?\w+\.|--8<--|[ \t]*\{[{%!]|```\{(?:include|eval-rst))", re.M)
_MOST_SUGGESTIONS = 20  # For each document. Each compares one name with all of its anchors.


def find_missing(context: CheckContext) -> Iterator[Finding]:
    """Return a finding for each reference to a file, anchor or expert that is not there."""
    anchors = _AnchorChecker(context)
    moves = Moves(context.tree, suggests=context.suggests)
    has_site = bool(site_files(context.tree))
    findings = []
    for source in context.paths:
        paths = _PathChecker(context, source, moves, has_site)
        # An archive may name what is gone, and a copy's links were written for its original.
        only_notes = context.tree.files[source].demotion_reason or source in context.tree.copies
        for reference, target in context.links(source):
            context.check_time()
            finding = paths.check(reference, target)
            if finding is None and target and target.anchor and reference.form in ("link", "wikilink", "code", "plain"):
                finding = anchors.check(source, reference, target)
            if finding is not None:
                findings.append(replace(finding, severity="note") if only_notes else finding)
    ignored_in = cache(partial(_ignore_rules, context))

    def would_be_ignored(path: str) -> bool:
        """Whether git would ignore the file. If so, a build makes it or each person keeps their own."""
        return any(ignored_in(folder)(path[len(folder) :].lstrip("/")) for folder in folders_above(path))

    files = context.tree.files
    return (finding for finding in findings if finding.target in files or not would_be_ignored(finding.target))


def _ignore_rules(context: CheckContext, folder: str) -> Callable[[str], bool]:
    """A test of whether a folder's own `.gitignore` covers a path from that folder."""
    rules = f"{folder}/.gitignore".lstrip("/")
    lines = map(str.strip, context.text(rules).split("\n")) if rules in context.tree.listing.files else iter(())
    return globs.matcher(line for line in lines if line and line[0] != "#")


class _DocumentAnchors:
    """The anchors of one document."""

    def __init__(self, document: Document) -> None:
        anchors: list[str] = []
        for section in document.sections:
            heading = section.trail[-1] if section.trail else ""
            anchors += (section.anchor, slug(heading))
        for title in _HTML_HEADING.findall(document.text):
            anchors.append(slug(re.sub(r"<[^<>]*>", "", title).strip()))
        anchors += map("".join, _DECLARED.findall(document.text))
        self.anchors = dict.fromkeys(anchor.lower() for anchor in anchors if anchor)
        self.has_includes = _INCLUDES.search(document.text) is not None
        self.by_letters: dict[str, list[str]] = defaultdict(list)  # By the anchor without its punctuation.
        for anchor in self.anchors:
            self.by_letters[_letters(anchor)].append(anchor)
        self._similar: dict[str, list[str]] = {}

    def similar(self, wanted: str) -> list[str]:
        """The anchor most like `wanted`, if any is near and this document has suggestions left."""
        if wanted not in self._similar and len(self._similar) < _MOST_SUGGESTIONS:
            self._similar[wanted] = difflib.get_close_matches(wanted[:200], list(self.anchors)[:2000], 1, 0.6)
        return self._similar.get(wanted, [])


class _AnchorChecker:
    """Checks that a reference's anchor is in the document that it leads to."""

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._known: dict[str, _DocumentAnchors] = {}
        self._has_site = bool(site_files(context.tree))

    def check(self, source: str, reference: Reference, target: Target) -> Finding | None:
        """Return a finding if the target lacks the anchor. Only Markdown targets are checked."""
        entry = self._context.tree.original(target.path)
        if entry is None or entry.private or not _has_markdown_suffix(target.path):
            return None
        if not target.exact or _NOT_A_HEADING.fullmatch(target.anchor):
            return None
        wanted = target.anchor.removeprefix("user-content-").lower()
        if reference.form == "wikilink" and not wanted.startswith("^"):
            wanted = slug(wanted.rpartition("#")[2])
        if target.path not in self._known:
            if self._context.tree.view.catalog.section_id(entry.id, wanted):  # The index spares us parsing the file.
                return None
            self._known[target.path] = _DocumentAnchors(self._context.document(target.path))
        known = self._known[target.path]
        if wanted in known.anchors:
            return None
        alike = known.by_letters.get(_letters(wanted), [])
        if alike and (self._has_site or reference.form == "wikilink"):
            return None  # Site generators punctuate anchors in their own ways.

        severity: Severity = "error" if reference.form == "link" else "warning"
        if not known.anchors or (self._has_site and known.has_includes):
            severity = "note"
        near = alike
        if not near and self._context.suggests:
            near = known.similar(wanted)
        repair = None
        if len(alike) == 1:
            repair = Relink(reference.target, f"{reference.target.partition('#')[0]}#{alike[0]}")
        message = f"{target.path} has no anchor #{target.anchor}."
        fix = f"Did you mean #{near[0]}?" if near else "Name one of its headings, or drop the anchor."
        return Finding("missing", severity, source, reference.line, target.path, message, fix, repair)


class _PathChecker:
    """Checks that the references of one document lead to files that exist."""

    def __init__(self, context: CheckContext, source: str, moves: Moves, has_site: bool) -> None:
        self._context = context
        self._source = source
        self._moves = moves
        self._has_site = has_site
        self._tree = context.tree

    @cached_property
    def _siblings(self) -> SiblingEntries:
        return SiblingEntries(self._context.links(self._source))

    @cached_property
    def _lines(self) -> list[str]:
        return self._context.text(self._source).split("\n")

    @cached_property
    def _targets_by_line(self) -> dict[int, set[str]]:
        targets = defaultdict(set)
        for reference, _ in self._context.links(self._source):
            targets[reference.line].add(reference.target)
        return targets

    def check(self, reference: Reference, target: Target | None) -> Finding | None:
        """Return a finding if the reference is broken. `target` is where the resolver says that it leads."""
        if reference.form == "name":
            return None if target else self._unknown_name(reference)
        if reference.form not in _FOLLOWED and reference.form not in _MENTIONED:
            return None
        path = _written_path(reference)
        if not path:
            return None
        if target is not None:
            return self._misplaced(reference, path, target)
        candidates = self._tree.resolver.candidates(self._source, reference, path)
        if not candidates or is_placeholder(path) or any(map(self._is_out_of_sight, candidates)):
            return None
        if reference.form in ("wikilink", "document") and not has_extension(path):
            others = (f"{candidate}{suffix}" for candidate in candidates for suffix in (".ipynb", ".py", ".txt"))
            if any(map(self._tree.resolver.existing, others)):  # Sphinx takes these as pages too.
                return None
            implied_format = MARKDOWN if reference.form == "wikilink" else RST
            suffix = implied_format.suffixes[0]
            path += suffix
            candidates = [candidate + suffix for candidate in candidates]
        if reference.form in _FOLLOWED:
            return self._broken_link(reference, path, candidates)
        return self._broken_mention(reference, path, candidates)

    def _broken_link(self, reference: Reference, path: str, candidates: list[str]) -> Finding:
        """Report a link to `path`, where none of the `candidates` that it could mean exists."""
        former = self._former_path(candidates)
        move = self._moves.find(candidates, path)
        moved = bool(former) or (move is not None and move.certain and reference.form != "wikilink")
        severity = severity_of_link(self._source, reference, path, has_site=self._has_site, moved=moved)
        if not former:
            if is_planned(self._line_text(reference)):
                return self._finding(reference, "note", candidates[0], None)
            if labelled := self._named_by_label(reference, path):
                move = Move(labelled, "the label names it", certain=False)
        return self._finding(reference, severity, former or candidates[0], move)

    def _broken_mention(self, reference: Reference, path: str, candidates: list[str]) -> Finding | None:
        """Report a mention of `path`, where none of its `candidates` exists, unless it seems to be an example."""
        former = self._former_path(candidates)
        folders = self._tree.listing.folders
        in_real_folder = next((candidate for candidate in candidates if folder_of(candidate) in folders), None)
        has_folder = in_real_folder is not None and "/" in path.strip("./")
        line = self._line_text(reference)
        severity = severity_of_mention(
            self._source, reference, path, line, self._siblings, existed=bool(former), has_folder=has_folder
        )
        if severity is None:
            return None
        meant = former or in_real_folder or candidates[0]
        return self._finding(reference, severity, meant, self._moves.find([meant, *candidates], path))

    def _former_path(self, candidates: list[str]) -> str | None:
        """Return the first candidate that git saw deleted or renamed."""
        return next(filter(self._moves.once_existed, candidates), None)

    def _line_text(self, reference: Reference) -> str:
        return self._lines[reference.line - 1] if 0 < reference.line <= len(self._lines) else ""

    def _named_by_label(self, reference: Reference, path: str) -> str | None:
        """A document that a link's text names instead, and that may be the one meant."""
        label = reference.label.strip("`")
        if name_of(label).lower() == name_of(path).lower():
            return None
        named = join(folder_of(self._source), label)
        return named if named in self._tree.files and named != self._source else None

    def _is_out_of_sight(self, path: str) -> bool:
        """Whether the listing of the tree skips that path, so that the file may exist without our knowing."""
        listing = self._tree.listing
        if is_secret_file(path) or not conventions.NEVER_DOCUMENTS.isdisjoint(path.split("/")):
            return True

        def is_walked(folder: str) -> bool:
            return folder in listing.folders and folder not in listing.left_out

        def is_skipped(name: str) -> bool:
            return name in listing.ignored or name in listing.left_out or conventions.is_output_folder(name)

        if is_walked(folder_of(path)):
            unwalked = [path]
        else:
            unwalked = [name for name in (path, *folders_above(path)) if not is_walked(name)]
        for name in filter(is_skipped, unwalked):
            if name != path or os.path.exists(os.path.join(listing.root, path)) or not conventions.is_document(path):
                return True
        return False

    def _misplaced(self, reference: Reference, path: str, target: Target) -> Finding | None:
        """Report a reference that is wrong as written, although our lenient resolver found its file."""
        beside = join(folder_of(self._source), path)
        move = Move(target.path, "the same name is there", certain=True)
        if beside is None or path.startswith("/") or not conventions.is_document(path):
            return None
        if reference.form == "link" and self._tree.resolver.existing(beside) is None:
            # Agents read from the root, so their own files may link that way. A person's browser does not.
            for_agents = (
                self._source.startswith(".")
                or conventions.is_manifest(self._source)
                or conventions.is_router(self._source)
            )
            return self._finding(reference, "note" if for_agents or self._has_site else "warning", beside, move)
        if target.exact or reference.form not in ("code", "plain") or reference.entry in ("", "tree"):
            return None
        candidates = self._tree.resolver.candidates(self._source, reference, path)
        existed = self._former_path(candidates)
        is_strict = conventions.is_strict_index(self._source) and self._siblings.is_subject(reference)
        if conventions.is_guide(self._source) and (existed or (is_strict and self._siblings.mostly_resolve(reference))):
            return self._finding(reference, "error" if is_strict else "warning", existed or beside, move)
        return None

    def _unknown_name(self, reference: Reference) -> Finding | None:
        """Report a route to a name that no expert has, if most routes near it do name experts."""
        if not (conventions.is_router(self._source) and self._siblings.is_subject(reference)):
            return None
        nearby = filter(None, map(self._siblings.subjects.get, range(reference.line - 5, reference.line + 6)))
        named = [target for neighbour, target in nearby if neighbour.form == "name"]
        if sum(map(bool, named)) < max(2, len(named) * 0.7) or self._tree.experts.named(reference.target):
            return None
        message, fix = f"No expert is named {reference.target}.", "Name an expert that exists, or remove the route."
        return Finding("missing", "warning", self._source, reference.line, reference.target, message, fix)

    def _finding(self, reference: Reference, severity: Severity, meant: str, move: Move | None) -> Finding:
        """Build the finding for a reference to the missing path `meant`, with a repair where one is safe."""
        repair: Relink | RemoveEntry | None = None
        is_own_entry = reference.entry in ("row", "item", "arrow") and len(self._targets_by_line[reference.line]) == 1
        if move is not None and move.certain and reference.form not in ("tree", "diagram"):
            repair = Relink(reference.target, self._respelled(reference, meant, move.path))
            fix = f"Change it to {repair.new}: {move.reason}."
        else:
            if is_own_entry and self._siblings.is_subject(reference) and conventions.is_guide(self._source):
                repair = RemoveEntry()
            fix = (
                f"Did you mean {move.path}? If not, remove it."
                if move
                else "Restore the file, or remove the reference."
            )
        return Finding(
            "missing", severity, self._source, reference.line, meant, f"{reference.target} is not there.", fix, repair
        )

    def _respelled(self, reference: Reference, meant: str, path: str) -> str:
        """Return the reference's target rewritten to name `path` instead of `meant`, in the same style."""
        old = reference.target
        spelled = _written_path(reference)
        is_mention = reference.form in ("code", "plain")
        head = old.partition("#")[0]
        ending = old.partition(spelled)[2] if is_mention else old.removeprefix(head)  # An anchor or a line number.
        if reference.form in ("wikilink", "document") and not has_extension(spelled):
            path = path.rpartition(".")[0]
        if reference.form == "wikilink":
            return (path if "/" in spelled else name_of(path)) + ending

        if old.startswith("mdc:"):
            new = f"mdc:{path}"
        elif old.startswith("/"):
            new = f"/{path}"
        elif is_mention and meant != join(folder_of(self._source), spelled):
            new = path.removeprefix(reference.under) if meant.endswith(reference.under + spelled) else path
        else:
            new = posixpath.relpath(f"/{path}", f"/{folder_of(self._source)}")
            if old.startswith("./") and not new.startswith("../"):
                new = f"./{new}"
        if head.endswith("/"):
            new += "/"
        if reference.form in ("link", "image"):
            new = re.sub(r"[ ()<>#?%]", lambda match: quote(match[0]), new)
        return new + ending


def _written_path(reference: Reference) -> str:
    """Return the path that a reference spells, without its anchor. It is "" if that is outside the repository."""
    path, _anchor = written(reference) or ("", "")
    return path


def _has_markdown_suffix(path: str) -> bool:
    """False for a file such as `llms.txt`, which is Markdown but is not rendered with anchors."""
    found = format_of(path)
    return found is not None and found.syntax == "markdown" and path.lower().endswith(found.suffixes)


def _letters(anchor: str) -> str:
    return re.sub(r"[\W_]", "", anchor)
