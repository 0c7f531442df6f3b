"""Put a source's name before the ids and paths of what was found in it, so that each can be passed back to a tool."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from context_mcp.base.source_ids import qualified
from context_mcp.routing.answer import Answer, FoundExpert, FoundSection
from context_mcp.routing.inbound_links import Trigger
from context_mcp.tree.experts import Expert

if TYPE_CHECKING:  # A prompt's hook qualifies only answers.
    from context_mcp.routing.browse import Item, OpenedManifest
    from context_mcp.routing.locate import Span

_OFFERED = (
    r"(Nearest: |Pass one of: |Top-level experts: )(?!none\.)(.+?)(?= and \d+ more|\. route\(|\. open_manifest\(|$)"
)


def qualify_answer(found: Answer, source: str, *, is_personal: bool) -> Answer:
    """Return an answer from the tree of the source named `source`, as it is shown beside the root's."""

    def section(result: FoundSection) -> FoundSection:
        return result._replace(
            id=qualified(source, result.id),
            entry=result.entry._replace(path=qualified(source, result.entry.path)),
            trigger=_trigger(source, result.trigger),
            inbound=[link._replace(source=qualified(source, link.source)) for link in result.inbound],
            source=source,
            is_personal=is_personal,
        )

    def expert(result: FoundExpert) -> FoundExpert:
        ranked = result.ranked
        ranked = ranked._replace(expert=_expert(source, ranked.expert), trigger=_trigger(source, ranked.trigger))
        return FoundExpert(ranked, qualified(source, result.handle), result.manifest_text, source, is_personal)

    return found._replace(
        results=list(map(section, found.results)),
        further=list(map(section, found.further)),
        experts=list(map(expert, found.experts)),
        overview=[qualified(source, name) for name in found.overview],
        texts={qualified(source, path): text for path, text in found.texts.items()},
        has_personal=is_personal,
    )


def qualify_span(span: "Span", source: str, *, is_personal: bool) -> "Span":
    """Return a span of one of a source's files. A personal source's is private."""
    document = replace(span.document, path=qualified(source, span.document.path))
    return replace(span, document=document, source=source, private=is_personal)


def qualify_manifest(opened: "OpenedManifest", source: str, *, is_personal: bool) -> "OpenedManifest":
    """Return a place that was opened in a source."""

    def path(written: str) -> str:
        return written and qualified(source, written)

    def item(listed: "Item") -> "Item":
        if listed.kind == "editions":
            return listed
        # A source is not ours to mend, so nothing in it is marked as unlisted.
        return listed._replace(name=path(listed.name), path=path(listed.path), scope=path(listed.scope), unlisted=False)

    place, document = opened.place, opened.document
    return opened._replace(
        place=place._replace(
            name=path(place.name),
            scope=qualified(source, place.scope),
            manifest=path(place.manifest),
            expert=place.expert and _expert(source, place.expert),
        ),
        document=document and replace(document, path=path(document.path)),
        items=list(map(item, opened.items)),
        routes=[route._replace(source=path(route.source), target=path(route.target)) for route in opened.routes],
        source=source,
        has_personal=is_personal,
    )


def qualify_suggestions(message: str, source: str) -> str:
    """Return the message of an error from a source's tree, with ids and calls that can be passed on as they stand."""
    if not source:
        return message

    def offered(found: re.Match[str]) -> str:
        return found[1] + ", ".join(qualified(source, name) for name in found[2].split(", "))

    message = re.sub(_OFFERED, offered, message)
    message = re.sub(rf'\b((?:page|open_manifest)\(")(?!{source}:)', rf"\g<1>{source}:", message)
    message = message.replace("outside the root", "outside it").replace("a path from the root", "a path from its top")
    return message.replace("open_manifest() lists the root", f'open_manifest("{source}:") lists its top')


def _expert(source: str, expert: Expert) -> Expert:
    manifest = expert.manifest and qualified(source, expert.manifest)
    return Expert(qualified(source, expert.name), qualified(source, expert.scope), manifest, expert.summary)


def _trigger(source: str, trigger: Trigger | None) -> Trigger | None:
    return trigger and trigger._replace(source=qualified(source, trigger.source))
