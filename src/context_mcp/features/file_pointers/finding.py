"""Find the few sections to point to for a source file."""

import os
import sqlite3
from contextlib import closing
from typing import NamedTuple

from context_mcp.base.clients import Client
from context_mcp.base.files import unchanged
from context_mcp.base.redaction import is_secret_file
from context_mcp.core.workspace import Workspace
from context_mcp.features.file_pointers import known_files
from context_mcp.features.file_pointers.client_files import is_instruction_file, loaded_for_source
from context_mcp.features.file_pointers.evidence import STRONG, confidence, only_lists
from context_mcp.features.file_pointers.known_files import KnownFiles
from context_mcp.features.file_pointers.plain_text import indexed_text_of, text_of
from context_mcp.routing.code_links import LARGEST_SOURCE_BYTES, CodeLink, SourceFile, find_links
from context_mcp.tree.conventions import is_others_prompt, is_withheld_from_model
from context_mcp.tree.history.database import HistoryDatabase
from context_mcp.tree.index.mentions import IndexedSection, MentionIndex

_MOST_FOR_A_FILE = 2
_MOST_PARTS = 2


class Pointer(NamedTuple):
    """A section that seems to describe a source file."""

    source: str
    section: IndexedSection
    text: str  # The section's own.
    page_text: str  # With its subsections, as `page` would send it.
    reason: str

    @property
    def id(self) -> str:
        """The section's id, as `page` takes it."""
        path, anchor = self.section.path, self.section.anchor
        return f"{path}#{anchor}" if anchor else path


class _OutOfDateError(Exception):
    """The disk no longer matches the index, or the cache of known files."""


class PointerFinder:
    """Finds pointers during one hook event. It updates the index at most once, and only if that proves out of date.

    Args:
        workspace: The hook's workspace.
        root: The worktree that the agent is in.
        client: The agent's client. What it loads by itself is not pointed to.
        history: Git's history, or None to do without.
    """

    def __init__(self, workspace: Workspace, root: str, client: Client, history: HistoryDatabase | None) -> None:
        self._workspace = workspace
        self._root = root
        self._client = client
        self._history = history
        self._known = known_files.load(workspace, root)
        self._has_refreshed = False

    def pointers_for(self, path: str) -> list[Pointer] | None:
        """Return the pointers for the source file at `path`, best first; or None while the index is not ready."""
        try:
            if self._known:
                return self._find(self._known, path)
        except (_OutOfDateError, sqlite3.Error):
            pass
        if self._has_refreshed:
            return [] if self._known else None
        self._has_refreshed = True
        self._known = known_files.refresh(self._workspace, self._root)
        return self.pointers_for(path)

    def _find(self, known: KnownFiles, path: str) -> list[Pointer]:
        if known.is_left_out(path):
            return []
        if not known.is_source_file(path) or known.has_new_ignore_file(self._root, path):
            raise _OutOfDateError
        if is_secret_file(path):
            return []
        source = SourceFile(path, text_of(self._root, path, LARGEST_SOURCE_BYTES))
        with closing(MentionIndex(known.index_folder)) as index:
            links = find_links(self._root, known.index_folder, self._history, [source])
            strong = {
                name: score
                for name, link in links.items()
                if (score := confidence(link, name, source, known)) >= STRONG
            }
            if not strong:
                return []
            loaded = loaded_for_source(self._client, self._root, path, known.is_public_document)
            pointers: list[Pointer] = []
            for document, anchor in sorted(strong, key=lambda name: (-strong[name], name)):
                if document in loaded or is_instruction_file(document):
                    continue
                link = links[document, anchor]
                if is_others_prompt(document) and not link.cited_by:
                    continue
                parts = [part for part in index.sections_of(document) if part.anchor.partition("~")[0] == anchor]
                # A section of many pages names and changes with much code, and the pointer would lead to its first.
                if not parts or parts[0].demotion_reason or (len(parts) > _MOST_PARTS and not link.cited_by):
                    continue
                section = parts[0]
                pointer = self._pointer(known, path, section, link)
                if pointer and link.named_path and only_lists(pointer.text, link.named_path):
                    link.path_weight = 0.0
                    if confidence(link, (document, anchor), source, known) < STRONG:
                        continue
                if pointer and not any(_overlap(section, other.section) for other in pointers):
                    pointers.append(pointer)
                if len(pointers) == _MOST_FOR_A_FILE:
                    break
            return pointers

    def _pointer(self, known: KnownFiles, source: str, section: IndexedSection, link: CodeLink) -> Pointer | None:
        """Return a pointer to `section`, if its document is still public and just as it was indexed."""
        path = section.path
        text = ""
        if known.is_public_document(path) and not known.has_new_ignore_file(self._root, path):
            text = indexed_text_of(self._root, path, self._workspace.config.limits.document_bytes)
        if is_withheld_from_model(text):
            return None
        if text and unchanged(os.path.join(self._root, path), section.fingerprint):
            paged = text[section.start : section.page_end] if section.anchor else text
            return Pointer(source, section, text[section.start : section.end], paged, link.reasons()[0])
        if not self._has_refreshed:
            raise _OutOfDateError
        return None


def _overlap(one: IndexedSection, other: IndexedSection) -> bool:
    """Return whether paging one of the sections would bring the other too."""
    return one.path == other.path and one.start < other.page_end and other.start < one.page_end
