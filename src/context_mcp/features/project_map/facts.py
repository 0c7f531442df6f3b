"""Word the facts about a project, and rank each by how much an agent needs it."""

import re
from collections.abc import Iterator
from itertools import takewhile

from context_mcp.base.plurals import counted
from context_mcp.features.project_map import ecosystems
from context_mcp.features.project_map.command_choice import Choice, choose
from context_mcp.features.project_map.command_readers import PURPOSES, Command
from context_mcp.features.project_map.ecosystems import Package, PackageWorkspace
from context_mcp.features.project_map.layout import layout
from context_mcp.features.project_map.project_files import ProjectFiles, quotable
from context_mcp.features.project_map.rendering import Group, MapEntry
from context_mcp.tree.conventions import ENTRY_FILES, folder_of, is_boilerplate, name_of, stem_of
from context_mcp.tree.parsing.document import parse_cached
from context_mcp.tree.parsing.prose import plain, shorten

_MOST_COMMANDS = 20
_MOST_PLACES = 7
_MOST_DOCUMENTS = 6
_BODY_CHARACTERS = 48
_MINOR_PLACES = {"Agent guides": 3, "CI": 2, "Other": 3}
_SENSITIVE = re.compile(r"(?i)^\w+=|token|secret|passw|key|auth|://|[`\"']")

_FOLDERS = ("", "docs", "doc", ".github")
_STEMS = ("readme", "agents", "claude", "contributing", "architecture", "design", "development", "testing", "index")
_TRANSLATION = re.compile(r"(?i)readme[._-].+\.")
# The block that `init` writes says nothing about the project.
_GENERATED = re.compile(r"<!-- context-mcp:(?:begin|start)\b.*?(?:<!-- context-mcp:end\b[^>]*>|\Z)", re.S)
_PREVIEW_CHARACTERS = 120
_SHORTEST_SUMMARY_BYTES = 10


def facts(files: ProjectFiles) -> Iterator[Group]:
    """Yield the groups of the map, in the order in which they are shown."""
    packages = ecosystems.packages(files)
    workspaces = ecosystems.workspaces(files)
    name, description = ecosystems.identity(files)
    if name:
        yield _labelled_line("", "Name", [shorten(name, 60)])
    if description:
        yield _labelled_line("", "About", [shorten(description, 140)])
    yield _labelled_line("", "Languages", ecosystems.languages(files) or ["none found"], step=0.5)
    yield _labelled_line("", "Shape", _shape(files, packages, workspaces), step=0.3)
    yield from _commands(choose(files, packages, workspaces))
    yield _labelled_line("Commands", "Could not be parsed", sorted(files.malformed))
    for label, folders in layout(files, packages).items():
        yield _labelled_line("Layout", label, folders, first=_MINOR_PLACES.get(label, 0))
    paths = _key_documents(files)
    lines = (f"{path}: {_preview(files, path)}".removesuffix(": ") for path in paths[:_MOST_DOCUMENTS])
    yield Group("Key documents", "", [MapEntry(line, at * 1.2) for at, line in enumerate(lines)], len(paths))


def _labelled_line(heading: str, label: str, texts: list[str], first: float = 0, step: float = 1) -> Group:
    """Make a group that is shown on one line. Its entries' ranks start at `first`, and rise by `step`."""
    entries = [MapEntry(text, first + at * step) for at, text in enumerate(texts[:_MOST_PLACES])]
    return Group(heading, label, entries, len(texts))


def _shape(files: ProjectFiles, packages: list[Package], workspaces: list[PackageWorkspace]) -> list[str]:
    """Describe the project's structure: whether it is a monorepo, its workspaces, and its ecosystems."""
    members = {package.folder for package in packages if package.folder and not ecosystems.is_auxiliary(package.folder)}
    shape = ["monorepo"] if workspaces or len(members) > 1 else []
    shape += [f"{workspace.tool} workspace ({workspace.source})" for workspace in workspaces]
    firsts = {package.ecosystem: package for package in reversed(packages)}
    for package in packages:
        if firsts[package.ecosystem] == package and all(package.source != workspace.source for workspace in workspaces):
            kind = package.ecosystem
            if kind in ("Maven", "Gradle", "sbt"):
                kind = f"JVM with {kind}"
            shape.append(f"{kind} ({package.source})")
    if shape:
        return shape
    return ["documents, with no project file" if files.documents else "no project file"]


def _commands(choice: Choice) -> Iterator[Group]:
    entries = [
        MapEntry(_command_line(command, with_body=at < 6), at * 0.3, PURPOSES.index(command.purpose))
        for at, command in enumerate(choice.commands[:_MOST_COMMANDS])
    ]
    yield Group("Commands", "", entries, len(choice.commands), " in the project files")
    if not entries:
        yield Group("Commands", "", [MapEntry("None found in the project's files", 0)], 1)
    if choice.unread:
        note = f"Not shown: the commands of {counted(choice.unread, 'package')}"
        yield Group("Commands", "", [MapEntry(note, 0)], 1)


def _command_line(command: Command, *, with_body: bool) -> str:
    """Word a command with the file that declares it and, if `with_body`, the start of what it runs."""
    # A script's arguments may hold a credential that no pattern knows, so quoting stops at the first suspect word.
    words = quotable(command.body).split() if with_body else []
    safe = list(takewhile(lambda word: not _SENSITIVE.search(word), words))
    if 0 < len(safe) < len(words):
        safe.append("…")
    body = shorten(" ".join(safe), _BODY_CHARACTERS)
    line = f"{command.purpose}: `{command.text}`"
    if command.text.endswith(command.source):
        return line
    return f"{line} ({command.source}: {body})" if body else f"{line} ({command.source})"


def _key_documents(files: ProjectFiles) -> list[str]:
    """Return the paths of the documents that a newcomer should read, the most important first."""

    def rank(path: str) -> tuple[int, int, str]:
        stem = stem_of(path).lower()
        if stem == "readme" and "/" in path:
            stem = "index"
        importance = _STEMS.index(stem) if stem in _STEMS else len(_STEMS)
        return importance, _FOLDERS.index(folder_of(path)), path

    near = (path for path in files.documents if folder_of(path) in _FOLDERS and not is_boilerplate(path))
    key = (path for path in near if "/" not in path or stem_of(path).lower() in _STEMS or path.lower() in ENTRY_FILES)
    return sorted((path for path in key if not _TRANSLATION.match(path)), key=rank)


def _preview(files: ProjectFiles, path: str) -> str:
    """Return a line of the document's own words: its summary, or else its title."""
    document = parse_cached(path, _GENERATED.sub("", files.text(path)), files.front_matter_bytes)
    first = next((section for section in document.sections if section.level), None)
    is_titled = document.front.text("title") or (first and first.level == 1)
    title = quotable(plain(document.title)) if is_titled else ""
    if title.lower() in (stem_of(path).lower(), name_of(path).lower()):
        title = ""
    summary = quotable(document.summary)
    if " | " in summary or len(summary.encode()) < _SHORTEST_SUMMARY_BYTES:  # A row of links, or an exclamation.
        summary = ""
    if path.lower().startswith("readme.") and title and summary and title.lower() not in summary.lower():
        summary = f"{shorten(title, 40)} - {summary}"  # It may be the only place that names the project.
    return shorten(summary or title, _PREVIEW_CHARACTERS)
