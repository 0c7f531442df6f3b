"""Build a subagent's brief: the task, the rules for its files, the mandatory snippets, and passages."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError, UsageError
from context_mcp.base.files import encodable
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.delivery.route_reply import RouteReply
from context_mcp.core.delivery.sender import Call, Compose, failing
from context_mcp.core.lookup import find_answer
from context_mcp.core.workspace import Workspace
from context_mcp.features.briefs.snippets import RequiredSnippet, SnippetRegistry, sections_sent, snippets_block
from context_mcp.features.rules.api import rules_for, rules_reply
from context_mcp.routing.locate import from_root

_SECTIONS_SHARE = 0.25  # Of what the task and the snippets leave.
_LEAST_RULES_TOKENS = 60
_NO_RULES = "\nRules left out for room: route(task, files) gives them.\n"
_SECTIONS_TITLE = "\nThese sections bear on the task.\n"
_NO_SECTIONS = "\nSections left out for room: route(task) gives them.\n"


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
        RouteReply(found._replace(experts=[])) if found.confident and found.results else None,
        SnippetRegistry(workspace, reader, agent_type, paths),
        workspace.config.budget.call_max,
    )
    gathered.registry.read_all()
    return gathered.compose


class _Brief(NamedTuple):
    """The material of one brief. The task and the snippets are never cut; rules and passages shrink to fit."""

    head: str  # The task and its files.
    rules: Callable[[Allowance], Draft] | None
    sections: RouteReply | None
    registry: SnippetRegistry
    most_tokens: int  # The largest budget that could be asked for.

    @property
    def _rules_left_out(self) -> str:
        return _NO_RULES if self.rules else ""

    @property
    def _sections_left_out(self) -> str:
        return _NO_SECTIONS if self.sections else ""

    def compose(self, allowance: Allowance) -> Draft:
        """Word the fullest brief that fits. Raises if the shortest does not, or if a snippet cannot be read."""
        allowance = allowance._replace(was_sent=lambda _key: False)
        needed = self.registry.completing(self._least)
        text = self._least(needed)
        if not allowance.fits(text):
            raise self._too_small(text, allowance)
        snippets = needed
        rules = sections = NOTHING
        left = allowance.without(self.head + snippets_block(needed))
        spare = left.tokens
        # Rules and sections may call for further snippets, and then give way to them.
        while spare > 0:
            some_rules, some_sections = self._extras(left._replace(tokens=spare))
            render = partial(self._text, some_rules.text, some_sections.text)
            carried = self.registry.completing(render)
            whole = render(carried)
            if allowance.fits(whole):
                text = whole
                snippets = carried
                rules = some_rules
                sections = some_sections
                break
            spare -= max(allowance.count(whole) - allowance.tokens, spare // 8, 5)
        if self.registry.problems:
            raise NotFoundError(f"{' '.join(self.registry.problems)} `context-mcp check` gives the line to mend.")
        described = [*rules.meta.get("sections", ()), *sections.meta.get("sections", ())]
        meta = {**rules.meta, "sections": described, "snippets": [snippet.name for snippet in snippets]}
        return Draft(text, meta, unlisted=sections_sent(snippets, allowance))

    def _extras(self, allowance: Allowance) -> tuple[Draft, Draft]:
        """Share an allowance between rules and sections, and word both. The rules leave a share for the sections."""
        rules = NOTHING
        held_back = self._sections(allowance.share(_SECTIONS_SHARE)).text or self._sections_left_out
        left = allowance.without(f"{held_back}\n")
        if self.rules and left.tokens >= _LEAST_RULES_TOKENS:
            rules = self.rules(left)
        return rules, self._sections(allowance.without(f"\n{rules.text or self._rules_left_out}"))

    def _sections(self, allowance: Allowance) -> Draft:
        """Word the sections that bear on the task, with their best passages; NOTHING if not one can be named."""
        if self.sections is None:
            return NOTHING
        draft = self.sections.compose(allowance.without(_SECTIONS_TITLE))
        return draft._replace(text=_SECTIONS_TITLE + draft.text) if draft.meta["sections"] else NOTHING

    def _least(self, snippets: list[RequiredSnippet]) -> str:
        """Word the shortest brief possible: the task and the snippets alone."""
        return self._text("", "", snippets)

    def _text(self, rules: str, sections: str, snippets: list[RequiredSnippet]) -> str:
        governing = f"\n{rules.rstrip()}\n" if rules else self._rules_left_out
        return self.head + governing + snippets_block(snippets) + (sections or self._sections_left_out)

    def _too_small(self, least: str, allowance: Allowance) -> UsageError:
        """Make the error that says how large a budget the shortest brief needs."""
        tokens = allowance.count(least) + allowance.budget - allowance.tokens
        if tokens <= allowance.budget:
            return UsageError(f"The task and its snippets are over {allowance.size.bytes:,} bytes. Shorten the task.")
        remedy = "Raise budget.call_max too, or" if tokens > self.most_tokens else "Raise the budget, or"
        return UsageError(
            f"The task and its snippets are never cut, so the minimum is {tokens} tokens. {remedy} shorten the task."
        )
