"""The operations behind the tools, the reading commands and the Python API.

An adapter (the server, the command line) parses a call, runs one operation here, and prints its `Reply`.

Every operation has two phases:

1. Gather: read the tree and the store, and find what the reply is about. This may be slow, so it happens before the
   store's transaction is opened. It returns a `Compose` function.
2. Compose: the sender opens the transaction, learns how much of the budget is left and what the window was already
   sent, and calls that function to write the text. It may call it again, with a smaller allowance.

A command imports this module for one reply, so what only some replies need is imported where it is used.
"""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, UsageError
from context_mcp.base.files import inside
from context_mcp.base.locations import Locations
from context_mcp.base.source_ids import qualified, unqualified
from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.arguments import check_arguments
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.delivery.route_reply import RouteReply
from context_mcp.core.delivery.sender import Call, Compose, error_for, failing
from context_mcp.core.lookup import checked_name, find_answer, find_manifest, find_section
from context_mcp.core.workspace import Workspace
from context_mcp.features.memory.api import find_memories, memory_page, remember, with_memories
from context_mcp.store.memories import Memory
from context_mcp.tree import inline_images
from context_mcp.tree.live import LiveTree
from context_mcp.tree.reading import read_text

if TYPE_CHECKING:
    from context_mcp.config.tables import Budget
    from context_mcp.features.rules.events import Match
    from context_mcp.routing.locate import Span
    from context_mcp.tree.staleness.results import StaleName

__all__ = ["ReadOperations", "Reply", "Repository", "ToolOperations"]

Gather = Callable[[], Compose]
DefaultBudget = Callable[["Budget"], int]  # Picks an operation's default from the `[budget]` table.


@dataclass(frozen=True)
class _RouteFindings:
    """What `route` gathered. Its reply is the memories, then the sections, then the rules."""

    memories: Sequence[Memory]
    sections: RouteReply
    rules: Sequence["Match"]

    def compose(self, allowance: Allowance) -> Draft:
        return with_memories(self.memories, allowance, self._sections_and_rules)

    def _sections_and_rules(self, allowance: Allowance) -> Draft:
        if not self.rules:
            return self.sections.compose(allowance)
        from context_mcp.features.rules.api import with_rules

        return with_rules(self.rules, allowance, self.sections.names_only, self.sections.compose)


