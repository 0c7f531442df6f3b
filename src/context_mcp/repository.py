"""The three read operations, and those of the opt-in tools. Adapters parse, call one, and print the reply."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, UsageError
from context_mcp.base.files import inside
from context_mcp.base.locations import Locations
from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.arguments import check_arguments
from context_mcp.core.delivery.manifest_reply import manifest_reply
from context_mcp.core.delivery.page_reply import page_reply
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.delivery.route_reply import route_reply
from context_mcp.core.delivery.sender import Call, Compose, failing
from context_mcp.core.lookup import checked_name, find_answer, find_span
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.api import with_needs
from context_mcp.features.memory.api import find_memories, memory_page, remember, with_memories
from context_mcp.features.rules.api import rule_span, rules_for, rules_reply, with_rules
from context_mcp.routing.browse import open_place
from context_mcp.tree.live import LiveTree
from context_mcp.tree.reading import read_text

__all__ = ["ReadOperations", "Reply", "Repository", "ToolOperations"]


class ReadOperations:
    """Reads one workspace for one caller. Every outcome, failures too, is a counted and recorded reply."""

    def __init__(self, workspace: Workspace, caller: Caller) -> None:
        self._workspace, self._caller = workspace, caller

    def route(
        self,
        task: str,
        files: Sequence[str] = (),
        within: str = "",
        budget: int | None = None,
        *,
        explain: bool = False,
    ) -> Reply:
        def prepare(live: LiveTree) -> Compose:
            found = find_answer(self._workspace, self._caller, task, files, within)
            memories = [] if within.strip() else find_memories(self._workspace, self._caller, task)
            default = self._workspace.config.budget.route

            rules = rules_for(self._workspace, self._caller, files)

            def routes(allowance: Allowance, may_add_text: bool) -> Draft:
                with_text = may_add_text and allowance.budget > default and not explain
                return route_reply(found, allowance, with_text=with_text, explain=explain, remembered=bool(memories))

            return lambda allowance: with_memories(memories, allowance, lambda rest: with_rules(rules, rest, routes))

        arguments = {"task": task, "files": files, "within": within, "budget": budget}
        return self._deliver("route", arguments, prepare, lambda: self._workspace.config.budget.route * (1 + explain))

    def open_manifest(self, expert: str = "", budget: int | None = None) -> Reply:
        def prepare(live: LiveTree) -> Compose:
            name, private = checked_name("expert", expert), self._caller.sees_private_files
            opened = live.read(lambda tree: open_place(tree, name, private=private), sweep=True)

            def manifest(allowance: Allowance) -> Draft:
                return manifest_reply(opened, allowance, lambda path: _text_or_nothing(live, path))

            return with_needs(self._workspace, self._caller, opened, manifest)

        arguments = {"expert": expert, "budget": budget}
        return self._deliver("open_manifest", arguments, prepare, lambda: self._workspace.config.budget.manifest)

    def page(self, section: str, budget: int | None = None, again: bool = False) -> Reply:
        arguments = {"section": section, "budget": budget, "again": again}
        scheme, colon, name = section.strip().partition(":")
        if colon and scheme == "boot":
            return self._boot("page", arguments, name)

        def prepare(live: LiveTree) -> Compose:
            if colon and scheme == "memory":
                return memory_page(self._workspace, self._caller, checked_name("section", name))
            if colon and scheme == "rule":
                span = rule_span(self._workspace, self._caller, checked_name("section", name))
            else:
                span = find_span(live, section, private=self._caller.sees_private_files)
            owner = live.latest.experts.owner(span.document.path) if live.latest else None
            return lambda allowance: page_reply(span, allowance, again=again, expert=owner.name if owner else "")

        return self._deliver("page", arguments, prepare, lambda: self._workspace.config.budget.page)

    def boot(self, budget: int | None = None) -> Reply:
        """What a conversation starts with."""
        return self._boot("boot", {"budget": budget}, "")

    def _boot(self, tool: str, arguments: Mapping[str, Any], part: str) -> Reply:
        from context_mcp.features.boot.api import bundle  # Kept out of the server's start.

        def prepare(_live: LiveTree) -> Compose:
            return bundle(self._workspace, self._caller, checked_name("section", part))

        # Without a footer, so that the text is the same on every surface.
        return self._deliver(tool, arguments, prepare, lambda: self._workspace.config.budget.boot, footer=False)

    def _deliver(
        self,
        tool: str,
        arguments: Mapping[str, Any],
        prepare: Callable[[LiveTree], Compose],
        default: Callable[[], int],
        *,
        footer: bool = True,
    ) -> Reply:
        started, sender, caller = time.perf_counter(), self._workspace.sender, self._caller
        budget = sender.budget(None, default())
        try:
            budget = sender.budget(arguments["budget"], default())
            self._workspace.reload_config()
            budget = sender.budget(arguments["budget"], default())  # The configuration may just have changed.
            check_arguments(self._workspace.config, caller, arguments)
            compose = prepare(self._workspace.live_for(caller))
        except ContextError as error:
            compose = failing(error)
        return sender.deliver(Call(tool, arguments, caller, budget, started, footer=footer), compose)


class ToolOperations(ReadOperations):
    """Adds what only our own adapters call, such as the opt-in toolsets. It is no part of the Python API."""

    def __init__(self, workspace: Workspace, caller: Caller, taken: dict[int, int] | None = None) -> None:
        super().__init__(workspace, caller)
        self._taken = {} if taken is None else taken

    def refuse(self, tool: str, arguments: Mapping[str, Any], error: ContextError) -> Reply:
        """Answer a call that an adapter could not make sense of."""
        call = Call(tool, arguments, self._caller, self._workspace.config.budget.route, time.perf_counter())
        return self._workspace.sender.deliver(call, failing(error))

    def step(self, **arguments: Any) -> Reply:
        from context_mcp.features.plans.api import StepRequest, send_step  # Kept out of the server's start.

        return send_step(self._workspace, self._caller, StepRequest(**arguments), self._taken)

    def rules(self, files: Sequence[str], budget: int | None = None) -> Reply:
        def prepare(live: LiveTree) -> Compose:
            for file in files:
                if inside(live.root, checked_name("FILE", file)) is None:
                    raise UsageError(f"{file} is not within {live.root}. Name a file there, or pass another --root.")
            if matches := rules_for(self._workspace, self._caller, files):
                return lambda allowance: rules_reply(matches, allowance)
            return lambda _allowance: Draft("No rule governs these files.\n", {"rules": []}, outcome="no match")

        arguments = {"files": files, "budget": budget}
        return self._deliver("rules", arguments, prepare, lambda: self._workspace.config.budget.rules)

    def remember(self, text: str, kind: str = "fact", shared: bool | None = None, supersedes: str = "") -> Reply:
        """Neither the arguments nor the reply take the text into the ledger."""
        call = Call("remember", {}, self._caller, self._workspace.config.budget.route, time.perf_counter())
        try:
            check_arguments(self._workspace.config, self._caller, {"kind": kind, "supersedes": supersedes})
            written = remember(self._workspace, self._caller, kind, text, shared=shared, supersedes=supersedes)
        except ContextError as error:
            return self._workspace.sender.deliver(call, failing(error))
        draft = Draft(f"{written}\n", {"id": written.memory.id, "merged": written.merged})
        # Binding, since a spent window must not report as refused what has been written.
        return self._workspace.sender.deliver(call._replace(push="binding"), lambda _allowance: draft)


def _text_or_nothing(live: LiveTree, path: str) -> str:
    try:
        return read_text(live.root, path, live.scope.document_bytes)
    except ContextError:
        return ""


class Repository(ReadOperations):
    """The Python API: `route`, `open_manifest` and `page` on one repository, as the local user."""

    def __init__(self, root: "str | os.PathLike[str] | None" = None, *, conversation: str = "") -> None:
        workspace = Workspace(Locations(root))
        super().__init__(workspace, workspace.local_caller("api", conversation))

    def close(self) -> None:
        self._workspace.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
