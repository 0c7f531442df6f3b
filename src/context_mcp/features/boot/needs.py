"""Add to an opened manifest the documents that it `needs`, and report anything that it `requires` and lacks."""

import sys

from context_mcp.base.caller import Caller
from context_mcp.base.hints import page_call
from context_mcp.core.delivery.allowance import Allowance, Draft, Size
from context_mcp.core.delivery.excerpt import Excerpt, excerpt, line_range
from context_mcp.core.delivery.sender import Compose
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.need_lookup import Need, NeedLookup
from context_mcp.features.boot.requirements.check import missing_for
from context_mcp.routing.browse import OpenedManifest
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.requirements import required

_LONGEST_CHARACTERS = 100_000
_NOTES_SHARE = 0.25
_HEADER_TOKENS = 60


def with_needs(workspace: Workspace, caller: Caller, opened: OpenedManifest, manifest: Compose) -> Compose:
    """Wrap `manifest`, which writes an opened manifest, so that warnings and the needed documents follow it.

    Each need is sent whole or not at all. One that does not fit is given as a `page` call.
    """
    document = opened.document
    if document is None:
        return manifest
    warnings = []
    if not opened.source and required(document.front):  # Someone else's manifest must cause no probe.
        tree = workspace.live_for(caller).read(lambda tree: tree)
        warnings = missing_for(workspace, caller, tree, document.path)
    lookup = NeedLookup(workspace, caller)
    lookup.gather(document, opened.source)
    needs = lookup.needs
    warnings += lookup.problems
    if not (needs or warnings):
        return manifest

    def compose(allowance: Allowance) -> Draft:
        notes = _fit_lines([allowance.hint(line) for line in warnings], allowance.share(_NOTES_SHARE), "warnings")
        allowance = allowance.without(notes)
        # Every need starts as a pointer. Those that fit whole then trade it for their text.
        pointers = {need.id: _pointer(need, allowance) for need in needs}
        reserved = _fit_lines(list(pointers.values()), allowance.share(_NOTES_SHARE), "needs")
        draft = manifest(_for_manifest(document, needs, allowance.without(reserved)))
        draft = draft._replace(text=draft.text + notes, private=draft.private or lookup.has_personal)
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


def _for_manifest(document: Document, needs: list[Need], allowance: Allowance) -> Allowance:
    """Return the manifest's own allowance. Needs may shorten its listing of files, but never its text.

    The text is sure of half of what the manifest gets, so the allowance stays at twice the text's cost or more.
    """
    texts = (f"{need.id}\n{_text(need)}" for need in needs)
    cost = sum(allowance.count(text) for text in texts if allowance.fits(text))
    least = max(allowance.tokens // 3, 2 * allowance.count(document.text[: allowance.most_characters]) + _HEADER_TOKENS)
    return allowance._replace(tokens=min(allowance.tokens, max(least, allowance.tokens - cost - _HEADER_TOKENS)))


def _whole(need: Need, allowance: Allowance, draft: Draft) -> Excerpt | None:
    """Return a need's text, less what the window or this reply already holds; or None if no reply could hold it."""
    if need.span.end - need.span.start > _LONGEST_CHARACTERS:
        return None
    ample = allowance._replace(tokens=sys.maxsize, size=Size(sys.maxsize, sys.maxsize))
    return excerpt(need.span, ample._replace(was_sent=lambda key: key in draft.keys or allowance.was_sent(key)))


def _block(need: Need, found: Excerpt) -> str:
    """Return a need's text under a line that says where it is from."""
    return f"\nNeeds {need.id}, lines {line_range(need.span, found.pieces)}:\n{found.rendered}"


def _pointer(need: Need, allowance: Allowance) -> str:
    """Return the line that stands for a need which is not shown."""
    return allowance.hint(f"Needs, not shown: {page_call(need.id)} ({allowance.count.cost(_text(need))})")


def _text(need: Need) -> str:
    return need.span.document.text[need.span.start : need.span.end]


def _fit_lines(lines: list[str], allowance: Allowance, what: str) -> str:
    """Return as many of `lines` as fit, and a count of the rest, which are called `what`."""

    def render(count: int) -> str:
        shown = lines[:count]
        if count < len(lines):
            shown.append(allowance.hint(f"{len(lines) - count} more {what}: raise budget."))
        return "".join(f"{line}\n" for line in shown)

    return render(allowance.most(len(lines), render))