class ReadOperations:
    """The read-only operations on one workspace, for one caller.

    Each returns a `Reply` that has been fitted to its budget, counted and recorded in the ledger. A failure is such a
    reply too, with its `error` set: nothing is raised.
    """

    def __init__(self, workspace: Workspace, caller: Caller) -> None:
        self._workspace = workspace
        self._caller = caller

    def route(
        self,
        task: str,
        files: Sequence[str] = (),
        within: str = "",
        budget: int | None = None,
        *,
        explain: bool = False,
    ) -> Reply:
        """Find the sections that a task needs, and quote their best passages.

        Args:
            task: The question or the job, in plain words.
            files: Paths about to be edited. Their experts rank higher, and their rules are added.
            within: Search only this expert or folder, or this source (`NAME:`).
            budget: The most tokens that the reply may cost. A larger one buys more text.
            explain: Show each section's score, and how much of it each ranking signal gave.

        Returns:
            The reply. `meta["sections"]` and `meta["experts"]` list what it names, best first.
        """

        def default_budget(budgets: "Budget") -> int:
            return 2 * budgets.route if explain else budgets.route

        arguments = {"task": task, "files": files, "within": within, "budget": budget}
        gather = partial(self._gather_route, task, files, within, explain)
        return self._run("route", arguments, gather, default_budget)

    def open_manifest(self, expert: str = "", budget: int | None = None) -> Reply:
        """Show an expert's manifest, and list the experts, folders and files beneath it.

        Args:
            expert: An expert's name, a manifest's path, a folder, or a source (`NAME:`). Empty for the root.
            budget: The most tokens that the reply may cost.

        Returns:
            The reply. `meta["experts"]` lists the expert and its children.
        """
        arguments = {"expert": expert, "budget": budget}
        gather = partial(self._gather_manifest, expert)
        return self._run("open_manifest", arguments, gather, lambda budgets: budgets.manifest)

    def page(self, section: str, budget: int | None = None, again: bool = False, more: Sequence[str] = ()) -> Reply:
        """Give the text of a section, a file or a range of lines, as it is written.

        Args:
            section: An id from `route`, a path, `path:10-40`, a unique heading, or a name that starts with `map:`,
                `boot:`, `rule:` or `memory:`.
            budget: The most tokens that the reply may cost.
            again: Send the text even if this conversation already has it.
            more: Up to 20 further sections, which share the budget. One that fails does not fail the call.

        Returns:
            The reply. If the text did not fit, `meta["next"]` is the `section` that continues it. With `more`,
            `meta["pages"]` says that for each section.
        """
        more = [more] if isinstance(more, str) else list(more or ())
        arguments = {"section": section, "budget": budget, "again": again, "more": more}
        if more:
            gather = partial(self._gather_pages, [section, *more], again)
            return self._run("page", arguments, gather, lambda budgets: budgets.page)
        scheme, _ = _scheme_of(section)
        gather = partial(self._gather_page, section, again)
        return self._run("page", arguments, gather, scheme.default_budget, footer=scheme.footer)

    def boot(self, budget: int | None = None) -> Reply:
        """Give the bundle that a conversation starts with, within `budget` tokens."""
        scheme = _PAGE_SCHEMES["boot:"]
        gather = partial(self._gather_bundle, "")
        return self._run("boot", {"budget": budget}, gather, scheme.default_budget, footer=scheme.footer)

    def _run(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        gather: Gather,
        default_budget: DefaultBudget,
        *,
        footer: bool = True,
    ) -> Reply:
        """Check a call, gather what it needs, and have the sender compose and record the reply."""
        started = time.perf_counter()
        workspace = self._workspace
        try:
            workspace.reload_config()
            workspace.sender.check_budget(arguments["budget"])
            check_arguments(workspace.config, self._caller, arguments)
            compose = gather()
        except ContextError as error:
            compose = failing(error)
        budget = workspace.sender.budget_or_default(arguments["budget"], default_budget(workspace.config.budget))
        return workspace.sender.deliver(Call(tool, arguments, self._caller, budget, started, footer=footer), compose)

    @property
    def _live(self) -> LiveTree:
        """The tree of the worktree that the caller is in."""
        return self._workspace.live_for(self._caller)

    def _gather_route(self, task: str, files: Sequence[str], within: str, explain: bool) -> Compose:
        workspace, caller = self._workspace, self._caller
        answer = find_answer(workspace, caller, task, files, within)
        memories = [] if within.strip() else find_memories(workspace, caller, task)
        rules: Sequence[Match] = ()
        if files:
            from context_mcp.features.rules.api import rules_for

            rules = rules_for(workspace, caller, files)
        own = {found.entry.path: answer.texts[found.entry.path] for found in answer.all_results if not found.source}
        sections = RouteReply(answer, explain=explain, remembered=bool(memories), stale=self._stale_names(own))
        return _RouteFindings(memories, sections, rules).compose

    def _stale_names(self, texts: dict[str, str]) -> Mapping[str, Sequence["StaleName"]]:
        """Return the stale names to point out in these documents, which are given by path."""
        live = self._live
        known = self._workspace.staleness(live).read(live.scope, texts)
        affected = {path: texts[path] for path, names in known.items() if names}
        if not affected:
            return {}
        from context_mcp.features.drift.api import names_to_mark

        return names_to_mark(self._workspace, live, affected)

    def _gather_manifest(self, expert: str) -> Compose:
        from context_mcp.core.delivery.manifest_reply import manifest_reply
        from context_mcp.features.boot.api import with_needs

        opened, live = find_manifest(self._workspace, self._caller, expert)
        manifest = partial(
            manifest_reply, opened, read=lambda path: _text_or_nothing(live, unqualified(opened.source, path))
        )
        return with_needs(self._workspace, self._caller, opened, manifest)

    def _gather_page(self, section: str, again: bool) -> Compose:
        found = self._find(section)
        return found if callable(found) else self._page_of(found, again)

    def _gather_pages(self, sections: Sequence[str], again: bool) -> Compose:
        from context_mcp.core.delivery.several_pages import Asked, SeveralPages

        asked = []
        for section in dict.fromkeys(section.strip() for section in sections):
            try:
                asked.append(Asked(section, self._find(section)))
            except ContextError as error:
                asked.append(Asked(section, error_for(self._caller, error)))
        return SeveralPages(asked, partial(self._page_of, again=again)).compose

    def _find(self, section: str) -> "Span | Compose":
        scheme, name = _scheme_of(section)
        return scheme.find(self, name)

    def _file_span(self, section: str) -> "Span":
        return find_section(self._workspace, self._caller, section, private=self._caller.sees_private_files)

    def _map_span(self, selector: str) -> "Span":
        from context_mcp.features.sections import find_span

        return find_span(self._workspace, self._caller, f"map:{selector}", private=self._caller.sees_private_files)

    def _rule_span(self, number: str) -> "Span":
        from context_mcp.features.rules.api import rule_span

        return rule_span(self._workspace, self._caller, checked_name("section", number))

    def _gather_memory(self, memory_id: str) -> Compose:
        return memory_page(self._workspace, self._caller, checked_name("section", memory_id))

    def _gather_bundle(self, part: str) -> Compose:
        from context_mcp.features.boot.api import bundle

        compose = bundle(self._workspace, self._caller, checked_name("section", part))
        # The bundle is written for a model, so it names the tools whoever asks for it.
        return lambda allowance: compose(allowance._replace(hint=str))

    def _page_of(self, span: "Span", again: bool) -> Compose:
        from context_mcp.core.delivery.page_reply import page_reply

        workspace, path = self._workspace, unqualified(span.source, span.document.path)
        stale = {} if span.source else self._stale_names({path: span.document.text})
        # Paging by path does not wait for an index, so there may be no tree yet.
        tree = workspace.sources.latest_tree(span.source) if span.source else self._live.latest
        owner = tree.experts.owner(path) if tree else None
        expert = qualified(span.source, owner.name) if owner else ""
        return partial(page_reply, span, again=again, expert=expert, stale=stale.get(path, []))


