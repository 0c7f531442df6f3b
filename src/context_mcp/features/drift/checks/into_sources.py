"""Check the links, `needs` and boot entries that lead into a source.

Findings are shared, in baselines, SARIF and patches, so only the repository's sources count. The user's own never do.
"""

import difflib
import os
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

from context_mcp.base import source_ids
from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, SourceError
from context_mcp.base.locations import CONFIG
from context_mcp.base.plurals import counted
from context_mcp.config.loading import read_config
from context_mcp.config.sources import SourceEntry
from context_mcp.core.sources import OpenSource, Sources
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.anchors import AnchorChecker
from context_mcp.features.drift.checks.repairs import Remedies
from context_mcp.features.drift.checks.severity import is_placeholder
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.routing.locate import locate
from context_mcp.tree.conventions import folder_of, folders_above, is_within, name_of
from context_mcp.tree.parsing.references import Reference, references
from context_mcp.tree.resolver import Target, join, written
from context_mcp.tree.snapshot import Tree

_NOBODY = Caller("cli")
_NEED = "need"
_BOOT_ENTRY = "boot entry"


class _Pointer(NamedTuple):
    """A reference of ours into a source."""

    file: str  # Where it is written.
    reference: Reference  # Its form may also be `_NEED` or `_BOOT_ENTRY`.
    source: str
    path: str  # From the top of the source.
    anchor: str

    def finding(self, severity: Severity, message: str, fix: str) -> Finding:
        target = source_ids.qualified(self.source, self.path)
        return Finding("missing", severity, self.file, self.reference.line, target, message, fix)


def find_missing_in_sources(context: CheckContext, sources: Sources) -> Iterator[Finding]:
    """Yield a finding for each reference to what a source lacks, and one for each such source that cannot be read."""
    entries = {entry.name: entry for entry in sources.of_repository()}
    pointers: dict[str, list[_Pointer]] = defaultdict(list)
    for pointer in _boot_pointers(context):
        if pointer.source in entries:
            pointers[pointer.source].append(pointer)
        else:
            yield _undeclared(pointer, list(entries))
    for pointer in _document_pointers(context, entries) if entries else ():
        pointers[pointer.source].append(pointer)

    reading = sources.read_each([entries[name] for name in pointers], _NOBODY, _whole_tree)
    for entry, error in reading.errors:
        context.is_complete = False
        yield _unreadable(context, entry, error, len(pointers[entry.name]))
    for source, _ in reading.values:
        # Here rather than in `read_each`, whose threads must not share `context`.
        yield from source.live.read(partial(_check, context, pointers[source.entry.name]))


def without_sources_own(findings: list[Finding], sources: Sources) -> list[Finding]:
    """Drop the findings about the files of a source that lies inside the root. It is not ours to mend."""
    folders = sources.folders_in_root()

    def is_theirs(finding: Finding) -> bool:
        paths = [finding.path, finding.target] if finding.kind in ("unlisted", "unreachable") else [finding.path]
        return any(is_within(path, folder) for path in paths for folder in folders)

    return [finding for finding in findings if not is_theirs(finding)]


def _whole_tree(source: OpenSource) -> None:
    if source.live.refresh().indexing:
        raise SourceError("is still being indexed", f"The source {source.entry.name} is still being indexed.")


# Finding the references


def _boot_pointers(context: CheckContext) -> Iterator[_Pointer]:
    """Yield the boot entries that name a source. The file is read as written, whether or not it is trusted."""
    text = read_config(context.tree.root)
    for at, entry in enumerate(tomllib.loads(text).get("boot", {}).get("entries", [])):
        section = entry.get("section", "").strip()
        named = source_ids.split(section)
        if named and not entry.get("private") and _problem_with(context.tree, section):
            line = _config_line(text, "boot", "entries", at, "section")
            path, _, anchor = named[1].partition("#")
            yield _Pointer(CONFIG, Reference(section, _BOOT_ENTRY, line), named[0], path, anchor)


def _document_pointers(context: CheckContext, entries: dict[str, SourceEntry]) -> Iterator[_Pointer]:
    for file in context.paths:
        if any(f"{name}:" in context.text(file) for name in entries):
            yield from _by_name(context, file, entries)
        for reference, target in context.links(file):
            if target is None and reference.form in ("link", "image", "import"):
                yield from _by_relative_path(file, reference, entries)


def _by_name(context: CheckContext, file: str, entries: dict[str, SourceEntry]) -> Iterator[_Pointer]:
    """Yield a document's links and needs of the form `NAME:path`. The index takes such a link for a web address."""
    document = context.document(file)
    found = [reference for reference in references(document, thorough=False) if reference.form in ("link", "image")]
    needs = document.front.values.get("needs") or document.front.values.get("metadata.needs") or []
    for need in map(str.strip, needs.split(",") if isinstance(needs, str) else needs):
        line = document.text.count("\n", 0, max(0, document.text.find(need))) + 1
        found.append(Reference(need, _NEED, line))
    for reference in found:
        name, rest = source_ids.split(reference.target) or ("", "")
        path, _, anchor = rest.partition("#")
        if name in entries and f"{name}:{path}" not in context.tree.files:
            yield _Pointer(file, reference, name, unquote(path), unquote(anchor))


