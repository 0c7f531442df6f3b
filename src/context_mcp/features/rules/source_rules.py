"""Find the rules of the sources that push, as they apply to the repository's files.

A hook on a tool event runs this, so a source's tree is opened only when its catalog must be rebuilt.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from context_mcp.base.caller import Caller
from context_mcp.base.deadline import finish_within
from context_mcp.base.errors import ContextError
from context_mcp.base.files import fingerprint
from context_mcp.base.locations import CONFIG
from context_mcp.base.source_ids import qualified
from context_mcp.config.sources import SourceEntry
from context_mcp.core.delivery.allowance import NOTHING, Draft
from context_mcp.core.workspace import Workspace
from context_mcp.features.rules.catalog import CatalogFile, Row, RuleCatalog
from context_mcp.features.rules.entry import CachedRule, Copy
from context_mcp.tree.sources.finding import find_copy

_CHECK_SECONDS = 1.0  # A folder on a dead network drive never answers.


def source_rows(workspace: Workspace, caller: Caller, entries: list[SourceEntry]) -> Iterator[Row]:
    """Yield the rules of the sources `entries`. One that is untrusted, missing or slow has none."""
    for entry in entries:
        with suppress(ContextError, OSError):  # The bundle, `route` and `rules` name it.
            yield from _rows(workspace, caller, entry)


def unread_sources(workspace: Workspace, caller: Caller) -> Draft:
    """Return a line that names each source which pushes and cannot be read, or NOTHING if there is none."""
    entries = workspace.sources.searched_for(caller._replace(unasked=True))
    errors = workspace.sources.read_each(entries, caller, lambda _source: None).errors
    if not errors:
        return NOTHING
    reasons = "; ".join(f"{entry.name} {error.brief}" for entry, error in errors)
    return Draft(f"Rules not read: {reasons}.\n", {}, private=any(entry.is_personal for entry, _ in errors))


def _rows(workspace: Workspace, caller: Caller, entry: SourceEntry) -> list[Row]:
    """Return one source's rules, from its saved catalog if that is still true."""
    saved, config_file, known, catalog = finish_within(_CHECK_SECONDS, partial(_look, workspace, caller, entry))
    if catalog is None:
        from context_mcp.features.rules.building import build  # It loads the parsers, which most hooks do not need.

        built = build(workspace.sources.read(entry, caller, lambda source: source.live.listing()), None)
        # A rule that is confined to a folder is about that folder of the source, and not about one of ours.
        rules = [CachedRule.unpack(packed) for base, _, packed in built.rows if not base]
        literals = [literals for base, literals, _ in built.rows if not base]
        rows = [
            ("", texts, _as_source_rule(rule, entry).pack())
            for rule, texts in zip(rules, literals, strict=True)
            if not rule.private
        ]
        catalog = built._replace(rows=rows, sources=built.sources | {config_file: known})
        saved.save(catalog)
    return catalog.rows


def _look(workspace: Workspace, caller: Caller, entry: SourceEntry) -> tuple[CatalogFile, str, str, RuleCatalog | None]:
    """Return a source's catalog file, its configuration's path and fingerprint, and its catalog if that is current."""
    folder = find_copy(entry, workspace.root_of(caller), workspace.locations.cache).folder
    saved = CatalogFile.of_source(workspace.locations, entry, folder)
    config_file = os.path.join(folder, CONFIG)
    return saved, config_file, fingerprint(config_file), saved.confirm(saved.load(), folder, (), hurried=caller.hurried)


def _as_source_rule(rule: CachedRule, entry: SourceEntry) -> CachedRule:
    """Return a rule with its source's name on its paths. It belongs to no client, since none loads it by itself."""
    name = entry.name
    return rule._replace(
        path=qualified(name, rule.path),
        place=qualified(name, rule.place),
        client="",
        at_start=False,
        private=entry.is_personal,
        copies=[Copy(copy.key, "", qualified(name, copy.path)) for copy in rule.copies],
        parts=[part._replace(id=qualified(name, part.id)) for part in rule.parts],
        source=name,
    )
