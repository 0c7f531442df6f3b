"""Assemble the boot bundle: which parts it has, and in what order. Its text is the same on every surface."""

import re
from functools import partial

from context_mcp.base.caller import Caller
from context_mcp.base.clients import client_named
from context_mcp.base.deadline import OutOfTimeError, finish_within
from context_mcp.base.errors import ContextError, NotFoundError
from context_mcp.core.delivery.allowance import Allowance, Draft, size_for
from context_mcp.core.delivery.sender import Compose
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.commands import command_parts, commands_for, untrusted_commands
from context_mcp.features.boot.entries import is_local_user, rule_parts, static_parts
from context_mcp.features.boot.memories import memory_parts
from context_mcp.features.boot.parts import INDEX, Line, Lines, Part, fit
from context_mcp.features.boot.plan import plan_part
from context_mcp.features.boot.routing_table import has_routing_table, has_usage, routing_table, usage
from context_mcp.features.boot.self_test import requirements_part, self_test
from context_mcp.features.boot.source_part import source_parts
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree.preloaded import loaded_by
from context_mcp.tree.snapshot import Tree

_HOOK_TREE_SECONDS = 12  # A start hook that waits much longer for the tree is ended with no bundle at all.


def bundle(workspace: Workspace, caller: Caller, part: str = "", *, lean: bool = False, inherited: str = "") -> Compose:
    """Gather the bundle, and return a function that writes it within an allowance.

    Files, the store and commands are read here, so that the sender's transaction has only to fit the text.

    `part` names one part to serve by itself, and raises NotFoundError if there is no such part. `lean` asks for a
    subagent's bundle, which has no memory, no commands and nothing private. `inherited` is text that the subagent
    has from its parent: parts that it holds are left out.
    """
    parts = _parts(workspace, caller, lean=lean)
    if part:
        return _page(workspace, caller, parts, part)
    if not lean:
        parts += command_parts(workspace, caller, commands_for(workspace, caller))

    def compose(allowance: Allowance) -> Draft:
        common = _common_allowance(workspace, caller, allowance)
        new, inherited_keys = _without_inherited(parts, inherited, common)
        # The estimate leans high, so only an odd text is fitted twice.
        draft = fit(new, common)
        while draft.text and not allowance.fits(draft.text):
            common = common._replace(tokens=common.tokens * 9 // 10)
            draft = fit(new, common)
        if new and not draft.text:
            return draft
        return draft._replace(keys=["boot", *inherited_keys, *draft.keys])

    return compose


def _without_inherited(parts: list[Part], inherited: str, allowance: Allowance) -> tuple[list[Part], list[str]]:
    """Return the parts that a subagent still needs, and the window's keys for those that it has `inherited`."""
    if not has_usage(inherited):  # Every bundle has that line.
        return parts, []
    opening, *others = parts
    new: list[Part] = []
    keys: list[str] = []
    for part in others:
        draft = part.body.render(allowance).draft
        # The parent's routing table has the same rows in more words.
        if draft.text.strip() in inherited or (part.name == "routing" and has_routing_table(inherited)):
            keys += draft.keys
        else:
            new.append(part)
    return [opening, *new] if new else [], keys


def _parts(workspace: Workspace, caller: Caller, *, lean: bool) -> list[Part]:
    """Return every part but the boot commands, in order of priority."""
    client = client_named(caller.client)
    has_entry_files = not (lean and caller.agent in client.agents_without_entry_files)

    def look(tree: Tree | None) -> tuple[Tree | None, set[str], Part]:
        loaded = loaded_by(client, tree) if tree and has_entry_files else set()
        return tree, loaded, routing_table(tree, loaded, lean=lean)

    live = workspace.live_for(caller)
    problems = []
    read = partial(live.read, look, sweep=True)
    try:
        tree, loaded, table = finish_within(_HOOK_TREE_SECONDS, read) if caller.hurried else read()
    except OutOfTimeError:
        tree, loaded, table = look(None)
        problems = ["The routing table took too long to read, and is left out."]
    except ContextError as error:
        tree, loaded, table = look(None)
        problems = [str(error)]
    static, missing = static_parts(workspace, caller, loaded, lean=lean)
    rules, unindexed = rule_parts(workspace, caller)
    problems += unindexed
    sees_personal = is_local_user(workspace, caller) and not lean
    sources = source_parts(workspace, caller if sees_personal else caller._replace(principal=None))
    if lean:
        first = usage(opens=True, has_tools=caller.agent not in client.agents_without_tools)
        return [first, *rules, _problems_part([*map(Line, problems), *missing]), *static, table, *sources]
    remembered, unread = memory_parts(workspace, caller)
    lines = [*map(Line, problems), *missing, *map(Line, unread + untrusted_commands(workspace, caller))]
    opening = [self_test(workspace, caller, tree), usage(), *rules, plan_part(workspace, caller)]
    faults = [requirements_part(workspace, caller, tree), _problems_part(lines)]
    return [*opening, *faults, *static, table, *sources, *remembered]


def _problems_part(lines: list[Line]) -> Part:
    return Part("problems", Lines("Problems", [line._replace(text=f"- {line.text}") for line in lines]), 0.15)


def _common_allowance(workspace: Workspace, caller: Caller, allowance: Allowance) -> Allowance:
    """Reduce `allowance` to what a hook could count and carry, so that every surface gives the same text.

    A hook has no vocabulary, and clients cut its text. A call for more than `budget.boot` is not held to their limits.
    """
    config = workspace.config
    client = client_named(caller.client)
    allowance = allowance._replace(count=TokenCounter(None, config.token_scale))
    if allowance.budget > config.budget.boot:
        return allowance
    size = allowance.size._replace(bytes=min(allowance.size.bytes, client.hook_bytes, size_for(client.name).bytes))
    return allowance._replace(tokens=min(allowance.tokens, client.hook_tokens), size=size)


def _page(workspace: Workspace, caller: Caller, parts: list[Part], asked: str) -> Compose:
    """Return a function that writes the one part that was `asked` for.

    A boot command is run only if it is that part.
    """
    commands = commands_for(workspace, caller)
    names = [f"boot:{name}" for name in (*(part.name for part in parts), *(command.name for command in commands))]
    has_personal = any(part.is_personal for part in parts)
    index = Lines("Parts of the boot bundle, for page", [Line(f"- {name}", has_personal) for name in names])
    known = {part.name: part for part in (*parts, Part(INDEX, index))}
    name = asked
    first = 0
    continued = re.fullmatch(r"(.+)~([1-9][0-9]{0,8})", asked)  # `tasks~5` is the part `tasks` from its fifth line.
    if continued and asked not in known:
        name = continued[1]
        first = int(continued[2]) - 1
    ran = command_parts(workspace, caller, [command for command in commands if command.name == name])
    part = ran[0] if ran else known.get(name)
    if part is None:
        error = NotFoundError(f"The boot bundle has no part named {name[:80]!r}. Pass one of: {', '.join(names)}")
        error.is_private = has_personal
        raise error

    def compose(allowance: Allowance) -> Draft:
        notice = f"{part.notice}\n" if part.notice else ""
        draft = part.body.page(allowance.without(notice), name, first)
        return draft._replace(text=notice + draft.text)

    return compose
