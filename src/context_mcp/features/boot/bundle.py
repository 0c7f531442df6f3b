"""The boot bundle: which parts it has, in what order, and the same text on every surface."""

import os
import re
from functools import partial

from context_mcp.base.caller import Caller
from context_mcp.base.clients import Client, client_named
from context_mcp.base.errors import ContextError, NotFoundError
from context_mcp.core.delivery.allowance import Allowance, Draft, size_for
from context_mcp.core.delivery.sender import Compose
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.commands import source_parts, sources_for, untrusted_sources
from context_mcp.features.boot.deadline import OutOfTimeError, finish_within
from context_mcp.features.boot.entries import rule_parts, static_parts
from context_mcp.features.boot.memories import live_parts
from context_mcp.features.boot.parts import INDEX, Part, bullets, fit
from context_mcp.features.boot.plan import plan_part
from context_mcp.features.boot.routing_table import routing_table, usage
from context_mcp.features.boot.self_test import devices, self_test
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree.snapshot import Tree

_HOOK_TREE_SECONDS = 12  # A start hook that waits much longer for the tree is ended with no bundle at all.


def bundle(workspace: Workspace, caller: Caller, part: str = "", *, lean: bool = False) -> Compose:
    """The whole bundle, a subagent's lean one, or one part. All is gathered here, outside the exit's transaction."""
    parts = _parts(workspace, caller, lean=lean)
    if part:
        return _page(workspace, caller, parts, part)
    if not lean:
        parts += source_parts(workspace, caller, sources_for(workspace, caller))

    def compose(allowance: Allowance) -> Draft:
        common = _common_room(workspace, caller, allowance)
        # The estimate leans high, so only an odd text is fitted twice.
        while (draft := fit(parts, common)).text and not allowance.fits(draft.text):
            common = common._replace(tokens=common.tokens * 9 // 10)
        return draft._replace(keys=["boot", *draft.keys]) if draft.text else draft

    return compose


def _parts(workspace: Workspace, caller: Caller, *, lean: bool) -> list[Part]:
    """In order of priority. Live sources come after these."""

    def look(tree: Tree | None) -> tuple[Tree | None, set[str], Part]:
        loaded = loaded_by(client_named(caller.client), tree) if tree else set()
        return tree, loaded, routing_table(tree, loaded, lean=lean)

    live, problems = workspace.live_for(caller), []
    read = partial(live.read, look, sweep=True)
    try:
        tree, loaded, table = finish_within(_HOOK_TREE_SECONDS, read) if caller.hurried else read()
    except OutOfTimeError:
        (tree, loaded, table), problems = look(None), ["The routing table took too long to read, and is left out."]
    except ContextError as error:
        (tree, loaded, table), problems = look(None), [str(error)]
    static, missing = static_parts(workspace, caller, loaded, lean=lean)
    rules, unindexed = rule_parts(workspace, caller)
    problems += unindexed
    if lean:
        return [usage(opens=True), *rules, _problems(problems + missing), *static, table]
    remembered, unread = live_parts(workspace, caller)
    problems += missing + unread + untrusted_sources(workspace, caller)
    opening = [self_test(workspace, caller, tree), usage(), *rules, plan_part(workspace, caller)]
    return [*opening, devices(workspace, caller, tree), _problems(problems), *static, table, *remembered]


def _problems(lines: list[str]) -> Part:
    return Part("problems", bullets("Problems", lines), 0.15)


def _common_room(workspace: Workspace, caller: Caller, allowance: Allowance) -> Allowance:
    """What every surface can count and carry: a hook has no vocabulary, and a client cuts its text."""
    config, client = workspace.config, client_named(caller.client)
    allowance = allowance._replace(count=TokenCounter(None, config.token_scale))
    if allowance.budget > config.budget.boot:
        return allowance
    size = allowance.size._replace(bytes=min(allowance.size.bytes, client.hook_bytes, size_for(client.name).bytes))
    return allowance._replace(tokens=min(allowance.tokens, client.hook_tokens), size=size)


def _page(workspace: Workspace, caller: Caller, parts: list[Part], asked: str) -> Compose:
    sources = sources_for(workspace, caller)
    names = [f"boot:{name}" for name in (*(part.name for part in parts), *(source.name for source in sources))]
    known = {part.name: part for part in (*parts, Part(INDEX, bullets("Parts of the boot bundle, for page", names)))}
    continued = None if asked in known else re.fullmatch(r"(.+)~([1-9][0-9]{0,8})", asked)
    name, first = (continued[1], int(continued[2]) - 1) if continued else (asked, 0)
    ran = source_parts(workspace, caller, [source for source in sources if source.name == name])
    part = ran[0] if ran else known.get(name)
    if part is None:
        raise NotFoundError(f"The boot bundle has no part named {name[:80]!r}. Pass one of: {', '.join(names)}")

    def compose(allowance: Allowance) -> Draft:
        notice = f"{part.notice}\n" if part.notice else ""
        draft = part.body.page(allowance.without(notice), name, first)
        return draft._replace(text=notice + draft.text)

    return compose


def loaded_by(client: Client, tree: Tree) -> set[str]:
    """Its entry files, and all that they import."""
    present = [name for name in client.entry_files if os.path.exists(os.path.join(tree.root, name))]
    paths = {tree.listing.real(name) for name in present or [client.fallback_entry]} & tree.files.keys()
    found = set(paths)
    for _ in range(tree.listing.scope.import_depth * client.expands_imports):
        targets = (pair for path in paths if path in tree.files for pair in tree.targets(path))
        paths = {target.path for one, target in targets if one.form == "import" and target.exact} - found
        found |= paths
    return found
