"""References to files and anchors that are not there."""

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
from context_mcp.features.drift.checks import severity as doubt
from context_mcp.features.drift.checks.moves import Move, Moves
from context_mcp.features.drift.checks.navigation import site_files
from context_mcp.features.drift.finding import Finding, Relink, RemoveEntry, Severity
from context_mcp.tree import conventions, globs
from context_mcp.tree.conventions import folder_of, folders_above, name_of
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.parsing.sections import slug
from context_mcp.tree.resolver import Target, join, written

_FOLLOWED = ("link", "image", "wikilink", "import", "document")
_MENTIONED = ("code", "plain", "tree", "diagram")

_NOT_A_HEADING = re.compile(r"L\d+(?:C\d+)?(?:-L?\d+(?:C\d+)?)?|top|readme|_\d+|[/!:].*|[^=<>{}$]*+[=<>{}$].*", re.I)
_DECLARED = re.compile(r"""\b(?:id|name)=["']?([^\s"'<>]+)|\{:?\s*#([^\s}]+)|^\(([^\s()]+)\)=|\s(\^[\w-]+)$""", re.M)
_HTML_HEADING = re.compile(r"<h[1-6][^<>]*+>(.{1,500}?)</h[1-6]>", re.I | re.S)
# Headings may arrive from elsewhere when the site is built.
_INCLUDES = re.compile(r"^(?:import |::: ?\w+\.|--8<--|[ \t]*\{[{%!]|```\{(?:include|eval-rst))", re.M)
_MOST_SUGGESTIONS = 20  # For each document. Each compares one name with all of its anchors.


def find_missing(context: CheckContext) -> Iterator[Finding]:
    anchors, moves, has_site = (
        Anchors(context),
        Moves(context.tree, suggests=context.suggests),
        bool(site_files(context.tree)),
    )
    findings = []
    for source in context.paths:
        reader = _Reader(context, source, moves, has_site)
        # History is allowed to name what is gone, and a copy's links were written for its original.
        is_past = context.tree.files[source].standing or source in context.tree.copies
        for reference, target in context.links(source):
            context.check_time()
            finding = reader.check(reference, target)
            if finding is None and target and target.anchor and reference.form in ("link", "wikilink", "code", "plain"):
                finding = anchors.check(source, reference, target)
            if finding is not None:
                findings.append(replace(finding, severity="note") if is_past else finding)
    ignored_in = cache(partial(_ignore_rules, context))

    def would_be_ignored(path: str) -> bool:
        """Such a file is made by a build, or kept by each person."""
        return any(ignored_in(folder)(path[len(folder) :].lstrip("/")) for folder in folders_above(path))

    return (one for one in findings if one.target in context.tree.files or not would_be_ignored(one.target))


def _ignore_rules(context: CheckContext, folder: str) -> Callable[[str], bool]:
    """A test of whether a folder's own `.gitignore` covers a path from that folder."""
    rules = f"{folder}/.gitignore".lstrip("/")
    lines = map(str.strip, context.text(rules).split("\n")) if rules in context.tree.listing.files else iter(())
    return globs.matcher(line for line in lines if line and line[0] != "#")


class _Known:
    """The anchors of one document."""

    def __init__(self, document: Document) -> None:
        headings = (one for section in document.sections for one in (section.anchor, slug("".join(section.trail[-1:]))))
        in_html = (slug(re.sub(r"<[^<>]*>", "", title).strip()) for title in _HTML_HEADING.findall(document.text))
        declared = map("".join, _DECLARED.findall(document.text))
        self.anchors = dict.fromkeys(one.lower() for one in (*headings, *in_html, *declared) if one)
        self.has_includes = _INCLUDES.search(document.text) is not None
        self.by_letters: dict[str, list[str]] = defaultdict(list)
        for anchor in self.anchors:
            self.by_letters[_letters(anchor)].append(anchor)
        self._similar: dict[str, list[str]] = {}

    def similar(self, wanted: str) -> list[str]:
        """The anchor most like `wanted`, if any is near and this document has suggestions left."""
        if wanted not in self._similar and len(self._similar) < _MOST_SUGGESTIONS:
            self._similar[wanted] = difflib.get_close_matches(wanted[:200], list(self.anchors)[:2000], 1, 0.6)
        return self._similar.get(wanted, [])