def _by_relative_path(file: str, reference: Reference, entries: dict[str, SourceEntry]) -> Iterator[_Pointer]:
    """Yield a link that leaves the root and lands in a trusted folder source."""
    path, anchor = written(reference) or ("", "")
    if ".." not in path or path.startswith("/") or join(folder_of(file), path) is not None:
        return
    for entry in entries.values():
        if entry.kind == "folder" and entry.trusted:
            top = os.path.normpath(os.path.join(entry.written_folder, entry.table.folder))
            landing = os.path.normpath(os.path.join(entry.base, folder_of(file), path))
            if landing.startswith(os.path.join(top, "")):
                yield _Pointer(file, reference, entry.name, os.path.relpath(landing, top).replace(os.sep, "/"), anchor)
                return


# Following them


def _check(ours: CheckContext, pointers: list[_Pointer], tree: Tree) -> list[Finding]:
    """Return the findings for the pointers into the source whose tree is `tree`."""
    anchors = AnchorChecker(CheckContext(tree, ours.count, ours.check_time if ours.is_hurried else None))
    ours.source_files.add(tree.root)  # An update or an upgrade replaces it.
    findings = []
    for pointer in pointers:
        ours.check_time()
        target = _target(tree, pointer)
        ours.source_files.add(os.path.join(tree.root, target.path if target else join("", pointer.path) or ""))
        if pointer.reference.form == _BOOT_ENTRY:
            finding = _unserved(tree, pointer)
        elif target is None:
            finding = _absent(tree, pointer)
        else:
            finding = _without_anchor(ours, anchors, pointer, target)
        if finding:
            is_archived = pointer.file in ours.tree.files and ours.tree.files[pointer.file].demotion_reason
            findings.append(replace(finding, severity="note") if is_archived else finding)
    return findings


def _target(tree: Tree, pointer: _Pointer) -> Target | None:
    """Return the file or folder that a pointer leads to. One that the source does not serve counts as absent."""
    path = join("", pointer.path.lstrip("/"))
    if path is None:
        return None
    spellings = [path, f"{path}.md"]
    if pointer.reference.form == _NEED:
        manifests = [expert.manifest for expert in tree.experts.named(pointer.path)]
        spellings = [*spellings, *manifests, *tree.guides(path)]
        real = next((found for found in map(tree.listing.real, spellings) if found in tree.files), None)
    else:
        real = next((found for found in map(tree.resolver.existing, spellings) if found is not None), None)
    return None if real is None or real in tree.listing.private else Target(real, pointer.anchor)


def _absent(tree: Tree, pointer: _Pointer) -> Finding | None:
    listing, path = tree.listing, pointer.path
    is_relative = source_ids.split(pointer.reference.target) is None
    # A browser follows a relative link, and so reaches files that the source does not serve.
    unlisted = listing.ignored, listing.left_out, listing.private
    if is_relative and any(name in names for name in (path, *folders_above(path)) for names in unlisted):
        return None
    if is_placeholder(path):
        return None
    message = f"{pointer.reference.target} is not there."
    namesakes = [found for found in tree.resolver.ending_with(name_of(path)) if found not in listing.private]
    if len(namesakes) == 1:
        return pointer.finding("error", message, f"Did you mean {pointer.source}:{namesakes[0]}?")
    return pointer.finding("error", message, f"`context-mcp manifest {pointer.source}:` lists what the source has.")


def _without_anchor(ours: CheckContext, anchors: AnchorChecker, pointer: _Pointer, target: Target) -> Finding | None:
    link = pointer.reference._replace(form="link")
    failure = anchors.check(target.path, link, target, Remedies(ours, pointer.file))
    if failure is None:
        return None
    found = failure.finding
    return pointer.finding(found.severity, source_ids.qualified(pointer.source, found.message), found.fix)


def _unserved(tree: Tree, pointer: _Pointer) -> Finding | None:
    """Report a boot entry that `page` could not serve."""
    problem = _problem_with(tree, pointer.reference.target.partition(":")[2].strip())
    if not problem:
        return None
    cause, _, nearest = problem.partition(" route(")[0].partition(" Nearest: ")
    fix = "Name a section that page can serve."
    if nearest:
        fix = f"Did you mean {pointer.source}:{nearest.split(', ')[0].removesuffix('.')}?"
    return pointer.finding("error", f"In the source {pointer.source}, {cause}", fix)


def _problem_with(tree: Tree, section: str) -> str:
    """Return why the tree does not serve a section to everyone, or ""."""
    try:
        return f"{section} is not served." if locate(tree, section).private else ""
    except ContextError as error:
        return str(error)


def _undeclared(pointer: _Pointer, declared: list[str]) -> Finding:
    """Report a boot entry whose source the repository lacks. It may be meant for a source of each person's own."""
    message = f"{pointer.reference.target} names the source {pointer.source}, which this repository does not declare."
    if near := difflib.get_close_matches(pointer.source, declared, 1, 0.75):
        return pointer.finding("error", message, f"Did you mean {near[0]}?")
    return pointer.finding("note", message, "It boots only for those who have a source of that name.")


def _unreadable(context: CheckContext, entry: SourceEntry, error: SourceError, count: int) -> Finding:
    line = _config_line(read_config(context.tree.root), "sources", entry.name)
    # The count is not in the message, so that a baseline goes on accepting the finding when a link is added.
    message = f"The source {entry.name} {error.brief}, so references into it are not checked."
    fix = f"`context-mcp source list` says more. This concerns {counted(count, 'reference')}."
    return Finding("missing", "warning", CONFIG, line, f"{entry.name}:", message, fix)


def _config_line(text: str, *key_path: str | int) -> int:
    from context_mcp.config.validation import line_of  # It imports pydantic, which few checks need.

    return line_of(text, key_path)
