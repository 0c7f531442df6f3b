"""`invalid`: files in other encodings, front matter that does not parse, and rule globs that match no file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from context_mcp.features.drift.check_context import NOT_UTF8, CheckContext
from context_mcp.features.drift.checks.wording import line_of
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions, globs, rules
from context_mcp.tree.parsing import front_matter

_OPENS = re.compile(r"---[ \t]*\n[a-z][\w-]*:")
_GLOB_LINE = re.compile(rf"^((?:{'|'.join(rules.GLOB_KEYS)}):[ \t]*|[ \t]*- )(?:[*{{!].*|\[.*\][ \t]*$)", re.I | re.M)
# A value on one line that wants nothing but quotes around it.
_BARE_VALUE = re.compile(r"^([\w-]+:[ \t]+)(?:[^\s\"'\[{|>].*|\[.*\].*|([\"']).*\2.*)$", re.M)
_TEMPLATED = re.compile(r"\{\{|\{%|<%")
_CLAUDE_PROMPT = re.compile(r"(?:^|/)(?:agents|commands)/")

_SMALLEST_CATALOGUE = 4
_WILD = re.compile(r"\{.*\}|\[.*\]|[*?/]")
_UNREADABLE = re.compile(r"[@+!?*]\(|^\.\./|^~")  # Extended patterns, and places outside the root.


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


def find_dead_globs(context: CheckContext) -> Iterator[Finding]:
    listing = context.tree.listing
    paths = (path for path in context.paths if rules.is_rule_file(path) and not conventions.is_archived(path))
    read = (
        rules.read_rule(path, front_matter.parse(context.text(path), listing.scope.front_matter_bytes))
        for path in paths
    )
    scoped = [rule for rule in read if rule.globs]
    files = sorted({*listing.files, *listing.links, *listing.ignored, *listing.left_out}) if scoped else []
    first_match = cache(lambda glob: _first_match(glob, files))
    dead = {
        rule: [
            glob
            for glob in filter(_is_checkable, rule.globs)
            if not any(first_match(one) or _is_out_of_sight(context, one) for one in rules.from_root(rule, glob))
        ]
        for rule in scoped
    }
    idle = {rule for rule in scoped if set(dead[rule]) == {glob for glob in rule.globs if not glob.startswith("!")}}
    moved = {glob: first_match(f"**/{globs.normalise(glob)}") for rule in scoped for glob in dead[rule]}
    # Many rules for kinds of file that are nowhere here were written for other repositories.
    foreign = Counter(
        (rule.client, rule.base)
        for rule in idle
        if any(globs.normalise(glob).startswith("**/") for glob in rule.globs) and not any(map(moved.get, rule.globs))
    )
    sizes = Counter((rule.client, rule.base) for rule in scoped)
    for rule in scoped:
        shelf = rule.client, rule.base
        is_catalogue = not rule.client or foreign[shelf] >= max(_SMALLEST_CATALOGUE, sizes[shelf] / 2)
        is_lost = rule in idle and not rule.always and not is_catalogue
        for at, glob in enumerate(dead[rule]):
            severity: Severity = "warning" if is_lost and at == 0 else "note"
            others = ", and nor does any other of this rule's" if rule in idle and len(dead[rule]) > 1 else ""
            like = moved[glob] and f"Correct it: it would match {moved[glob]} if it began in the right folder."
            fix = like or "Correct the glob, or remove it if its files are gone."
            line = line_of(context.text(rule.path), rf"^(?!description:).*{re.escape(glob)}")
            yield Finding(
                "invalid", severity, rule.path, line, rule.path, f"The glob {glob} matches no file{others}.", fix
            )


def _is_checkable(glob: str) -> bool:
    return not (
        glob.startswith("!") or rules.matches_everything(glob) or rules.has_variable(glob) or _UNREADABLE.search(glob)
    )


def _first_match(glob: str, files: Iterable[str]) -> str:
    literal = max(_WILD.split(globs.normalise(glob)), key=len)  # Far cheaper to look for than the pattern.
    return next(filter(globs.matcher([glob]), (path for path in files if literal in path)), "")


def _is_out_of_sight(context: CheckContext, glob: str) -> bool:
    """Whether the glob is for files that the walk does not see, or that exist only once they are built."""
    listing = context.tree.listing
    example = re.sub(r"\*+", "x", globs.normalise(glob).replace("**/", ""))
    folders = conventions.folders_above(example)[:-1]
    if any(one in listing.ignored or one in listing.left_out or one in listing.links for one in folders):
        return True
    if any(
        conventions.is_output_folder(one) or conventions.name_of(one) in conventions.NEVER_DOCUMENTS for one in folders
    ):
        return True
    if _is_submodule(context, folders):
        return True
    lines = context.text(".gitignore").split("\n") if ".gitignore" in listing.files else []
    return globs.matcher(line.strip() for line in lines if line.strip() and line[0] not in "#!")(example)


def _is_submodule(context: CheckContext, folders: list[str]) -> bool:
    """It may not be checked out."""
    declared = context.text(".gitmodules") if ".gitmodules" in context.tree.listing.files else ""
    return not set(re.findall(r"^[ \t]*path\s*=\s*(.*\S)", declared, re.M)).isdisjoint(folders)
