"""The `missing` check: references to files and anchors that are not there."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, lru_cache, partial

from context_mcp.base.redaction import is_secret_file
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.anchors import AnchorChecker
from context_mcp.features.drift.checks.known_failures import KnownFailures, Verdicts
from context_mcp.features.drift.checks.link_severity import severity_of_link
from context_mcp.features.drift.checks.mass_failures import Failure, summarised
from context_mcp.features.drift.checks.mentions import Mentions
from context_mcp.features.drift.checks.moves import Move, Moves
from context_mcp.features.drift.checks.repairs import Remedies
from context_mcp.features.drift.checks.severity import has_extension, is_placeholder, is_planned
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions, globs
from context_mcp.tree.conventions import folder_of, folders_above, name_of
from context_mcp.tree.formats import MARKDOWN, RST, syntax_of
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.paths import join
from context_mcp.tree.resolver import Target, written

# The forms of reference that a reader is meant to follow, and those that only mention a path.
_FOLLOWED = ("link", "image", "wikilink", "import", "document")
_MENTIONED = ("code", "plain", "tree", "diagram")
_LONGEST_LINE = 4000


def find_missing(context: CheckContext) -> Iterator[Finding]:
    """Return a finding for each reference to a file, anchor or expert that is not there.

    References that only a site's build could confirm share one note, and so do very many that fail in one way.
    """
    anchors = AnchorChecker(context)
    moves = Moves(context.tree, context.memo, suggests=context.suggests)
    known = KnownFailures(context, moves)
    ignored_in = cache(partial(_ignore_rules, context))

    def would_be_ignored(path: str) -> bool:
        """Whether git would ignore the file. If so, a build makes it or each person keeps their own."""
        return any(ignored_in(folder)(path[len(folder) :].lstrip("/")) for folder in folders_above(path))

    failures = []
    for source in context.paths:
        remedies = Remedies(context, source)
        verdicts = known.verdicts(source, _PathChecker(context, source, moves, remedies).check_all)
        # An archive may name what is gone, and a copy's links were written for its original.
        is_spare_copy = source in context.tree.copies and not context.tree.editions.of_same_page(source)
        only_notes = context.tree.files[source].demotion_reason or is_spare_copy
        for (reference, target), verdict in zip(context.links(source), verdicts, strict=True):
            context.check_time()
            failure = verdict or anchors.check(source, reference, target, remedies)
            if failure is None:
                continue
            finding = failure.finding
            if finding.target in context.tree.files or not would_be_ignored(finding.target):
                failures.append(failure._replace(finding=replace(finding, severity="note")) if only_notes else failure)
    known.finish()
    return summarised(context, failures)


@lru_cache(maxsize=1)  # Each reference on a line asks in turn.
def _code_on(line: str) -> str:
    """Return what a line shows in code spans. A link that it also shows there is a lesson in markup."""
    return "`".join(line[:_LONGEST_LINE].split("`")[1::2])


def _ignore_rules(context: CheckContext, folder: str) -> Callable[[str], bool]:
    """A test of whether a folder's own `.gitignore` covers a path from that folder."""
    rules = f"{folder}/.gitignore".lstrip("/")
    lines = map(str.strip, context.text(rules).split("\n")) if rules in context.tree.listing.files else iter(())
    return globs.matcher(line for line in lines if line and line[0] != "#")


