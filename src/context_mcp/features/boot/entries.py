"""The parts of the bundle that the configuration names: its entries (`boot.entries`), and the rule index."""

from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.accents import as_on_disk
from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError
from context_mcp.base.files import inside
from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.excerpt import excerpt
from context_mcp.core.delivery.page_reply import page_reply
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.parts import DROPPED, Line, Lines, Part, Rendered
from context_mcp.features.rules.api import read_index
from context_mcp.features.sections import find_span
from context_mcp.routing.locate import Span, locate, path_selector_pairs, select
from context_mcp.tree.conventions import folders_above
from context_mcp.tree.listing import OTHERS_PRIVATE_ENTRY
from context_mcp.tree.live import LiveTree
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.reading import read_document
from context_mcp.tree.snapshot import Tree

if TYPE_CHECKING:
    from context_mcp.config.tables import BootEntry

_SHARE = 0.5  # Of the budget, for all entries together, before later parts have had theirs.
_LEAST_TOKENS = 40  # A shorter opening would be mostly the way to the rest.


class _Section(NamedTuple):
    """The body of a part that shows a file or a section."""

    name: str
    span: Span

    def render(self, allowance: Allowance) -> Rendered:
        heading = f"From {self.name} (private):\n" if self.span.private else f"From {self.name}:\n"
        allowance = allowance.without(heading)
        found = excerpt(self.span, allowance, again=True) if allowance.tokens > 0 else None
        if found is None or not found.pieces or (found.next and allowance.tokens < _LEAST_TOKENS):
            return DROPPED
        draft = Draft(heading + found.rendered, {"sections": found.sections}, found.keys, self.span.private)
        return Rendered(draft, found.next is None)

    def page(self, allowance: Allowance, name: str, first: int) -> Draft:
        return page_reply(self.span, allowance, again=True)


def static_parts(
    workspace: Workspace, caller: Caller, loaded: Collection[str], *, lean: bool
) -> tuple[list[Part], list[str]]:
    """Return a part for each entry that this caller gets, and a line for each that cannot be served.

    An entry is left out if its file is among those that the client has `loaded`, or an earlier entry contains it.
    """
    live = workspace.live_for(caller)
    user = workspace.locations.user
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
        if (
            is_allowed
            and span.document.path not in loaded
            and not any(_contains(section.span, span) for section in sections)
        ):
            sections.append(_Section(name, span))
    parts = [
        Part(section.name, section, _SHARE / len(sections), address=section.name if lean else "")
        for section in sections
    ]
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
    """Whether `entry` applies to the caller's agent and principal. A subagent gets only entries that name it."""
    is_named = "*" in entry.agents or caller.agent in entry.agents
    return (is_named or not (entry.agents or lean)) and entry.principal in ("", caller.principal)


def _contains(outer: Span, inner: Span) -> bool:
    return outer.document.path == inner.document.path and outer.start <= inner.start and inner.end <= outer.end


def _private_span(live: LiveTree, entry: "BootEntry", entries: Collection["BootEntry"]) -> Span:
    """Return the text that a private entry names, or raise NotFoundError.

    Only a file that the tree hides from everyone else is accepted, so that a private entry is never public unnoticed.
    """
    listing = live.listing()
    section = entry.section.strip()
    # A short name must not lead to a file that another person's entry names.
    theirs = [other.section.strip() for other in entries if other.private and other.principal != entry.principal]
    their_paths = [
        inside(live.root, as_on_disk(live.root, path)) for name in theirs for path, _ in path_selector_pairs(name)
    ]
    others = tuple(f"/{path}{suffix}" for path in their_paths for suffix in ("", ".md"))
    hidden = listing.private | {path for path, reason in listing.skipped.items() if reason == OTHERS_PRIVATE_ENTRY}
    spelt = [
        (inside(live.root, as_on_disk(live.root, spelling)), selector)
        for spelling, selector in path_selector_pairs(section)
    ]
    named = [(path, selector) for path, selector in spelt if path]
    found = [(path, selector) for path, selector in named if path in hidden]
    if not found:  # The entry may give only the end of the path.
        candidates = [path for path in sorted(hidden) if not f"/{path}".endswith(others)]
        for tail, selector in named:
            found += [(path, selector) for path in candidates if f"/{path}".endswith((f"/{tail}", f"/{tail}.md"))]
    if len({path for path, _ in found}) > 1:
        raise NotFoundError(f"{section!r} is ambiguous. Name the file by its whole path.")
    if found:
        path, selector = found[0]
        return select(read_document(live.root, path, live.scope), selector, True)
    path = find_span(live, section, private=True).document.path
    raise NotFoundError(f"{path} is not private until the entry names it by that whole path.")


def rule_parts(workspace: Workspace, caller: Caller) -> tuple[list[Part], list[str]]:
    """Return the rule index as a part, if one is configured, or else a line on why it cannot be served.

    It may take the whole budget, since `check` reports an index that is too long.
    """
    section = workspace.config.rule_index.section.strip()
    if not section:
        return [], []
    try:
        lines = [Line(text) for text in read_index(workspace.live_for(caller), section).lines()]
    except ContextError as error:
        return [], [shorten(" ".join(f"The rule index {section} is missing: {error}".split()), 300)]
    return [Part("rules", Lines('Standing rules; page("rule:N") opens one in full', lines, len(lines)), share=1)], []
