"""Files that their folder's index omits."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.severity import subjects
from context_mcp.features.drift.finding import AddEntry, Finding, Severity
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, folders_above, is_within, name_of
from context_mcp.tree.manifest_coverage import Coverage

_EXEMPT = re.compile(r"(?:^|/)(?:_|(?:contributing|security|code.of.conduct|404)\.)[^/]*$|template\.\w+$", re.I)
# How a Sphinx page says, in reST or in MyST, that it is kept out of every list on purpose.
_ORPHAN = re.compile(r"^(?::orphan:|orphan: *[Tt]rue) *$", re.M)
_OPENING_CHARACTERS = 500
_TRANSLATION = re.compile(r"[._][a-z]{2}(?:[-_][A-Za-z]{2,4})?(?=\.\w+$)")


def find_unlisted(context: CheckContext) -> Iterator[Finding]:
    listings = _Listings(context)
    strict = strict_indexes(context)
    found = {one.target: one for folder in strict for one in listings.omitted_beneath(folder, strict)}
    omitted = list(found.values())
    for guide in filter(conventions.is_guide, context.paths):
        if guide not in context.tree.copies and not context.tree.files[guide].standing:
            omitted += (one for one in listings.omitted_from_most(guide, strict) if one.target not in found)
    return (one for one in omitted if not _is_orphan(context, one.target))


def _is_orphan(context: CheckContext, path: str) -> bool:
    return conventions.is_document(path) and _ORPHAN.search(context.text(path)[:_OPENING_CHARACTERS]) is not None


def strict_indexes(context: CheckContext) -> dict[str, str]:
    """The folders whose index promises to list them whole, each with the file to mend.

    A lower-case `index.md` is as often a site's landing page, so it promises only where it acts as a list.
    """
    found: dict[str, str] = {}
    for path in sorted(filter(conventions.is_guide, context.paths), key=conventions.guide_rank):
        folder, entry = folder_of(path), context.tree.files[path]
        is_index = conventions.stem_of(path).lower() == "index"
        if entry.standing or not (conventions.is_strict_index(path) or is_index):
            continue
        if conventions.is_strict_index(path) or folder in found or _is_a_list(context, path):
            # Of a manifest and an index, mend the one that has the list.
            rival = found.get(folder)
            found[folder] = (
                rival
                if rival and len(_entries(context, rival, folder)) > len(_entries(context, path, folder))
                else path
            )
    return found


def _is_a_list(context: CheckContext, path: str) -> bool:
    folder = folder_of(path)
    listed = {target for target in _entries(context, path, folder).values() if folder_of(target) == folder}
    members = [one for one in context.tree.by_folder[folder] if not conventions.is_guide(one)]
    return len(listed) >= 2 and len(listed) * 2 > len(members) and not path.lower().endswith(".rst")


def _entries(context: CheckContext, guide: str, folder: str) -> dict[int, str]:
    """By line, what a guide's entries list beneath a folder."""
    pairs = ((line, target) for line, (one, target) in subjects(context.links(guide)).items() if one.entry != "tree")
    return {
        line: one.path for line, one in pairs if one and is_within(one.path, folder) and one.path not in (folder, guide)
    }


class _Model:
    """The lines of an index that a new entry should be written like."""

    def __init__(self, lines: Iterable[int]) -> None:
        self.repair = AddEntry(frozenset(lines))
        self.last_line = max(self.repair.like, default=1)


class _Models:
    """Chooses among an index's entries: those in the same folder, and of those the ones of the same kind."""

    def __init__(self, entries: dict[int, str]) -> None:
        groups: dict[tuple[str | None, bool | None], list[int]] = defaultdict(list, {(None, None): []})
        for line, path in entries.items():
            for key in self._keys(path):
                groups[key].append(line)
        self._models = {key: _Model(lines) for key, lines in groups.items()}

    def for_path(self, path: str) -> _Model:
        return next(self._models[key] for key in self._keys(path) if key in self._models)

    @staticmethod
    def _keys(path: str) -> list[tuple[str | None, bool | None]]:
        """From the closest likeness to the loosest. None stands for any."""
        return [(folder, kind) for folder in (folder_of(path), None) for kind in (conventions.is_document(path), None)]


