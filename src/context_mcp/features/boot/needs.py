"""Add to an opened manifest what it `needs`, and the devices that it `requires` in vain."""

import re
import sys
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError, RefusedError
from context_mcp.core.delivery.allowance import Allowance, Draft, Size
from context_mcp.core.delivery.excerpt import Excerpt, excerpt, lines_of
from context_mcp.core.delivery.sender import Compose
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.requirements.check import missing_for
from context_mcp.routing.browse import OpenedManifest
from context_mcp.routing.locate import Span, select
from context_mcp.tree.conventions import folder_of
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.requirements import required
from context_mcp.tree.resolver import join
from context_mcp.tree.snapshot import Tree

_MOST_NEEDS = 50
_LONGEST_CHARACTERS = 100_000
_NOTES_SHARE = 0.25
_HEADER_TOKENS = 60


class _Need(NamedTuple):
    id: str
    span: Span


def with_needs(workspace: Workspace, caller: Caller, opened: OpenedManifest, manifest: Compose) -> Compose:
    document = opened.document
    if document is None or not (_named(document) or required(document.front)):
        return manifest
    tree, (needs, faults) = workspace.live_for(caller).read(lambda tree: (tree, _gather(tree, document, caller)))
    warnings = missing_for(workspace, caller, tree, document.path) + faults

    def compose(allowance: Allowance) -> Draft:
        notes = _fitted(warnings, allowance.share(_NOTES_SHARE), "warnings")
        allowance = allowance.without(notes)
        pointers = {need.id: _pointer(need, allowance) for need in needs}
        reserved = _fitted(list(pointers.values()), allowance.share(_NOTES_SHARE), "needs")
        draft = manifest(_for_manifest(document, needs, allowance.without(reserved)))
        draft = draft._replace(text=draft.text + notes)
        allowance = allowance.without(draft.text.removesuffix(notes))
        for need in needs:
            others = [line for one, line in pointers.items() if one != need.id]
            left = allowance.without(min("".join(f"{line}\n" for line in others), reserved, key=len))
            if (found := _whole(need, left, draft)) is None:
                continue
            if found.repeated:
                pointers[need.id] = f"Needs {need.id}: already sent."
            elif left.fits(block := _block(need, found)):
                del pointers[need.id]
                allowance = allowance.without(block)
                draft = draft._replace(
                    text=draft.text + block,
                    meta=draft.meta | {"sections": [*draft.meta.get("sections", ()), *found.sections]},
                    keys=[*draft.keys, *found.keys],
                    private=draft.private or need.span.private,
                )
        return draft._replace(text=draft.text + _fitted(list(pointers.values()), allowance, "needs"))

    return compose


def _named(document: Document) -> list[str]:
    """A list, or one line with commas."""
    value = document.front.values.get("needs") or document.front.values.get("metadata.needs") or []
    return [name for item in (value.split(",") if isinstance(value, str) else value) if (name := item.strip())]


def _gather(tree: Tree, manifest: Document, caller: Caller) -> tuple[list[_Need], list[str]]:
    """Its own needs first, then theirs; and a line for each that cannot be met."""
    needs: dict[str, _Need] = {}
    faults = []
    pending = [(manifest.path, name) for name in _named(manifest)]
    for position, (source, name) in enumerate(pending):
        if position == _MOST_NEEDS:
            faults.append(f'Only {_MOST_NEEDS} needs are followed. For the rest: page("{source}")')
            break
        try:
            path, selector = _resolve(tree, source, name)
            if tree.files[path].private and not caller.sees_private_files:
                raise RefusedError("it is private.")
            if path == manifest.path or path + selector in needs:
                continue
            span = select(tree.document(path), selector, tree.files[path].private)
        except ContextError as error:
            faults.append(f"Unmet need {shorten(name, 80)}{f' of {source}' * (source != manifest.path)}: {error}")
            continue
        needs[path + selector] = _Need(path + selector, span)
        if not selector and not span.private:
            pending += [(path, one) for one in _named(span.document)]
    return list(needs.values()), faults


def _resolve(tree: Tree, source: str, name: str) -> tuple[str, str]:
    """A served file, and the section of it. A path from the manifest, a path from the root, or an expert's name."""
    target, mark, anchor = re.sub(r"^(?:skill|expert):\s*|^@", "", name).partition("#")
    if not target:
        return source, mark + anchor
    folder = folder_of(source)
    spelled = [join(base, target.replace("\\", "/").lstrip("/")) for base in (folder, "")[target.startswith("/") :]]
    paths = [tree.listing.real(path) for path in spelled if path is not None]
    if not paths:
        raise RefusedError("it is outside the root.")
    experts = [expert.manifest for expert in tree.experts.named(target)]
    siblings = [path for path in experts if folder_of(folder_of(path)) == folder_of(folder)]
    unique = siblings or (experts if len(experts) == 1 else [])
    guides = [guide for path in paths for guide in tree.guides(path)]
    for path in (*paths, *unique, *(f"{path}.md" for path in paths), *guides):
        if path in tree.files:
            return path, mark + anchor
    if len(experts) > 1:
        raise NotFoundError(f"it is ambiguous: {', '.join(experts[:3])}.")
    raise NotFoundError("no document or expert of that name is served.")


def _for_manifest(document: Document, needs: list[_Need], allowance: Allowance) -> Allowance:
    """Needs take room from a long listing, never from the manifest's text, which is sure of half of what it gets."""
    cost = sum(allowance.count(text) for need in needs if allowance.fits(text := f"{need.id}\n{_text(need)}"))
    least = max(allowance.tokens // 3, 2 * allowance.count(document.text[: allowance.most_characters]) + _HEADER_TOKENS)
    return allowance._replace(tokens=min(allowance.tokens, max(least, allowance.tokens - cost - _HEADER_TOKENS)))


def _whole(need: _Need, allowance: Allowance, draft: Draft) -> Excerpt | None:
    """All of a need, less what the window or this reply holds already. None if no reply could have held it."""
    if need.span.end - need.span.start > _LONGEST_CHARACTERS:
        return None
    ample = allowance._replace(tokens=sys.maxsize, size=Size(sys.maxsize, sys.maxsize))
    return excerpt(need.span, ample._replace(was_sent=lambda key: key in draft.keys or allowance.was_sent(key)))


def _block(need: _Need, found: Excerpt) -> str:
    lines = f"{lines_of(need.span, found.pieces[0])[0]}-{lines_of(need.span, found.pieces[-1])[1]}"
    return f"\nNeeds {need.id}, lines {lines}:\n{found.rendered}"


def _pointer(need: _Need, allowance: Allowance) -> str:
    return f'Needs, not shown: page("{need.id}") ({allowance.count.cost(_text(need))})'


def _text(need: _Need) -> str:
    return need.span.document.text[need.span.start : need.span.end]


def _fitted(lines: list[str], allowance: Allowance, what: str) -> str:
    def render(count: int) -> str:
        more = [f"{len(lines) - count} more {what}: raise budget."] * (count < len(lines))
        return "".join(f"{line}\n" for line in (*lines[:count], *more))

    return render(allowance.most(len(lines), render))
