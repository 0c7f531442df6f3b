"""Word what was found, and rank it by how much an agent needs it."""

import re
from collections.abc import Iterator
from itertools import takewhile

from context_mcp.features.project_map import ecosystems
from context_mcp.features.project_map.commands.choice import Choice, choose
from context_mcp.features.project_map.commands.command import PURPOSES, Command
from context_mcp.features.project_map.ecosystems import Package, PackageWorkspace
from context_mcp.features.project_map.layout import layout
from context_mcp.features.project_map.previews import key_documents, preview
from context_mcp.features.project_map.project_files import ProjectFiles, quotable
from context_mcp.features.project_map.rendering import Group, MapEntry
from context_mcp.tree.parsing.prose import shorten

_MOST_COMMANDS = 20
_MOST_PLACES = 7
_MOST_DOCUMENTS = 6
_BODY_CHARACTERS = 48
_MINOR_PLACES = {"Agent guides": 3, "CI": 2, "Other": 3}
_SENSITIVE = re.compile(r"(?i)^\w+=|token|secret|passw|key|auth|://|[`\"']")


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
