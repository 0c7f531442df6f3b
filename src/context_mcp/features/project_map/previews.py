"""The documents to read first, each with a line of its own words."""

import re

from context_mcp.features.project_map.project_files import ProjectFiles, quotable
from context_mcp.tree.conventions import ENTRY_FILES, folder_of, is_boilerplate, name_of, stem_of
from context_mcp.tree.parsing.document import parse_cached
from context_mcp.tree.parsing.prose import plain, shorten

_FOLDERS = ("", "docs", "doc", ".github")
_STEMS = ("readme", "agents", "claude", "contributing", "architecture", "design", "development", "testing", "index")
_TRANSLATION = re.compile(r"(?i)readme[._-].+\.")
# The block that `init` writes says nothing about the project.
_GENERATED = re.compile(r"<!-- context-mcp:(?:begin|start)\b.*?(?:<!-- context-mcp:end\b[^>]*>|\Z)", re.S)
_PREVIEW_CHARACTERS = 120
_SHORTEST_SUMMARY_BYTES = 10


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
