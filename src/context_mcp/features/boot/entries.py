"""The static part: the files and sections that the configuration names."""

from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError
from context_mcp.base.files import inside
from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.excerpt import excerpt
from context_mcp.core.delivery.page_reply import page_reply
from context_mcp.core.lookup import find_span
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.parts import DROPPED, Drawn, Line, Lines, Part
from context_mcp.features.rules.api import read_index
from context_mcp.routing.locate import Span, locate, readings, select
from context_mcp.tree.conventions import folders_above
from context_mcp.tree.listing import ANOTHERS
from context_mcp.tree.live import LiveTree
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.reading import read_document
from context_mcp.tree.snapshot import Tree

if TYPE_CHECKING:
    from context_mcp.config.tables import BootEntry

_SHARE = 0.5  # Of the budget, for all entries together, before later parts have had theirs.
_LEAST_TOKENS = 40  # A shorter opening would be mostly the way to the rest.


class _Section(NamedTuple):
    name: str
    span: Span

    def draw(self, allowance: Allowance) -> Drawn:
        heading = f"From {self.name}{' (private)' * self.span.private}:\n"
        allowance = allowance.without(heading)
        found = excerpt(self.span, allowance, again=True) if allowance.tokens > 0 else None
        if found is None or not found.pieces or (found.next and allowance.tokens < _LEAST_TOKENS):
            return DROPPED
        draft = Draft(heading + found.rendered, {"sections": found.sections}, found.keys, self.span.private)
        return Drawn(draft, found.next is None)

    def page(self, allowance: Allowance, name: str, first: int) -> Draft:
        return page_reply(self.span, allowance, again=True)


def static_parts(
    workspace: Workspace, caller: Caller, loaded: Collection[str], *, lean: bool
) -> tuple[list[Part], list[str]]:
    """This caller's entries, and a line for each that cannot be served."""
    live, user = workspace.live_for(caller), workspace.locations.user
    sections: list[_Section] = []
    problems = []
    entries = workspace.config.boot.entries
    for entry in entries:
        is_owner = not lean and not caller.remote and caller.principal == (entry.principal or user)
        if not _is_for(entry, caller, lean=lean) or (entry.private and not is_owner):
            continue
        name = entry.section.strip()
        try:
            span = _private_span(live, entry, entries) if entry.private else find_span(live, name, private=True)
        except ContextError as error:
            problems.append(shorten(" ".join(f"Boot entry {name} is missing: {error}".split()), 300))
            continue
        # An entry that is not marked private opens nothing up: a private file stays the local user's.
        is_allowed = entry.private or not span.private or (is_owner and caller.principal == user)
        if is_allowed and span.document.path not in loaded and not any(_holds(one.span, span) for one in sections):
            sections.append(_Section(name, span))
    parts = [Part(one.name, one, _SHARE / len(sections), address=one.name * lean) for one in sections]
    return parts, problems


def ignored_boot_entries(workspace: Workspace, tree: Tree) -> list[str]:
    """Return the sorted paths of the git-ignored files that boot entries name.

    Such a file is sent at the start of a conversation without `trust`, so a person should be able to see the list.
    """
    paths = set()
    for entry in workspace.config.boot.entries:
        if entry.principal in ("", workspace.locations.user):
            with suppress(ContextError):  # The bundle and `check` report an entry that names nothing.
                paths.add(locate(tree, entry.section.strip()).document.path)
    return sorted(path for path in paths if not tree.listing.ignored.isdisjoint((path, *folders_above(path))))


def _is_for(entry: "BootEntry", caller: Caller, *, lean: bool) -> bool:
    is_named = "*" in entry.agents or caller.agent in entry.agents
    return (is_named or not (entry.agents or lean)) and entry.principal in ("", caller.principal)


def _holds(outer: Span, inner: Span) -> bool:
    return outer.document.path == inner.document.path and outer.start <= inner.start and inner.end <= outer.end


def _private_span(live: LiveTree, entry: "BootEntry", entries: Collection["BootEntry"]) -> Span:
    """Only from a file that the walk has kept from everyone else, so that a private entry is never public unnoticed."""
    listing, section = live.listing(), entry.section.strip()
    # A short name must not lead to a file that another person's entry names.
    theirs = [one.section.strip() for one in entries if one.private and one.principal != entry.principal]
    others = tuple(
        f"/{inside(live.root, path)}{end}" for one in theirs for path, _ in readings(one) for end in ("", ".md")
    )
    hidden = listing.private | {path for path, reason in listing.skipped.items() if reason == ANOTHERS}
    named = [(path, selector) for spelling, selector in readings(section) if (path := inside(live.root, spelling))]
    found = [(path, selector) for path, selector in named if path in hidden] or [
        (path, selector)
        for tail, selector in named
        for path in sorted(hidden)
        if f"/{path}".endswith((f"/{tail}", f"/{tail}.md")) and not f"/{path}".endswith(others)
    ]
    if len({path for path, _ in found}) > 1:
        raise NotFoundError(f"{section!r} is ambiguous. Name the file by its whole path.")
    if found:
        return select(read_document(live.root, found[0][0], live.scope), found[0][1], True)
    path = find_span(live, section, private=True).document.path
    raise NotFoundError(f"{path} is not private until the entry names it by that whole path.")


def rule_parts(workspace: Workspace, caller: Caller) -> tuple[list[Part], list[str]]:
    """The part, or a line on why it cannot be served. It leaves no share to later parts: `check` keeps it short."""
    if not (section := workspace.config.rule_index.section.strip()):
        return [], []
    try:
        lines = [Line(text) for text in read_index(workspace.live_for(caller), section).lines()]
    except ContextError as error:
        return [], [shorten(" ".join(f"The rule index {section} is missing: {error}".split()), 300)]
    return [Part("rules", Lines('Standing rules; page("rule:N") opens one in full', lines, len(lines)), 1)], []
