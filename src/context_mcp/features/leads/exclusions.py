"""Decide which documents a push must not point at, however well they match."""

import re
from itertools import pairwise

from context_mcp.base.clients import ENTRY_FILES, Client
from context_mcp.routing.answer import FoundSection
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import is_others_prompt, name_of
from context_mcp.tree.index.catalog import id_range
from context_mcp.tree.preloaded import loaded_by
from context_mcp.tree.skills import belongs_to_application, is_for_people_only, is_plugins_prompt
from context_mcp.tree.snapshot import Tree

_COPIED_SHARE = 0.6  # Of a section's pairs of words. If the client has loaded that many, the section is a copy.

# Ranking demotes these unless the prompt asks for their kind.
_DEMOTED = ("changelog", "fixture", "source", "archived", "superseded", "other version", "other language")

# Each kind of file, by the start of its name, and what a prompt says when it asks for that kind.
_BOILERPLATE = (
    (r"(?:un)?licen[cs]e|copying|notice|third.party", r"licen[cs]|copyright"),
    (r"code.of.conduct", r"conduct|harass"),
    (r"pull_request_template", r"template"),
)


class Exclusions:
    """What must not be pushed to one client, for one prompt. `client` is None for a source: none loads its files."""

    def __init__(self, tree: Tree, client: Client | None, prompt: str) -> None:
        self._tree = tree
        self._prompt = prompt
        self._entry_files = ENTRY_FILES if client else ()
        loaded = loaded_by(client, tree) if client else set()
        self._loaded = {entry.path for entry in map(tree.original, loaded) if entry}
        self._loaded_pairs: set[tuple[str, str]] | None = None

    def admits(self, section: FoundSection) -> bool:
        """Return whether a section's file may be pointed at."""
        return not self.objection(section)

    def objection(self, section: FoundSection) -> str:
        """Return a sentence on why a section's file may not be pointed at, or an empty string if it may."""
        path = section.entry.path
        if path in self._loaded or path.lower() in self._entry_files:
            return "Clients load this file by themselves."
        if is_for_people_only(self._tree, path):
            return "It belongs to a skill that only a person may invoke."
        if "." in name_of(path) and name_of(path) in self._prompt:
            return ""
        for reason in _DEMOTED:
            if reason in section.signals:
                return f"It is marked {reason}, and the prompt does not ask for that."
        for kind, asks_for in _BOILERPLATE:
            if re.match(kind, name_of(path), re.I):
                is_asked_for = re.search(asks_for, self._prompt, re.I)
                return "" if is_asked_for else "It is boilerplate, and the prompt does not ask for it."
        if is_others_prompt(path) or is_plugins_prompt(self._tree, path) or belongs_to_application(self._tree, path):
            return "It holds instructions for another agent."
        return ""

    def is_copy_of_loaded(self, section: FoundSection) -> bool:
        """Return whether the client has already shown the model most of this section's words, in another file."""
        if self._loaded_pairs is None:
            catalog = self._tree.view.catalog
            texts = (catalog.terms_between(*id_range(self._tree.files[path].id)) for path in self._loaded)
            self._loaded_pairs = {pair for terms in texts for pair in pairwise(terms.split())}
        pairs = set(pairwise(analyse(section.text, section.entry.language).split()))
        return bool(pairs) and len(pairs & self._loaded_pairs) >= _COPIED_SHARE * len(pairs)