class Anchors:
    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._known: dict[str, _Known] = {}
        self._has_site = bool(site_files(context.tree))

    def check(self, source: str, reference: Reference, target: Target) -> Finding | None:
        entry = self._context.tree.original(target.path)
        is_markdown = target.path.lower().endswith((".md", ".mdx", ".markdown", ".mdc"))
        if (
            entry is None
            or entry.private
            or not is_markdown
            or not target.exact
            or _NOT_A_HEADING.fullmatch(target.anchor)
        ):
            return None
        wanted = target.anchor.removeprefix("user-content-").lower()
        if reference.form == "wikilink" and not wanted.startswith("^"):
            wanted = slug(wanted.rpartition("#")[2])
        if target.path not in self._known and self._context.tree.view.catalog.section_id(entry.id, wanted):
            return None
        if target.path not in self._known:
            self._known[target.path] = _Known(self._context.document(target.path))
        known = self._known[target.path]
        if wanted in known.anchors:
            return None
        alike = known.by_letters.get(_letters(wanted), [])
        if alike and (self._has_site or reference.form == "wikilink"):
            return None  # Site generators punctuate anchors in their own ways.
        near = alike or (known.similar(wanted) if self._context.suggests else [])
        severity: Severity = "error" if reference.form == "link" else "warning"
        if not known.anchors or (self._has_site and known.has_includes):
            severity = "note"
        respelled = f"{reference.target.partition('#')[0]}#{near[0]}" if near else ""
        return Finding(
            "missing",
            severity,
            source,
            reference.line,
            target.path,
            f"{target.path} has no anchor #{target.anchor}.",
            f"Did you mean #{near[0]}?" if near else "Name one of its headings, or drop the anchor.",
            Relink(reference.target, respelled) if len(alike) == 1 else None,
        )


