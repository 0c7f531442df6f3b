"""The `unlisted` check: files that their folder's index omits."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache, partial

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.listing_pages import listing_pages
from context_mcp.features.drift.checks.severity import subjects
from context_mcp.features.drift.checks.transclusion import Transclusion
from context_mcp.features.drift.checks.wording import repeats_name
from context_mcp.features.drift.finding import AddEntry, Finding, Severity
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, folders_above, is_within, name_of
from context_mcp.tree.formats import is_editable, syntax_of
from context_mcp.tree.manifest_coverage import Coverage

_EXEMPT = re.compile(r"(?:^|/)(?:_|(?:contributing|security|code.of.conduct|404)\.)[^/]*$|template\.\w+$", re.I)
# How a page says, in reST or in front matter, that it is kept out of every list on purpose.
_ORPHAN = re.compile(r"^(?::orphan:|(?:orphan|draft|hidden|unlisted|nav_exclude|toc_hide) *[:=] *[Tt]rue) *$", re.M)
_OPENING_CHARACTERS = 1000
_LANDING_PAGE = re.compile(r"index$|intro|overview|welcome|about|get(?:ting)?.started")
# The fewest entries, and the least share of a folder, with which a guide is taken to mean all of that folder.
_MOST_OF_OWN_FOLDER = (2, 0.51)
_MOST_OF_OTHER_FOLDER = (3, 0.7)
_TRANSLATION = re.compile(r"[._][a-z]{2}(?:[-_][A-Za-z]{2,4})?(?=\.\w+$)")


def find_unlisted(context: CheckContext) -> Iterator[Finding]:
    """Yield each file that a strict index omits or does not describe, or that a guide omits among its siblings."""
    finder = _OmissionFinder(context)
    strict = strict_indexes(context)
    from_strict = {finding.target: finding for folder in strict for finding in finder.omitted_beneath(folder, strict)}
    omitted = list(from_strict.values())
    for guide in filter(conventions.is_guide, context.paths):
        if guide not in context.tree.copies and not context.tree.files[guide].demotion_reason:
            from_guide = finder.omitted_from_most(guide, strict)
            omitted += (finding for finding in from_guide if finding.target not in from_strict)
    reported = {finding.target for finding in omitted}
    for page, folder in listing_pages(context).items():
        if folder not in strict:
            omitted += (finding for finding in finder.omitted_from_page(page, folder) if finding.target not in reported)
    transclusion = Transclusion(context)
    is_curated = cache(partial(_is_landing_page, context))
    for finding in omitted:
        if not _is_orphan(context, finding.target) and not transclusion.is_included(finding.target):
            is_doubtful = is_curated(finding.path) or context.tree.editions.is_secondary(finding.path)
            yield replace(finding, severity="note") if is_doubtful else finding
    for index in strict.values():
        yield from _undescribed(context, index)


def _undescribed(context: CheckContext, index: str) -> Iterator[Finding]:
    """Yield a finding for each entry of an index whose description only repeats the file's name."""
    for line, (reference, target) in subjects(context.links(index)).items():
        if target and target.path in context.tree.files and repeats_name(reference.about, target.path):
            message = f"The description of {name_of(target.path)} only repeats its name."
            yield Finding("unlisted", "warning", index, line, target.path, message, "Say what the file answers.")


def _is_landing_page(context: CheckContext, path: str) -> bool:
    """Whether a page introduces a part of a site whose own navigation lists the pages, and so may choose among them."""
    site = context.tree.resolver.sites.of(path)
    if site is None or conventions.is_strict_index(path):
        return False
    stem = conventions.stem_of(path).lower()
    has_groups = sum(heading.level > 1 for heading in context.document(path).outline.headings) > 1
    return stem == "_index" or (has_groups and _LANDING_PAGE.match(stem) is not None)


def _is_orphan(context: CheckContext, path: str) -> bool:
    return conventions.is_document(path) and _ORPHAN.search(context.text(path)[:_OPENING_CHARACTERS]) is not None


