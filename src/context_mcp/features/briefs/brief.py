"""Build a subagent's brief: the task, the rules for its files, the mandatory snippets, and pointers."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError, UsageError
from context_mcp.base.files import encodable
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.delivery.route_reply import describe, pointer_line
from context_mcp.core.delivery.sender import Call, Compose, failing
from context_mcp.core.lookup import find_answer
from context_mcp.core.workspace import Workspace
from context_mcp.features.briefs.snippets import RequiredSnippet, SnippetRegistry, snippets_block
from context_mcp.features.rules.api import rules_for, rules_reply
from context_mcp.routing.answer import FoundSection
from context_mcp.routing.locate import from_root

_POINTERS_SHARE = 0.25  # Of what the task and the snippets leave.
_LEAST_RULES_TOKENS = 60
_NO_RULES = "\nRules left out for room: route(task, files) gives them.\n"
_NO_POINTERS = "\nPointers left out for room: route(task) gives them.\n"


def send_brief(
    workspace: Workspace, caller: Caller, task: str, files: Sequence[str], agent_type: str, budget: int | None
) -> Reply:
    """Build a brief and deliver it as a counted, recorded reply. A failure is returned as an error reply."""
    started = time.perf_counter()
    allowed = workspace.sender.budget(None, workspace.config.briefs.budget)
    try:
        allowed = workspace.sender.budget(budget, allowed)
        compose = brief(workspace, caller, task, files, agent_type)
    except ContextError as error:
        compose = failing(error)
    arguments = {"task": task, "files": files, "agent_type": agent_type, "budget": budget}
    # Without a footer, since the text is handed on as it is.
    return workspace.sender.deliver(Call("brief", arguments, caller, allowed, started, footer=False), compose)


def brief(workspace: Workspace, caller: Caller, task: str, files: Sequence[str] = (), agent_type: str = "") -> Compose:
    """Gather what a brief needs, and return the function that words it within an allowance.

    The brief is for another model. So it holds nothing private, and what the caller's window was already sent is
    neither left out nor added to. Raises UsageError if the task is empty.
    """
    task = encodable(task).strip()
    if not task:
        raise UsageError("The task is empty. Say what the subagent is to do.")
    reader = caller._replace(principal=None, conversation="")
    root = workspace.live_for(caller).root
    paths = list(dict.fromkeys(from_root(root, file) or file for file in files))
    found = find_answer(workspace, reader, task, paths)
    matches = rules_for(workspace, reader, paths) if paths else []
    head = f"{task}\n"
    if paths:
        listed = encodable(", ".join(f"`{path}`" for path in paths))
        head += f"\nFiles: {listed}\n"
    gathered = _Brief(
        head,
        partial(rules_reply, matches) if matches else None,
        found.results if found.confident else [],
        SnippetRegistry(workspace, reader, agent_type, paths),
        workspace.config.budget.call_max,
    )
    gathered.registry.read_all()
    return gathered.compose


class _Brief(NamedTuple):
    """The material of one brief. The task and the snippets are never cut; rules and pointers shrink to fit."""

    head: str  # The task and its files.
    rules: Callable[[Allowance], Draft] | None
    results: list[FoundSection]
    registry: SnippetRegistry
    most_tokens: int  # The largest budget that could be asked for.

    @property
    def _rules_left_out(self) -> str:
        return _NO_RULES if self.rules else ""

    @property
    def _pointers_left_out(self) -> str:
        return _NO_POINTERS if self.results else ""

    def compose(self, allowance: Allowance) -> Draft:
        """Word the fullest brief that fits. Raises if the shortest does not, or if a snippet cannot be read."""
        allowance = allowance._replace(was_sent=lambda _key: False)
        needed = self.registry.completing(self._least)
        text = self._least(needed)
        if not allowance.fits(text):
            raise self._too_small(text, allowance)
        snippets = needed
        rules = NOTHING
        shown: list[FoundSection] = []
        left = allowance.without(self.head + snippets_block(needed))
        spare = left.tokens
        # Rules and pointers may call for further snippets, and then give way to them.
        while spare > 0:
            some_rules, some_results = self._extras(left._replace(tokens=spare))
            render = partial(self._text, allowance, some_rules.text, some_results)
            carried = self.registry.completing(render)
            whole = render(carried)
            if allowance.fits(whole):
                text = whole
                snippets = carried
                rules = some_rules
                shown = some_results
                break
            spare -= max(allowance.count(whole) - allowance.tokens, spare // 8, 5)
        if self.registry.problems:
            raise NotFoundError(f"{' '.join(self.registry.problems)} `context-mcp check` gives the line to mend.")
        sections = [*rules.meta.get("sections", ()), *(describe(result, allowance) for result in shown)]
        return Draft(text, {**rules.meta, "sections": sections, "snippets": [snippet.name for snippet in snippets]})

    def _extras(self, allowance: Allowance) -> tuple[Draft, list[FoundSection]]:
        """Share an allowance between rules and pointers. Returns the worded rules, and the sections to point at."""

        def most(within: Allowance) -> list[FoundSection]:
            return self.results[: within.most(len(self.results), lambda n: self._pointers(allowance, self.results[:n]))]

        rules = NOTHING
        left = allowance.without(self._pointers(allowance, most(allowance.share(_POINTERS_SHARE))) + "\n")
        if self.rules and left.tokens >= _LEAST_RULES_TOKENS:
            rules = self.rules(left)
        return rules, most(allowance.without(f"\n{rules.text or self._rules_left_out}"))

    def _least(self, snippets: list[RequiredSnippet]) -> str:
        """Word the shortest brief possible: the task and the snippets alone."""
        return self.head + self._rules_left_out + snippets_block(snippets) + self._pointers_left_out

    def _text(
        self, allowance: Allowance, rules: str, shown: list[FoundSection], snippets: list[RequiredSnippet]
    ) -> str:
        governing = f"\n{rules.rstrip()}\n" if rules else self._rules_left_out
        return self.head + governing + snippets_block(snippets) + self._pointers(allowance, shown)

    def _pointers(self, allowance: Allowance, shown: list[FoundSection]) -> str:
        if not shown:
            return self._pointers_left_out
        lines = (pointer_line(result, allowance) for result in shown)
        left_out = len(self.results) - len(shown)
        more = [f"{left_out} more: route(task)."] if left_out else []
        return "\n".join(["\nThese sections bear on the task. page(section) reads one.", *lines, *more]) + "\n"

    def _too_small(self, least: str, allowance: Allowance) -> UsageError:
        """Make the error that says how large a budget the shortest brief needs."""
        tokens = allowance.count(least) + allowance.budget - allowance.tokens
        if tokens <= allowance.budget:
            return UsageError(f"The task and its snippets are over {allowance.size.bytes:,} bytes. Shorten the task.")
        remedy = "Raise budget.call_max too, or" if tokens > self.most_tokens else "Raise the budget, or"
        return UsageError(
            f"The task and its snippets are never cut, so the minimum is {tokens} tokens. {remedy} shorten the task."
        )
