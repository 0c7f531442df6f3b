"""What a reply says of a section's version and language, and of the others that exist."""

from typing import Any

from context_mcp.base.plurals import counted
from context_mcp.routing.answer import Answer, FoundSection
from context_mcp.tree.editions.languages import UNKNOWN_TAG, name_of_language


def version_mark(section: FoundSection) -> str:
    """Return a warning for a section that is not of the current version, or "". Its path alone would not show that."""
    version = section.edition.version if section.edition else None
    if version is None or not version.place:
        return ""
    return "[unreleased]" if version.is_unreleased else "[old version]"


def others_note(answer: Answer, shown: int) -> str:
    """Return a sentence on the other editions of the first `shown` result that has any, and how to get one."""
    others = next((section.others for section in answer.results[:shown] if any(section.others)), None)
    if others is None:
        return ""
    counts, examples = [], []
    if others.versions:
        counts.append(counted(len(others.versions), "other version"))
        name = others.versions[0]
        examples.append(f'"in v{name}"' if name[0].isdigit() else f'"in {name}"')
    if others.languages:
        counts.append(counted(len(others.languages), "other language"))
        named = (name_of_language(tag) for tag in others.languages if tag != UNKNOWN_TAG)
        examples += [f'"in {name}"' for name in named][:1]
    remedy = f"end the task with {' or '.join(examples)}"
    if answer.is_held_by_within or not examples:
        remedy = "pass one's path as within"
    return f"Also in {' and '.join(counts)}: {remedy}."


def describe_edition(section: FoundSection) -> dict[str, Any]:
    """Return the keys that a section's entry in `meta` gains if its page has versions or translations."""
    edition = section.edition
    described: dict[str, Any] = {}
    if edition and edition.version:
        described |= {"version": edition.version.name, "other_versions": list(section.others.versions)}
    if edition and edition.language:
        described |= {"language": edition.language, "other_languages": list(section.others.languages)}
    return described
