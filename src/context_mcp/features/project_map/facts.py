"""Word what was found, and rank it by how much an agent needs it."""

import re
from collections.abc import Iterator
from itertools import takewhile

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


def facts(sources: ProjectFiles) -> Iterator[Group]:
    packages, workspaces = ecosystems.packages(sources), ecosystems.workspaces(sources)
    name, description = ecosystems.identity(sources)
    yield _line("", "Name", [shorten(name, 60)] if name else [])
    yield _line("", "About", [shorten(description, 140)] if description else [])
    yield _line("", "Languages", ecosystems.languages(sources) or ["none found"], step=0.5)
    yield _line("", "Shape", _shape(sources, packages, workspaces), step=0.3)
    yield from _commands(choose(sources, packages, workspaces))
    yield _line("Commands", "Could not be parsed", sorted(sources.malformed))
    for label, locations in layout(sources, packages).items():
        yield _line("Layout", label, locations, first=_MINOR_PLACES.get(label, 0))
    paths = key_documents(sources)
    lines = (f"{path}: {preview(sources, path)}".removesuffix(": ") for path in paths[:_MOST_DOCUMENTS])
    yield Group("Key documents", "", [MapEntry(line, at * 1.2) for at, line in enumerate(lines)], len(paths))


def _line(heading: str, label: str, texts: list[str], first: float = 0, step: float = 1) -> Group:
    entries = [MapEntry(text, first + at * step) for at, text in enumerate(texts[:_MOST_PLACES])]
    return Group(heading, label, entries, len(texts))


def _shape(sources: ProjectFiles, packages: list[Package], workspaces: list[PackageWorkspace]) -> list[str]:
    members = {one.folder for one in packages if one.folder and not ecosystems.is_aside(one.folder)}
    shape = ["monorepo"] if workspaces or len(members) > 1 else []
    shape += [f"{one.tool} workspace ({one.source})" for one in workspaces]
    firsts = {one.ecosystem: one for one in reversed(packages)}
    for one in packages:
        if firsts[one.ecosystem] == one and all(one.source != workspace.source for workspace in workspaces):
            kind = f"JVM with {one.ecosystem}" if one.ecosystem in ("Maven", "Gradle", "sbt") else one.ecosystem
            shape.append(f"{kind} ({one.source})")
    return shape or ["documents, with no project file" if sources.documents else "no project file"]


def _commands(choice: Choice) -> Iterator[Group]:
    entries = [
        MapEntry(_worded(command, with_body=at < 6), at * 0.3, PURPOSES.index(command.purpose))
        for at, command in enumerate(choice.commands[:_MOST_COMMANDS])
    ]
    yield Group("Commands", "", entries, len(choice.commands), " in the project files")
    if not entries:
        yield Group("Commands", "", [MapEntry("None found in the project's files", 0)], 1)
    if choice.unread:
        note = f"Not shown: the commands of {choice.unread:,} package{'s' * (choice.unread > 1)}"
        yield Group("Commands", "", [MapEntry(note, 0)], 1)


def _worded(command: Command, *, with_body: bool) -> str:
    # A script's arguments may hold a credential that no pattern knows, so it is quoted only up to the first doubt.
    words = quotable(command.body).split() if with_body else []
    safe = list(takewhile(lambda word: not _SENSITIVE.search(word), words))
    body = shorten(" ".join(safe) + " …" * (0 < len(safe) < len(words)), _BODY_CHARACTERS)
    source = "" if command.text.endswith(command.source) else f" ({command.source}{f': {body}' if body else ''})"
    return f"{command.purpose}: `{command.text}`{source}"


def key_documents(sources: ProjectFiles) -> list[str]:
    def rank(path: str) -> tuple[int, int, str]:
        stem = stem_of(path).lower()
        if stem == "readme" and "/" in path:
            stem = "index"
        return _STEMS.index(stem) if stem in _STEMS else len(_STEMS), _FOLDERS.index(folder_of(path)), path

    near = (path for path in sources.documents if folder_of(path) in _FOLDERS and not is_boilerplate(path))
    key = (path for path in near if "/" not in path or stem_of(path).lower() in _STEMS or path.lower() in ENTRY_FILES)
    return sorted((path for path in key if not _TRANSLATION.match(path)), key=rank)


def preview(sources: ProjectFiles, path: str) -> str:
    document = parse_cached(path, _GENERATED.sub("", sources.text(path)), sources.front_matter_bytes)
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
