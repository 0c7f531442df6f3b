"""Add to an opened manifest the documents that it `needs`, and report anything that it `requires` and lacks."""

import re
import sys
from typing import NamedTuple

from context_mcp.base.accents import as_on_disk
from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError, RefusedError
from context_mcp.base.hints import page_call
from context_mcp.core.delivery.allowance import Allowance, Draft, Size
from context_mcp.core.delivery.excerpt import Excerpt, excerpt, line_range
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
    """Wrap `manifest`, which writes an opened manifest, so that warnings and the needed documents follow it.

    Each need is sent whole or not at all. One that does not fit is given as a `page` call.
    """
    document = opened.document
    if document is None or not (_need_names(document) or required(document.front)):
        return manifest

    def read(tree: Tree) -> tuple[Tree, list[_Need], list[str]]:
        return tree, *_gather(tree, document, caller)

    tree, needs, problems = workspace.live_for(caller).read(read)
    warnings = missing_for(workspace, caller, tree, document.path) + problems

    def compose(allowance: Allowance) -> Draft:
        notes = _fit_lines([allowance.hint(line) for line in warnings], allowance.share(_NOTES_SHARE), "warnings")
        allowance = allowance.without(notes)
        # Every need starts as a pointer. Those that fit whole then trade it for their text.
        pointers = {need.id: _pointer(need, allowance) for need in needs}
        reserved = _fit_lines(list(pointers.values()), allowance.share(_NOTES_SHARE), "needs")
        draft = manifest(_for_manifest(document, needs, allowance.without(reserved)))
        draft = draft._replace(text=draft.text + notes)
        allowance = allowance.without(draft.text.removesuffix(notes))
        for need in needs:
            others = [line for other, line in pointers.items() if other != need.id]
            left = allowance.without(min("".join(f"{line}\n" for line in others), reserved, key=len))
            found = _whole(need, left, draft)
            if found is None:
                continue
            if found.repeated:
                pointers[need.id] = f"Needs {need.id}: already sent."
                continue
            block = _block(need, found)
            if left.fits(block):
                del pointers[need.id]
                allowance = allowance.without(block)
                draft = draft._replace(
                    text=draft.text + block,
                    meta=draft.meta | {"sections": [*draft.meta.get("sections", ()), *found.sections]},
                    keys=[*draft.keys, *found.keys],
                    private=draft.private or need.span.private,
                )
        return draft._replace(text=draft.text + _fit_lines(list(pointers.values()), allowance, "needs"))

    return compose


def _need_names(document: Document) -> list[str]:
    """Return the names under `needs` in a document's front matter, which is a list or one line with commas."""
    value = document.front.values.get("needs") or document.front.values.get("metadata.needs") or []
    items = value.split(",") if isinstance(value, str) else value
    return [item.strip() for item in items if item.strip()]


def _gather(tree: Tree, manifest: Document, caller: Caller) -> tuple[list[_Need], list[str]]:
    """Return the manifest's needs, then theirs in turn, and a line for each that cannot be met."""
    needs: dict[str, _Need] = {}
    problems = []
    pending = [(manifest.path, name) for name in _need_names(manifest)]
    for position, (source, name) in enumerate(pending):
        if position == _MOST_NEEDS:
            problems.append(f"Only {_MOST_NEEDS} needs are followed. For the rest: {page_call(source)}")
            break
        try:
            path, selector = _resolve(tree, source, name)
            if tree.files[path].private and not caller.sees_private_files:
                raise RefusedError("it is private.")
            if path == manifest.path or path + selector in needs:
                continue
            span = select(tree.document(path), selector, tree.files[path].private)
        except ContextError as error:
            whose = "" if source == manifest.path else f" of {source}"
            problems.append(f"Unmet need {shorten(name, 80)}{whose}: {error}")
            continue
        needs[path + selector] = _Need(path + selector, span)
        if not selector and not span.private:
            pending += [(path, further) for further in _need_names(span.document)]
    return list(needs.values()), problems


def _resolve(tree: Tree, source: str, name: str) -> tuple[str, str]:
    """Return the path and the `#anchor` that `name` means in the document `source`.

    It may be a path from that document, a path from the root, or an expert's name. Raises a ContextError if it is none.
    """
    target, mark, anchor = re.sub(r"^(?:skill|expert):\s*|^@", "", name).partition("#")
    if not target:
        return source, mark + anchor
    folder = folder_of(source)
    bases = [""] if target.startswith("/") else [folder, ""]
    spelled = [join(base, target.replace("\\", "/").lstrip("/")) for base in bases]
    paths = [tree.listing.real(as_on_disk(tree.root, path)) for path in spelled if path is not None]
    if not paths:
        raise RefusedError("it is outside the root.")
    experts = [expert.manifest for expert in tree.experts.named(target)]
    siblings = [path for path in experts if folder_of(folder_of(path)) == folder_of(folder)]
    unique = experts if len(experts) == 1 else siblings
    guides = [guide for path in paths for guide in tree.guides(path)]
    for path in (*paths, *unique, *(f"{path}.md" for path in paths), *guides):
        if path in tree.files:
            return path, mark + anchor
    if len(experts) > 1:
        raise NotFoundError(f"it is ambiguous: {', '.join(experts[:3])}.")
    raise NotFoundError("no document or expert of that name is served.")


def _for_manifest(document: Document, needs: list[_Need], allowance: Allowance) -> Allowance:
    """Return the manifest's own allowance. Needs may shorten its listing of files, but never its text.

    The text is sure of half of what the manifest gets, so the allowance stays at twice the text's cost or more.
    """
    texts = (f"{need.id}\n{_text(need)}" for need in needs)
    cost = sum(allowance.count(text) for text in texts if allowance.fits(text))
    least = max(allowance.tokens // 3, 2 * allowance.count(document.text[: allowance.most_characters]) + _HEADER_TOKENS)
    return allowance._replace(tokens=min(allowance.tokens, max(least, allowance.tokens - cost - _HEADER_TOKENS)))


def _whole(need: _Need, allowance: Allowance, draft: Draft) -> Excerpt | None:
    """Return a need's text, less what the window or this reply already holds; or None if no reply could hold it."""
    if need.span.end - need.span.start > _LONGEST_CHARACTERS:
        return None
    ample = allowance._replace(tokens=sys.maxsize, size=Size(sys.maxsize, sys.maxsize))
    return excerpt(need.span, ample._replace(was_sent=lambda key: key in draft.keys or allowance.was_sent(key)))


def _block(need: _Need, found: Excerpt) -> str:
    """Return a need's text under a line that says where it is from."""
    return f"\nNeeds {need.id}, lines {line_range(need.span, found.pieces)}:\n{found.rendered}"


def _pointer(need: _Need, allowance: Allowance) -> str:
    """Return the line that stands for a need which is not shown."""
    return allowance.hint(f"Needs, not shown: {page_call(need.id)} ({allowance.count.cost(_text(need))})")


def _text(need: _Need) -> str:
    return need.span.document.text[need.span.start : need.span.end]


def _fit_lines(lines: list[str], allowance: Allowance, what: str) -> str:
    """Return as many of `lines` as fit, and a count of the rest, which are called `what`."""

    def render(count: int) -> str:
        shown = lines[:count]
        if count < len(lines):
            shown.append(allowance.hint(f"{len(lines) - count} more {what}: raise budget."))
        return "".join(f"{line}\n" for line in shown)

    return render(allowance.most(len(lines), render))