class _Listings:
    def __init__(self, context: CheckContext) -> None:
        self._context, self._tree = context, context.tree
        self._subfolders = context.subfolders

    def omitted_beneath(self, folder: str, strict: dict[str, str]) -> Iterator[Finding]:
        """By the same judgement that marks files in `open_manifest`."""
        index = strict[folder]
        coverage = Coverage(self._tree, folder, index)
        severity: Severity = "error" if any(map(conventions.is_strict_index, self._tree.guides(folder))) else "warning"
        models = _Models(_entries(self._context, index, folder_of(index)))
        pending = [folder]
        while pending:
            current = pending.pop()
            if current != folder and (guides := self._tree.guides(current)):
                if coverage.forgot(current) and not any(map(coverage.names, guides)) and self._is_due(guides[0]):
                    yield _finding(index, guides[0], "warning", models.for_path(guides[0]))
                continue
            pending += (one for one in self._subfolders[current] if not name_of(one).startswith("."))
            for path in self._tree.by_folder[current]:
                if coverage.forgot(path) and self._is_due(path):
                    yield _finding(index, path, severity if current == folder else "warning", models.for_path(path))

    def omitted_from_most(self, guide: str, strict: dict[str, str]) -> Iterator[Finding]:
        """A guide that lists most of some folder is taken to mean all of it."""
        home = folder_of(guide)
        mentioned = {target.path for _, target in self._context.links(guide) if target}
        mentioned |= set(self._tree.matched_by_globs(guide))
        groups: dict[tuple[str, bool], set[str]] = defaultdict(set)
        above_mentioned = {folder for path in mentioned for folder in folders_above(path)}
        lines_about: dict[str, list[int]] = defaultdict(list)  # By each entry's path, and by that path's folder.
        for line, path in _entries(self._context, guide, "").items():
            lines_about[path].append(line)
            lines_about[folder_of(path)].append(line)
            if path in self._tree.by_folder or conventions.is_manifest(path):
                scope = path if path in self._tree.by_folder else folder_of(path)
                groups[folder_of(scope), True].add(scope)
            else:
                groups[folder_of(path), False].add(path)
        for (folder, of_experts), listed in groups.items():
            is_own = folder == home
            if not folder or (not of_experts and folder in strict) or not (is_own or conventions.is_router(guide)):
                continue
            members = self._experts_in(folder) if of_experts else self._documents_in(folder)
            count = len(listed & members.keys())
            if count < (2 if is_own else 3) or count < len(members) * (0.51 if is_own else 0.7):
                continue
            # A file that a router passes over may be in its own folder's index.
            others = (
                () if is_own else (one for other in self._tree.guides(folder) for one in self._context.links(other))
            )
            named = {target.path for _, target in others if target}
            above_named = {above for path in named for above in folders_above(path)}
            model = _Model(line for path in listed for line in lines_about[path])
            for member, path in members.items():
                is_named = any(one in mentioned or one in named for one in (member, path))
                is_entered = of_experts and (member in above_mentioned or member in above_named)
                if not is_named and not is_entered:
                    yield _finding(guide, path, "warning", model)

    def _documents_in(self, folder: str) -> dict[str, str]:
        paths = (path for path in self._tree.by_folder.get(folder, ()) if not self._tree.files[path].listed)
        return {path: path for path in paths if not conventions.is_guide(path) and self._is_due(path)}

    def _experts_in(self, folder: str) -> dict[str, str]:
        experts = filter(None, map(self._tree.experts.by_scope.get, self._subfolders[folder]))
        return {expert.scope: expert.manifest for expert in experts if conventions.is_manifest(expert.manifest)}

    def _is_due(self, path: str) -> bool:
        """Whether an index can be expected to list the file."""
        entry = self._tree.files[path]
        is_translation = (base := _TRANSLATION.sub("", path)) != path and base in self._tree.files
        is_exempt = conventions.is_boilerplate(path) or _EXEMPT.search(path) or is_translation
        return not (is_exempt or entry.private or entry.standing in ("archived", "fixture", "changelog"))


def _finding(index: str, path: str, severity: Severity, model: _Model) -> Finding:
    message = f"{path} is not listed in {name_of(index)}."
    return Finding("unlisted", severity, index, model.last_line, path, message, "Add an entry for it.", model.repair)
