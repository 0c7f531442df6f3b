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
from context_mcp.features.briefs.snippets import Registry, Required, joined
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
    started, allowed = time.perf_counter(), workspace.sender.budget(None, workspace.config.briefs.budget)
    try:
        allowed = workspace.sender.budget(budget, allowed)
        compose = brief(workspace, caller, task, files, agent_type)
    except ContextError as error:
        compose = failing(error)
    arguments = {"task": task, "files": files, "agent_type": agent_type, "budget": budget}
    # Without a footer, since the text is handed on as it is.
    return workspace.sender.deliver(Call("brief", arguments, caller, allowed, started, footer=False), compose)


def brief(workspace: Workspace, caller: Caller, task: str, files: Sequence[str] = (), agent_type: str = "") -> Compose:
    """For another model: it holds nothing private, and neither heeds nor marks what the caller's window was sent."""
    if not (task := encodable(task).strip()):
        raise UsageError("The task is empty. Say what the subagent is to do.")
    reader, root = caller._replace(principal=None, conversation=""), workspace.live_for(caller).root
    paths = list(dict.fromkeys(from_root(root, file) or file for file in files))
    found = find_answer(workspace, reader, task, paths)
    matches = rules_for(workspace, reader, paths) if paths else []
    listed = encodable(", ".join(f"`{path}`" for path in paths))
    gathered = _Brief(
        f"{task}\n" + f"\nFiles: {listed}\n" * bool(paths),
        partial(rules_reply, matches) if matches else None,
        found.results if found.confident else [],
        Registry(workspace, reader, agent_type, paths),
        workspace.config.budget.call_max,
    )
    gathered.registry.read_all()
    return gathered.compose


class _Brief(NamedTuple):
    head: str
    rules: Callable[[Allowance], Draft] | None
    results: list[FoundSection]
    registry: Registry
    most_tokens: int

    def compose(self, allowance: Allowance) -> Draft:
        allowance = allowance._replace(was_sent=lambda _key: False)
        needed = self.registry.completing(self._least)
        if not allowance.fits(least := self._least(needed)):
            raise self._too_small(least, allowance)
        snippets, text, rules, shown = needed, least, NOTHING, list[FoundSection]()
        spare = allowance.without(self.head + joined(needed)).tokens
        # Rules and pointers may call for further snippets, and then give way to them.
        while spare > 0:
            some_rules, some = self._extras(allowance.without(self.head + joined(needed))._replace(tokens=spare))
            render = partial(self._text, allowance, some_rules.text, some)
            carried = self.registry.completing(render)
            if allowance.fits(whole := render(carried)):
                snippets, text, rules, shown = carried, whole, some_rules, some
                break
            spare -= max(allowance.count(whole) - allowance.tokens, spare // 8, 5)
        if self.registry.problems:
            raise NotFoundError(f"{' '.join(self.registry.problems)} `context-mcp check` gives the line to mend.")
        sections = [*rules.meta.get("sections", ()), *(describe(result, allowance) for result in shown)]
        return Draft(text, {**rules.meta, "sections": sections, "snippets": [one.name for one in snippets]})

    def _extras(self, allowance: Allowance) -> tuple[Draft, list[FoundSection]]:
        def most(within: Allowance) -> list[FoundSection]:
            return self.results[: within.most(len(self.results), lambda n: self._pointers(allowance, self.results[:n]))]

        rules = NOTHING
        left = allowance.without(self._pointers(allowance, most(allowance.share(_POINTERS_SHARE))) + "\n")
        if self.rules and left.tokens >= _LEAST_RULES_TOKENS:
            rules = self.rules(left)
        return rules, most(allowance.without(f"\n{rules.text or _NO_RULES * bool(self.rules)}"))

    def _least(self, snippets: list[Required]) -> str:
        return self.head + _NO_RULES * bool(self.rules) + joined(snippets) + _NO_POINTERS * bool(self.results)

    def _text(self, allowance: Allowance, rules: str, shown: list[FoundSection], snippets: list[Required]) -> str:
        governing = f"\n{rules.rstrip()}\n" if rules else _NO_RULES * bool(self.rules)
        return self.head + governing + joined(snippets) + self._pointers(allowance, shown)

    def _pointers(self, allowance: Allowance, shown: list[FoundSection]) -> str:
        if not shown:
            return _NO_POINTERS * bool(self.results)
        lines = (pointer_line(one, allowance) for one in shown)
        more = [f"{left} more: route(task)."] if (left := len(self.results) - len(shown)) else []
        return "\n".join(["\nThese sections bear on the task. page(section) reads one.", *lines, *more]) + "\n"

    def _too_small(self, least: str, allowance: Allowance) -> UsageError:
        tokens = allowance.count(least) + allowance.budget - allowance.tokens
        if tokens <= allowance.budget:
            return UsageError(f"The task and its snippets are over {allowance.size.bytes:,} bytes. Shorten the task.")
        remedy = "Raise budget.call_max too, or" if tokens > self.most_tokens else "Raise the budget, or"
        return UsageError(
            f"The task and its snippets are never cut, so the minimum is {tokens} tokens. {remedy} shorten the task."
        )