class _PathChecker:
    """Checks that the references of one document lead to files that exist."""

    def __init__(self, context: CheckContext, source: str, moves: Moves, remedies: Remedies) -> None:
        self._context = context
        self._source = source
        self._moves = moves
        self._remedies = remedies
        self._mentions = Mentions(context, source)
        self._tree = context.tree
        self._resolver = context.tree.resolver

    def check_all(self) -> Verdicts:
        """Return a failure, or None, for each of the document's links."""
        return [self._check(reference, target) for reference, target in self._context.links(self._source)]

    def _check(self, reference: Reference, target: Target | None) -> Failure | None:
        """Return a failure if the reference is broken. `target` is where the resolver says that it leads."""
        self._context.check_time()
        if reference.form == "name":
            return None if target else self._unknown_name(reference)
        if reference.form not in _FOLLOWED and reference.form not in _MENTIONED:
            return None
        path, _anchor = written(reference) or ("", "")
        if not path:
            return None
        if target is not None:
            failure = self._misplaced(reference, path, target) or self._wrong_address(reference, path, target)
            return None if failure and self._is_sent_elsewhere(reference, path) else failure
        candidates = self._resolver.candidates(self._source, reference, path)
        is_resource_id = "$" in path and syntax_of(self._source) == "asciidoc"
        if not candidates or is_placeholder(name_of(candidates[0]) if is_resource_id else path):
            return None
        if any(map(self._is_out_of_sight, candidates)) or self._is_sent_elsewhere(reference, path):
            return None
        if reference.form in _MENTIONED:
            return self._broken_mention(reference, path, candidates)
        is_toctree_entry = reference.form == "document" and syntax_of(self._source) in ("rst", "markdown")
        if (reference.form == "wikilink" or is_toctree_entry) and not has_extension(path):
            others = (f"{candidate}{suffix}" for candidate in candidates for suffix in (".py", ".txt"))
            if any(map(self._resolver.existing, others)):  # Sphinx takes these as pages too.
                return None
            suffix = (RST if syntax_of(self._source) == "rst" else MARKDOWN).suffixes[0]
            path += suffix
            candidates = [candidate + suffix for candidate in candidates]
        return self._broken_link(reference, path, candidates)

    def _broken_link(self, reference: Reference, path: str, candidates: list[str]) -> Failure | None:
        """Report a link to `path`, where none of the `candidates` that it could mean exists."""
        address = self._resolver.address_wanted(self._source, reference, path)
        sought = path
        if address is not None and reference.form == "link" and (path.endswith(".html") or not has_extension(path)):
            # An address leaves out the suffix of its page, which is most likely that of this one.
            suffix = os.path.splitext(self._source)[1]
            pages = [candidate.removesuffix(".html") + suffix for candidate in candidates]
            sought = path.rstrip("/").removesuffix(".html") + suffix
            candidates = [*pages, *candidates]
        former = self._former_path(candidates)
        move = self._moves.find(candidates, sought)
        moved = bool(former) or (move is not None and move.certain and reference.form != "wikilink")
        severity = severity_of_link(self._context, self._source, reference, path, candidates[0], moved=moved)
        if not former:
            line = self._mentions.line_of(reference)
            if is_planned(line) or f"[{reference.label}]({reference.target})" in _code_on(line):
                return self._failure(reference, "note", candidates[0], None)
            if labelled := self._named_by_label(reference, path):
                move = Move(labelled, "the label names it", certain=False)
        failure = self._failure(reference, severity or "note", former or candidates[0], move)
        return failure._replace(is_built=severity is None, is_proven=bool(former))

    def _broken_mention(self, reference: Reference, path: str, candidates: list[str]) -> Failure | None:
        """Report a mention of `path`, where none of its `candidates` exists, unless it seems to be an example."""
        former = self._former_path(candidates)
        folders = self._tree.listing.folders
        in_real_folder = next((candidate for candidate in candidates if folder_of(candidate) in folders), None)
        has_folder = in_real_folder is not None and "/" in path.strip("./")
        severity = self._mentions.severity(reference, path, existed=bool(former), has_folder=has_folder)
        if severity is None:
            return None
        meant = former or in_real_folder or candidates[0]
        return self._failure(reference, severity, meant, self._moves.find([meant, *candidates], path))

    def _former_path(self, candidates: list[str]) -> str | None:
        """Return the first candidate that git saw deleted or renamed."""
        return next(filter(self._moves.once_existed, candidates), None)

    def _named_by_label(self, reference: Reference, path: str) -> str | None:
        """A document that a link's text names instead, and that may be the one meant."""
        label = reference.label.strip("`")
        if name_of(label).lower() == name_of(path).lower():
            return None
        named = join(folder_of(self._source), label)
        return named if named in self._tree.files and named != self._source else None

    def _is_sent_elsewhere(self, reference: Reference, path: str) -> bool:
        """Whether the site redirects a link to another site, or to a place that we cannot work out."""
        addresses = self._resolver.addresses(self._source)
        address = self._resolver.address_wanted(self._source, reference, path)
        return addresses is not None and address is not None and addresses.redirected(address) is None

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

    def _misplaced(self, reference: Reference, path: str, target: Target) -> Failure | None:
        """Report a reference that is wrong as written, although our lenient resolver found its file."""
        beside = join(folder_of(self._source), path)
        if beside is None or beside == target.path or path.startswith("/") or not conventions.is_document(path):
            return None
        if reference.form == "link":
            return self._from_root(reference, path, target, beside)
        if target.exact or reference.form not in ("code", "plain") or reference.entry in ("", "tree"):
            return None
        if not conventions.is_guide(self._source) or self._mentions.is_example(reference):
            return None
        siblings = self._mentions.siblings
        existed = self._former_path(self._resolver.candidates(self._source, reference, path))
        is_strict = conventions.is_strict_index(self._source) and siblings.is_subject(reference)
        if not existed and not (is_strict and siblings.mostly_resolve(reference)):
            return None
        move = self._moves.to_namesake(target.path, beside, path)
        return self._failure(reference, "error" if is_strict else "warning", existed or beside, move)

    def _from_root(self, reference: Reference, path: str, target: Target, beside: str) -> Failure | None:
        """Report a link that works only from the root. `beside` is what it means from its own folder."""
        resolver, source = self._resolver, self._source
        if resolver.existing(beside) is not None or target.path != self._tree.listing.real(join("", path) or ""):
            return None
        site = resolver.sites.of(source)
        if reference.target.startswith("{") or (site and site.generator.links_from_content and not site.content):
            return None
        # Agents read from the root, so their own files may link that way. A person's browser does not.
        for_agents = source.startswith(".") or conventions.is_manifest(source) or conventions.is_router(source)
        severity: Severity = "note" if for_agents or (site and not site.generator.is_described) else "warning"
        return self._failure(reference, severity, beside, self._moves.to_namesake(target.path, beside, path))

    def _wrong_address(self, reference: Reference, path: str, target: Target) -> Failure | None:
        """Report an address that follows the path of a page's file, where the site serves that page elsewhere."""
        if reference.form != "link" or has_extension(path.rstrip("/")) or not target.exact:
            return None
        addresses = self._resolver.addresses(self._source)
        address = self._resolver.address_wanted(self._source, reference, path)
        if addresses is None or address is None or addresses.file_at(address) is not None:
            return None
        starts_lower = addresses.has_folder_urls and not path.startswith("/")
        if not (starts_lower or addresses.is_renamed(target.path)) or addresses.looks_links_up:
            return None
        right = self._resolver.spelling(self._source, reference, target.path)
        if right is None or addresses.redirected(address) != address or addresses.is_built(address):
            return None
        message = f"{reference.target} leads to /{address}, where the site has no page."
        finding = Finding(
            "missing", "warning", self._source, reference.line, target.path, message, f"Did you mean {right}?"
        )
        return Failure(finding, reference)

    def _unknown_name(self, reference: Reference) -> Failure | None:
        """Report a route to a name that no expert has, if most routes near it do name experts."""
        if not (conventions.is_router(self._source) and self._mentions.siblings.is_subject(reference)):
            return None
        nearby = filter(None, map(self._mentions.siblings.subjects.get, range(reference.line - 5, reference.line + 6)))
        named = [target for neighbour, target in nearby if neighbour.form == "name"]
        if sum(map(bool, named)) < max(2, len(named) * 0.7) or self._tree.experts.named(reference.target):
            return None
        message, fix = f"No expert is named {reference.target}.", "Name an expert that exists, or remove the route."
        return Failure(
            Finding("missing", "warning", self._source, reference.line, reference.target, message, fix), reference
        )

    def _failure(self, reference: Reference, severity: Severity, meant: str, move: Move | None) -> Failure:
        """Build the failure of a reference to the missing path `meant`, with a repair where one is safe."""
        fix, repair = self._remedies.for_path(reference, meant, move)
        message = f"{reference.target} is not there."
        return Failure(
            Finding("missing", severity, self._source, reference.line, meant, message, fix, repair), reference
        )