@dataclass(frozen=True)
class _PageScheme:
    """One kind of thing that `page` serves.

    `find` takes what follows the colon. It returns a span of a document, or else the function that writes the page.
    """

    find: Callable[[ReadOperations, str], "Span | Compose"]
    default_budget: DefaultBudget = lambda budgets: budgets.page
    footer: bool = True


_FILES = _PageScheme(ReadOperations._file_span)
_PAGE_SCHEMES = {
    "map:": _PageScheme(ReadOperations._map_span),
    "rule:": _PageScheme(ReadOperations._rule_span),
    "memory:": _PageScheme(ReadOperations._gather_memory),
    # Without a footer, so that the text is the same as a hook's.
    "boot:": _PageScheme(ReadOperations._gather_bundle, lambda budgets: budgets.boot, footer=False),
}


def _scheme_of(section: str) -> tuple[_PageScheme, str]:
    """Return the kind of thing that an argument of `page` names, and its name without the scheme's prefix."""
    prefix, colon, name = section.strip().partition(":")
    scheme = _PAGE_SCHEMES.get(prefix + colon)
    return (scheme, name) if scheme else (_FILES, section)


class ToolOperations(ReadOperations):
    """Adds the operations that only our own adapters call. They are no part of the Python API.

    `taken` is kept by a server between calls. It maps each step that its `step` tool has handed out to the attempt.
    """

    def __init__(self, workspace: Workspace, caller: Caller, taken: dict[int, int] | None = None) -> None:
        super().__init__(workspace, caller)
        self._taken = {} if taken is None else taken

    def refuse(self, tool: str, arguments: Mapping[str, Any], error: ContextError) -> Reply:
        """Answer with `error` a call that an adapter could not make sense of."""
        call = Call(tool, arguments, self._caller, self._workspace.config.budget.route, time.perf_counter())
        return self._workspace.sender.deliver(call, failing(error))

    def step(self, **arguments: Any) -> Reply:
        """Run the `step` tool with these arguments."""
        from context_mcp.features.plans.api import StepRequest, send_step  # The tool is off in most servers.

        return send_step(self._workspace, self._caller, StepRequest(**arguments), self._taken)

    def rules(self, files: Sequence[str], budget: int | None = None) -> Reply:
        """Give the rules that govern these files, within `budget` tokens."""
        arguments = {"files": files, "budget": budget}
        return self._run("rules", arguments, partial(self._gather_rules, files), lambda budgets: budgets.rules)

    def remember(self, text: str, kind: str = "fact", shared: bool | None = None, supersedes: str = "") -> Reply:
        """Record a memory, and answer with its id. The ledger gets none of its text."""
        call = Call("remember", {}, self._caller, self._workspace.config.budget.route, time.perf_counter())
        try:
            check_arguments(self._workspace.config, self._caller, {"kind": kind, "supersedes": supersedes})
            written = remember(self._workspace, self._caller, kind, text, shared=shared, supersedes=supersedes)
        except ContextError as error:
            return self._workspace.sender.deliver(call, failing(error))
        draft = Draft(f"{written}\n", {"id": written.memory.id, "merged": written.merged})
        # Binding, since a spent window must not report as refused what has been written.
        return self._workspace.sender.deliver(call._replace(push="binding"), lambda _allowance: draft)

    def _gather_rules(self, files: Sequence[str]) -> Compose:
        from context_mcp.features.rules.api import rules_for, rules_reply, unread_sources

        root = self._live.root
        for file in files:
            if inside(root, checked_name("FILE", file)) is None:
                raise UsageError(f"{file} is not within {root}. Name a file there, or pass another --root.")
        matches = rules_for(self._workspace, self._caller, files)
        unread = unread_sources(self._workspace, self._caller)

        def compose(allowance: Allowance) -> Draft:
            note = unread.text and allowance.share(0.5).clip(unread.text.rstrip())
            draft = Draft("No rule governs these files.\n", {"rules": []}, outcome="no match")
            if matches:
                draft = rules_reply(matches, allowance.without(note))
            return draft._replace(text=note + draft.text, private=draft.private or unread.private)

        return compose


def _text_or_nothing(live: LiveTree, path: str) -> str:
    try:
        return inline_images.named(path, read_text(live.root, path, live.scope.document_bytes))
    except ContextError:
        return ""


class Repository(ReadOperations):
    """The Python API: the tools' operations on one repository, as the local user.

    Replies are counted and recorded as the server's are, and both can use one repository at once. The index is brought
    up to date before each call. Use it as a context manager, or call `close` when done::

        with Repository("path/to/checkout") as repository:
            found = repository.route("how are refunds approved")
            print(repository.page(found.meta["sections"][0]["id"]).text)

    Args:
        root: The folder to serve. By default it is the nearest one upward that has `.context-mcp/` or `.git`.
        conversation: An id to count the calls against. With one, its budget applies and no text is sent twice.

    Raises:
        ContextError: If `root` is not a folder. The methods raise nothing: check each reply's `error`.
    """

    def __init__(self, root: "str | os.PathLike[str] | None" = None, *, conversation: str = "") -> None:
        workspace = Workspace(Locations(root))
        super().__init__(workspace, workspace.local_caller("api", conversation))

    def close(self) -> None:
        """Close the connection to the store."""
        self._workspace.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
