"""`invalid`: files in other encodings, front matter that does not parse, and rule globs that match no file."""

import re
from collections.abc import Iterator

from context_mcp.features.drift.check_context import NOT_UTF8, CheckContext
from context_mcp.features.drift.checks.dead_globs import find_dead_globs
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions, rules
from context_mcp.tree.parsing import front_matter

_OPENS = re.compile(r"---[ \t]*\n[a-z][\w-]*:")
_GLOB_LINE = re.compile(rf"^((?:{'|'.join(rules.GLOB_KEYS)}):[ \t]*|[ \t]*- )(?:[*{{!].*|\[.*\][ \t]*$)", re.I | re.M)
# A value on one line that wants nothing but quotes around it.
_BARE_VALUE = re.compile(r"^([\w-]+:[ \t]+)(?:[^\s\"'\[{|>].*|\[.*\].*|([\"']).*\2.*)$", re.M)
_TEMPLATED = re.compile(r"\{\{|\{%|<%")
_CLAUDE_PROMPT = re.compile(r"(?:^|/)(?:agents|commands)/")


def find_invalid(context: CheckContext) -> Iterator[Finding]:
    for path, entry in context.tree.files.items():
        if entry.problem.startswith(NOT_UTF8) and not entry.private:
            message = f"{path} is not UTF-8 or UTF-16, so its text may be served garbled."
            fix = (
                "Save it as UTF-8, or convert it with `iconv -f ENCODING -t UTF-8`, naming the encoding that it is in."
            )
            yield Finding("invalid", "warning", path, 1, path, message, fix)
    for path in context.paths:
        if context.tree.files[path].problem:
            yield from _unparsed(context, path)
        if (
            _is_read_by_clients(path)
            and _OPENS.match(text := context.text(path))
            and not front_matter.parse(text, 0).end
        ):
            message = "The front matter is never closed, so it is read as text."
            yield Finding("invalid", "warning", path, 1, path, message, "End it with a line of three dashes.")
    yield from find_dead_globs(context)


def _is_read_by_clients(path: str) -> bool:
    return conventions.name_of(path).lower() in conventions.PACKAGED_MANIFESTS or rules.is_rule_file(path)


def _unparsed(context: CheckContext, path: str) -> Iterator[Finding]:
    text, limit = context.text(path), context.tree.listing.scope.front_matter_bytes
    front = front_matter.parse(text, limit)
    block = text[: front.end]
    reads_by_line = path.lower().endswith(".mdc") or rules.place_of(path)[0] in ("cursor", "windsurf")
    if reads_by_line:  # These clients write globs bare themselves.
        front = front_matter.parse(_GLOB_LINE.sub(r"\1x", block), limit)
    if not front.problem:
        return
    wants_quotes = not front_matter.parse(_BARE_VALUE.sub(r"\1x", block), limit).problem
    # Claude Code writes and documents subagents and commands that a strict parser refuses.
    is_prompt = _CLAUDE_PROMPT.search(path) is not None and not _is_read_by_clients(path)
    is_tolerated = (wants_quotes and (reads_by_line or is_prompt)) or (is_prompt and "<example>" in block)
    is_prose = not _is_read_by_clients(path) and re.search(r"^[a-z][\w-]*\s*[:=]", block, re.M) is None
    severity: Severity = "warning"
    is_unread = len(block.encode("utf-8", "replace")) > limit
    if is_tolerated or is_prose or is_unread or _TEMPLATED.search(block) or conventions.is_archived(path):
        severity = "note"
    elif _is_read_by_clients(path) and not wants_quotes and not reads_by_line:
        severity = "error"
    fix = (
        "Put the value in quotes." if wants_quotes else "Look for an unclosed quote or bracket, or uneven indentation."
    )
    message = f"The front matter does not parse: {front.problem}."
    yield Finding("invalid", severity, path, front.problem_line, path, message, fix)
