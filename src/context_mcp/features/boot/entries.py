"""The parts of the bundle that the configuration names: the entries (`boot.entries`), and the rule index."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.accents import as_on_disk
from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError, RefusedError, SourceError
from context_mcp.base.files import inside
from context_mcp.base.source_ids import qualified
from context_mcp.config.sources import SourceEntry
from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.excerpt import excerpt
from context_mcp.core.delivery.page_reply import page_reply
from context_mcp.core.lookup import find_source_span, read_source
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.parts import DROPPED, Line, Lines, Part, Rendered
from context_mcp.features.boot.personal_access import check_approved
from context_mcp.features.rules.api import read_index
from context_mcp.features.sections import find_span
from context_mcp.routing.locate import Span, locate, path_selector_pairs, select
from context_mcp.tree.conventions import folders_above
from context_mcp.tree.listing import OTHERS_PRIVATE_ENTRY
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
) -> tuple[list[Part], list[Line]]:
    """Return a part for each entry that this caller gets, and a line for each that cannot be served.

    The repository's entries come before the user's own. An entry is left out if its file is among those that the client
    has `loaded`, or an earlier entry contains it.
    """
    found = list(_repository_entries(workspace, caller, lean=lean))
    if is_local_user(workspace, caller) and not lean:
        found += _user_entries(workspace, caller)
    sections: list[_Section] = []
    for section in found:
        if isinstance(section, Line) or section.span.document.path in loaded:
            continue
        if not any(_contains(earlier.span, section.span) for earlier in sections):
            sections.append(section)
    parts = [
        Part(
            section.name,
            section,
            _SHARE / len(sections),
            address=section.name if lean else "",
            is_personal=bool(section.span.source) and section.span.private,
        )
        for section in sections
    ]
    return parts, [problem for problem in found if isinstance(problem, Line)]


def is_local_user(workspace: Workspace, caller: Caller) -> bool:
    """Return whether the caller is the person whose own configuration is in force."""
    return not caller.remote and caller.principal == workspace.locations.user


def _repository_entries(workspace: Workspace, caller: Caller, *, lean: bool) -> Iterator[_Section | Line]:
    """Yield the text of each of the repository's entries that this caller gets, or why it cannot be served."""
    is_user = is_local_user(workspace, caller) and not lean
    personal = {source.name: source for source in workspace.sources.of_user()}
    shared = {source.name for source in workspace.sources.of_repository()}
    entries = workspace.config.boot.entries
    for entry in entries:
        is_owner = not lean and not caller.remote and caller.principal == (entry.principal or workspace.locations.user)
        if not _is_for(entry, caller, lean=lean) or (entry.private and not is_owner):
            continue
        name = entry.section.strip()
        prefix, colon, rest = name.partition(":")
        own_source = personal.get(prefix) if colon else None
        if own_source and not is_user and prefix not in shared:
            continue
        try:
            if own_source and is_user:
                check_approved(workspace, name)
                span = _personal_span(workspace, caller, own_source, rest)
            elif entry.private:
                span = _private_span(workspace, caller, entry, entries)
            else:
                span = find_span(workspace, caller, name, private=True)
        except ContextError as error:
            is_held_back = isinstance(error, SourceError) or (own_source and isinstance(error, RefusedError))
            yield _problem(f"Boot entry {name} is {'left out' if is_held_back else 'missing'}", error)
            continue
        # An entry that is not marked private opens nothing up: a private file stays the local user's.
        if entry.private or not span.private or is_user:
            yield _Section(name, span)


def _user_entries(workspace: Workspace, caller: Caller) -> Iterator[_Section | Line]:
    """Yield the text of each entry in the user's own configuration, or why it cannot be served."""
    if problem := workspace.sources.user_problem:
        yield Line(shorten(" ".join(f"The user's own configuration is not in use: {problem}".split()), 300), True)
    for entry in workspace.sources.user_config.boot.entries:
        if _is_for(entry, caller, lean=False):
            name = entry.section.strip()
            try:
                yield _user_section(workspace, caller, name)
            except ContextError as error:
                yield _problem(f"The user's own boot entry {name} is missing", error)._replace(private=True)


def _user_section(workspace: Workspace, caller: Caller, name: str) -> _Section:
    """Look `name` up in the user's own sources alone. Without a source's name before it, each is tried in turn."""
    sources = workspace.sources.of_user()
    prefix, colon, rest = name.partition(":")
    for source in sources:
        if colon and source.name == prefix:
            return _Section(name, _personal_span(workspace, caller, source, rest))
    for source in sources:
        with suppress(ContextError):
            return _Section(qualified(source.name, name), _personal_span(workspace, caller, source, name))
    names = ", ".join(source.name for source in sources) or "there are none: see `context-mcp source add --user`"
    raise NotFoundError(f"it is in none of their own sources ({names}).")


def _personal_span(workspace: Workspace, caller: Caller, source: SourceEntry, section: str) -> Span:
    return read_source(workspace, caller, source, lambda opened: find_source_span(opened, section.strip()))


def _problem(subject: str, error: ContextError) -> Line:
    return Line(shorten(" ".join(f"{subject}: {error}".split()), 300), error.is_private)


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


def _private_span(workspace: Workspace, caller: Caller, entry: "BootEntry", entries: Collection["BootEntry"]) -> Span:
    """Return the text that a private entry names, or raise NotFoundError.

    Only a file that the tree hides from everyone else is accepted, so that a private entry is never public unnoticed.
    """
    live = workspace.live_for(caller)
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
    span = find_span(workspace, caller, section, private=True)
    if span.source:
        raise NotFoundError(f"a file of the source {span.source} cannot be made private. Remove `private`.")
    raise NotFoundError(f"{span.document.path} is not private until the entry names it by that whole path.")


def rule_parts(workspace: Workspace, caller: Caller) -> tuple[list[Part], list[str]]:
    """Return the rule index as a part, if one is configured, or else a line on why it cannot be served.

    It may take the whole budget, since `check` reports an index that is too long.
    """
    section = workspace.config.rule_index.section.strip()
    if not section:
        return [], []
    try:
        lines = [Line(text) for text in read_index(workspace, caller, section).lines()]
    except ContextError as error:
        return [], [shorten(" ".join(f"The rule index {section} is missing: {error}".split()), 300)]
    return [Part("rules", Lines('Standing rules; page("rule:N") opens one in full', lines, len(lines)), share=1)], []