def strict_indexes(context: CheckContext) -> dict[str, str]:
    """Return the folders whose index must list every file, each with the path of that index.

    A lower-case `index.md` is often a site's landing page, so it counts only where it acts as a list.
    """
    found: dict[str, str] = {}
    for path in sorted(filter(conventions.is_guide, context.paths), key=conventions.guide_rank):
        if context.tree.files[path].demotion_reason:
            continue
        folder = folder_of(path)
        is_named_index = conventions.stem_of(path).lower() == "index"
        if conventions.is_strict_index(path) or (is_named_index and (folder in found or _is_a_list(context, path))):
            # Of a manifest and an index, take the one that has the longer list.
            rival = found.get(folder)
            if not rival or len(_entries(context, path, folder)) >= len(_entries(context, rival, folder)):
                found[folder] = path
    return found


def _is_a_list(context: CheckContext, path: str) -> bool:
    """Whether a page has entries for more than half of the other files in its folder. A reST page never counts."""
    folder = folder_of(path)
    listed = {target for target in _entries(context, path, folder).values() if folder_of(target) == folder}
    members = [member for member in context.tree.by_folder[folder] if not conventions.is_guide(member)]
    return len(listed) >= 2 and len(listed) * 2 > len(members) and syntax_of(path) != "rst"


def _entries(context: CheckContext, guide: str, folder: str) -> dict[int, str]:
    """Return, by line, the paths beneath `folder` that a guide's entries list. Drawn trees do not count."""
    found = {}
    for line, (reference, target) in subjects(context.links(guide)).items():
        if target is None or reference.entry == "tree":
            continue
        if is_within(target.path, folder) and target.path not in (folder, guide):
            found[line] = target.path
    return found


class _ModelEntries:
    """The lines of an index that a new entry should be written like."""

    def __init__(self, lines: Iterable[int]) -> None:
        self.repair = AddEntry(frozenset(lines))
        self.last_line = max(self.repair.like, default=1)


class _ModelChooser:
    """Chooses the entries that a new one imitates: first those for the same folder, then the same kind of file."""

    def __init__(self, entries: dict[int, str]) -> None:
        groups: dict[tuple[str | None, bool | None], list[int]] = defaultdict(list, {(None, None): []})
        for line, path in entries.items():
            for key in self._keys(path):
                groups[key].append(line)
        self._models = {key: _ModelEntries(lines) for key, lines in groups.items()}

    def for_path(self, path: str) -> _ModelEntries:
        """Return the entries whose files are most like `path`."""
        return next(self._models[key] for key in self._keys(path) if key in self._models)

    @staticmethod
    def _keys(path: str) -> list[tuple[str | None, bool | None]]:
        """Return a path's (folder, is a document) groups, the narrowest first. None stands for any."""
        return [(folder, kind) for folder in (folder_of(path), None) for kind in (conventions.is_document(path), None)]