class _Reader:
    """Judges one document's references."""

    def __init__(self, context: CheckContext, source: str, moves: Moves, has_site: bool) -> None:
        self._context, self._source, self._moves, self._has_site = context, source, moves, has_site
        self._tree = context.tree

    @cached_property
    def _company(self) -> doubt.Company:
        return doubt.Company(self._context.links(self._source))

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
        if reference.form == "name":
            return None if target else self._unknown_name(reference)
        spelled = written(reference) if reference.form in (*_FOLLOWED, *_MENTIONED) else None
        if spelled is None or not (path := spelled[0]):
            return None
        if target is not None:
            return self._misplaced(reference, path, target)
        candidates = self._tree.resolver.candidates(self._source, reference, path)
        if not candidates or doubt.is_placeholder(path) or any(map(self._is_out_of_sight, candidates)):
            return None
        if reference.form in ("wikilink", "document") and not doubt.has_extension(path):
            others = (f"{candidate}{suffix}" for candidate in candidates for suffix in (".ipynb", ".py", ".txt"))
            if any(map(self._tree.resolver.existing, others)):  # Sphinx takes these as pages too.
                return None
            suffix = ".md" if reference.form == "wikilink" else ".rst"
            path, candidates = path + suffix, [candidate + suffix for candidate in candidates]
        line = "".join(self._lines[reference.line - 1 : reference.line])
        existed = next(filter(self._moves.once_existed, candidates), None)
        has_folder = next((one for one in candidates if folder_of(one) in self._tree.listing.folders), None)
        if reference.form in _FOLLOWED:
            move = self._moves.find(candidates, path)
            moved = bool(existed) or (move is not None and move.certain and reference.form != "wikilink")
            severity = doubt.severity_of_link(self._source, reference, path, has_site=self._has_site, moved=moved)
            if doubt.is_planned(line) and not existed:
                severity, move = "note", None
            elif not existed and (labelled := self._named_by_label(reference, path)):
                move = Move(labelled, "the label names it", False)
            return self._finding(reference, severity, existed or candidates[0], move)
        in_folder = has_folder is not None and "/" in path.strip("./")
        judged = doubt.severity_of_mention(
            self._source, reference, path, line, self._company, existed=bool(existed), has_folder=in_folder
        )
        meant = existed or has_folder or candidates[0]
        return self._finding(reference, judged, meant, self._moves.find([meant, *candidates], path)) if judged else None

    def _named_by_label(self, reference: Reference, path: str) -> str | None:
        """A document that a link's text names instead, and that may be the one meant."""
        label = reference.label.strip("`")
        if name_of(label).lower() == name_of(path).lower():
            return None
        named = join(folder_of(self._source), label)
        return named if named in self._tree.files and named != self._source else None

    def _is_out_of_sight(self, path: str) -> bool:
        """Whether the walk passes over that place, so that its absence from the listing says nothing."""
        listing = self._tree.listing
        if is_secret_file(path) or not conventions.NEVER_DOCUMENTS.isdisjoint(path.split("/")):
            return True
        if (folder := folder_of(path)) in listing.folders and folder not in listing.left_out:
            unwalked = [path]
        else:
            unwalked = [
                one for one in (path, *folders_above(path)) if one not in listing.folders or one in listing.left_out
            ]
        return any(
            (one in listing.ignored or one in listing.left_out or conventions.is_output_folder(one))
            and (one != path or os.path.exists(os.path.join(listing.root, path)) or not conventions.is_document(path))
            for one in unwalked
        )

    def _misplaced(self, reference: Reference, path: str, target: Target) -> Finding | None:
        """A reference that our lenient resolver follows, and that is wrong as written."""
        beside = join(folder_of(self._source), path)
        move = Move(target.path, "the same name is there", True)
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
        existed = next(filter(self._moves.once_existed, candidates), None)
        is_strict = conventions.is_strict_index(self._source) and self._company.is_subject(reference)
        if conventions.is_guide(self._source) and (existed or (is_strict and self._company.vouches(reference))):
            return self._finding(reference, "error" if is_strict else "warning", existed or beside, move)
        return None

    def _unknown_name(self, reference: Reference) -> Finding | None:
        if not (conventions.is_router(self._source) and self._company.is_subject(reference)):
            return None
        nearby = filter(None, map(self._company.subjects.get, range(reference.line - 5, reference.line + 6)))
        named = [target for one, target in nearby if one.form == "name"]
        if sum(map(bool, named)) < max(2, len(named) * 0.7) or self._tree.experts.named(reference.target):
            return None
        message, fix = f"No expert is named {reference.target}.", "Name an expert that exists, or remove the route."
        return Finding("missing", "warning", self._source, reference.line, reference.target, message, fix)

    def _finding(self, reference: Reference, severity: Severity, meant: str, move: Move | None) -> Finding:
        repair: Relink | RemoveEntry | None = None
        is_own_entry = reference.entry in ("row", "item", "arrow") and len(self._targets_by_line[reference.line]) == 1
        if move is not None and move.certain and reference.form not in ("tree", "diagram"):
            repair = Relink(reference.target, self._respelled(reference, meant, move.path))
            fix = f"Change it to {repair.new}: {move.reason}."
        else:
            if is_own_entry and self._company.is_subject(reference) and conventions.is_guide(self._source):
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
        """The reference as it would be written for `path`, in the same manner."""
        old, spelled = reference.target, (written(reference) or ("",))[0]
        head = old.partition("#")[0]
        ending = old[len(head) :] if reference.form not in ("code", "plain") else old.partition(spelled)[2]
        if reference.form in ("wikilink", "document") and not doubt.has_extension(spelled):
            path = path.rpartition(".")[0]
        if reference.form == "wikilink":
            return (path if "/" in spelled else name_of(path)) + ending
        if old.startswith(("mdc:", "/")):
            new = ("mdc:" if old.startswith("mdc:") else "/") + path
        elif reference.form in ("code", "plain") and meant != join(folder_of(self._source), spelled):
            new = path.removeprefix(reference.under) if meant.endswith(reference.under + spelled) else path
        else:
            new = posixpath.relpath(f"/{path}", f"/{folder_of(self._source)}")
            new = f"./{new}" if old.startswith("./") and not new.startswith("../") else new
        new += "/" * head.endswith("/")
        if reference.form in ("link", "image"):
            new = "".join(quote(character) if character in " ()<>#?%" else character for character in new)
        return new + ending


def _letters(anchor: str) -> str:
    return re.sub(r"[\W_]", "", anchor)