class _OmissionFinder:
    """Finds the files that a guide should list and does not."""

    def __init__(self, context: CheckContext) -> None:
        self._context = context
        self._tree = context.tree
        self._subfolders = context.subfolders

    def omitted_beneath(self, folder: str, strict: dict[str, str]) -> Iterator[Finding]:
        """Yield what the strict index of `folder` omits, by the same test that `open_manifest` uses.

        A subfolder with a guide of its own needs one entry, and is not searched further.
        """
        index = strict[folder]
        coverage = Coverage(self._tree, folder, index)
        is_strict = any(map(conventions.is_strict_index, self._tree.guides(folder)))
        severity: Severity = "error" if is_strict else "warning"
        entries = _entries(self._context, index, folder_of(index))
        models = _ModelChooser(entries)
        # A page that lists only the files beside it has not set out to list its subfolders.
        goes_deeper = is_strict or any(
            folder_of(path) != folder or path in self._tree.by_folder for path in entries.values()
        )
        pending = [folder]
        while pending:
            current = pending.pop()
            guides = self._tree.guides(current)
            if current != folder and guides:
                if coverage.forgot(current) and not any(map(coverage.names, guides)) and self._needs_entry(guides[0]):
                    yield _finding(index, guides[0], "warning", models.for_path(guides[0]))
                continue
            if goes_deeper:
                pending += (inner for inner in self._subfolders[current] if not name_of(inner).startswith("."))
            for path in self._tree.by_folder[current]:
                if coverage.forgot(path) and self._needs_entry(path):
                    yield _finding(index, path, severity if current == folder else "warning", models.for_path(path))

    def omitted_from_most(self, guide: str, strict: dict[str, str]) -> Iterator[Finding]:
        """Yield what a guide omits from each folder of which it lists most documents, or most experts."""
        mentioned = self._targets_of([guide]) | set(self._tree.matched_by_globs(guide))
        above_mentioned = _folders_holding(mentioned)
        entries = _entries(self._context, guide, "")
        lines_about: dict[str, list[int]] = defaultdict(list)  # By each entry's path, and by that path's folder.
        for line, path in entries.items():
            lines_about[path].append(line)
            lines_about[folder_of(path)].append(line)

        for (folder, of_experts), listed in self._grouped(entries.values()).items():
            is_own = folder == folder_of(guide)
            if not folder or (not of_experts and folder in strict) or not (is_own or conventions.is_router(guide)):
                continue
            members = self._experts_in(folder) if of_experts else self._documents_in(folder)
            fewest, least_share = _MOST_OF_OWN_FOLDER if is_own else _MOST_OF_OTHER_FOLDER
            count = len(listed & members.keys())
            if count < fewest or count < len(members) * least_share:
                continue
            # A file that a routing file passes over may be in its own folder's index.
            named = set() if is_own else self._targets_of(self._tree.guides(folder))
            above_named = _folders_holding(named)
            model = _ModelEntries(line for path in listed for line in lines_about[path])
            for member, path in members.items():
                is_named = any(name in mentioned or name in named for name in (member, path))
                is_entered = of_experts and (member in above_mentioned or member in above_named)
                if not is_named and not is_entered:
                    yield _finding(guide, path, "warning", model)

    def omitted_from_page(self, page: str, folder: str) -> Iterator[Finding]:
        """Yield the documents of `folder` that neither the page which lists it, nor any guide of it, names."""
        named = self._targets_of([page, *self._tree.guides(folder)]) | set(self._tree.matched_by_globs(page))
        entries = _entries(self._context, page, folder)
        model = _ModelEntries(line for line, path in entries.items() if folder_of(path) == folder)
        for path in self._documents_in(folder).keys() - named - {page}:
            yield _finding(page, path, "warning", model)

    def _targets_of(self, guides: Iterable[str]) -> set[str]:
        return {target.path for guide in guides for _, target in self._context.links(guide) if target}

    def _grouped(self, paths: Iterable[str]) -> dict[tuple[str, bool], set[str]]:
        """Group listed paths by their folder, and by whether they are experts. A manifest stands for its folder."""
        groups: dict[tuple[str, bool], set[str]] = defaultdict(set)
        for path in paths:
            if path in self._tree.by_folder:
                groups[folder_of(path), True].add(path)
            elif conventions.is_manifest(path):
                scope = folder_of(path)
                groups[folder_of(scope), True].add(scope)
            else:
                groups[folder_of(path), False].add(path)
        return groups

    def _documents_in(self, folder: str) -> dict[str, str]:
        """Return the documents of a folder that need an entry, each mapped to itself."""
        paths = (path for path in self._tree.by_folder.get(folder, ()) if not self._tree.files[path].listed)
        return {path: path for path in paths if not conventions.is_guide(path) and self._needs_entry(path)}

    def _experts_in(self, folder: str) -> dict[str, str]:
        """Return the experts directly inside a folder, as a map from each one's folder to its manifest."""
        experts = filter(None, map(self._tree.experts.by_scope.get, self._subfolders[folder]))
        return {expert.scope: expert.manifest for expert in experts if conventions.is_manifest(expert.manifest)}

    def _needs_entry(self, path: str) -> bool:
        """Whether an index can be expected to list the file."""
        entry = self._tree.files[path]
        original = _TRANSLATION.sub("", path)
        is_translation = original != path and original in self._tree.files
        is_exempt = conventions.is_boilerplate(path) or _EXEMPT.search(path) or is_translation
        return not (is_exempt or entry.private or entry.demotion_reason in ("archived", "fixture", "changelog"))


def _folders_holding(paths: set[str]) -> set[str]:
    return {folder for path in paths for folder in folders_above(path)}


def _finding(index: str, path: str, severity: Severity, model: _ModelEntries) -> Finding:
    message = f"{path} is not listed in {name_of(index)}."
    repair = model.repair if is_editable(index) else None
    return Finding("unlisted", severity, index, model.last_line, path, message, "Add an entry for it.", repair)
