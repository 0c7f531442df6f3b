"""The `invalid` check: files in other encodings, front matter that does not parse, and globs that match no file."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from context_mcp.base.locations import CONFIG
from context_mcp.features.drift.check_context import NOT_UTF8, CheckContext
from context_mcp.features.drift.checks.wording import line_of
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions, globs, rules
from context_mcp.tree.formats import CURSOR_RULE, format_of
from context_mcp.tree.parsing import front_matter
from context_mcp.tree.unread import globs_outside_root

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
    """Yield a finding for each file that is badly encoded, has broken front matter, or has a dead glob."""
    for path, entry in context.tree.files.items():
        if entry.problem.startswith(NOT_UTF8) and not entry.private and not context.fixtures.holds(path):
            message = f"{path} is not UTF-8 or UTF-16, so its text may be served garbled."
            fix = (
                "Save it as UTF-8, or convert it with `iconv -f ENCODING -t UTF-8`, naming the encoding that it is in."
            )
            yield Finding("invalid", "warning", path, 1, path, message, fix)
    for path in context.paths:
        if context.tree.files[path].problem:
            yield from _unparsed(context, path)
        if _is_read_by_clients(path) and _has_unclosed_front_matter(context.text(path)):
            message = "The front matter is never closed, so it is read as text."
            yield Finding("invalid", "warning", path, 1, path, message, "End it with a line of three dashes.")
    yield from find_dead_globs(context)
    for glob, message, fix in globs_outside_root(context.tree.listing.scope.include, context.tree.root):
        line = line_of(context.text(CONFIG), re.escape(glob))
        yield Finding("invalid", "warning", CONFIG, line, glob, message, fix)


def _has_unclosed_front_matter(text: str) -> bool:
    return _OPENS.match(text) is not None and not front_matter.parse(text, 0).end


def _is_read_by_clients(path: str) -> bool:
    """Whether a client parses the file's front matter itself, as it does for a skill or a rule."""
    return conventions.name_of(path).lower() in conventions.PACKAGED_MANIFESTS or rules.is_rule_file(path)


def _unparsed(context: CheckContext, path: str) -> Iterator[Finding]:
    """Yield a finding if a file's front matter does not parse. It is only a note if clients tolerate the form."""
    text = context.text(path)
    limit = context.tree.listing.scope.front_matter_bytes
    front = front_matter.parse(text, limit)
    block = text[: front.end]
    client, _ = rules.client_and_base(path)
    reads_by_line = format_of(path) is CURSOR_RULE or client in ("cursor", "windsurf")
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
    """Yield a finding for each glob of a rule that matches no file.

    It is a note, unless the rule can never be loaded at all. Then its first dead glob is a warning.
    """
    scoped = _rules_with_globs(context)
    if not scoped:
        return
    listing = context.tree.listing
    files = sorted({*listing.files, *listing.links, *listing.ignored, *listing.left_out})
    first_match = cache(lambda glob: _first_match(glob, files))

    def is_dead(rule: rules.Rule, glob: str) -> bool:
        patterns = rules.from_root(rule, glob)
        return not any(first_match(pattern) or _is_out_of_sight(context, pattern) for pattern in patterns)

    dead = {rule: [glob for glob in rule.globs if _is_checkable(glob) and is_dead(rule, glob)] for rule in scoped}
    unused = {rule for rule in scoped if set(dead[rule]) == {glob for glob in rule.globs if not glob.startswith("!")}}
    # For each dead glob, a file that it would match from another folder, or "".
    elsewhere = {glob: first_match(f"**/{globs.normalise(glob)}") for rule in scoped for glob in dead[rule]}
    catalogues = _catalogues(scoped, unused, elsewhere)
    for rule in scoped:
        is_catalogue = not rule.client or (rule.client, rule.base) in catalogues
        is_never_loaded = rule in unused and not rule.always and not is_catalogue
        others = ", and nor does any other of this rule's" if rule in unused and len(dead[rule]) > 1 else ""
        for position, glob in enumerate(dead[rule]):
            severity: Severity = "warning" if is_never_loaded and position == 0 else "note"
            fix = "Correct the glob, or remove it if its files are gone."
            if elsewhere[glob]:
                fix = f"Correct it: it would match {elsewhere[glob]} if it began in the right folder."
            line = line_of(context.text(rule.path), rf"^(?!description:).*{re.escape(glob)}")
            message = f"The glob {glob} matches no file{others}."
            yield Finding("invalid", severity, rule.path, line, rule.path, message, fix)


def _rules_with_globs(context: CheckContext) -> list[rules.Rule]:
    limit = context.tree.listing.scope.front_matter_bytes
    paths = (path for path in context.paths if rules.is_rule_file(path) and not conventions.is_archived(path))
    parsed = (rules.read_rule(path, front_matter.parse(context.text(path), limit)) for path in paths)
    return [rule for rule in parsed if rule.globs]


def _catalogues(scoped: list[rules.Rule], unused: set[rules.Rule], elsewhere: dict[str, str]) -> set[tuple[str, str]]:
    """Return the rule folders, as (client, base), that seem to be written for other repositories.

    In such a folder, many rules are for kinds of file that are nowhere in this one.
    """
    foreign: Counter[tuple[str, str]] = Counter()
    for rule in unused:
        is_for_any_folder = any(globs.normalise(glob).startswith("**/") for glob in rule.globs)
        if is_for_any_folder and not any(map(elsewhere.get, rule.globs)):
            foreign[rule.client, rule.base] += 1
    sizes = Counter((rule.client, rule.base) for rule in scoped)
    return {folder for folder, size in sizes.items() if foreign[folder] >= max(_SMALLEST_CATALOGUE, size / 2)}


def _is_checkable(glob: str) -> bool:
    """Whether we can tell from the tree alone that a glob matches nothing."""
    return not (
        glob.startswith("!") or rules.matches_everything(glob) or rules.has_variable(glob) or _UNREADABLE.search(glob)
    )


def _first_match(glob: str, files: Iterable[str]) -> str:
    """Return the first of `files` that the glob matches, or ""."""
    literal = max(_WILD.split(globs.normalise(glob)), key=len)  # Far cheaper to look for than the pattern.
    return next(filter(globs.matcher([glob]), (path for path in files if literal in path)), "")


def _is_out_of_sight(context: CheckContext, glob: str) -> bool:
    """Whether the glob is for files that the walk does not see, or that exist only once they are built."""
    listing = context.tree.listing
    example = re.sub(r"\*+", "x", globs.normalise(glob).replace("**/", ""))
    folders = conventions.folders_above(example)[:-1]
    if any(folder in listing.ignored or folder in listing.left_out or folder in listing.links for folder in folders):
        return True
    if any(
        conventions.is_output_folder(folder) or conventions.name_of(folder) in conventions.NEVER_DOCUMENTS
        for folder in folders
    ):
        return True
    if _is_submodule(context, folders):
        return True
    lines = context.text(".gitignore").split("\n") if ".gitignore" in listing.files else []
    return globs.matcher(line.strip() for line in lines if line.strip() and line[0] not in "#!")(example)


def _is_submodule(context: CheckContext, folders: list[str]) -> bool:
    """Whether one of the folders is a git submodule, which may not be checked out."""
    declared = context.text(".gitmodules") if ".gitmodules" in context.tree.listing.files else ""
    return not set(re.findall(r"^[ \t]*path\s*=\s*(.*\S)", declared, re.M)).isdisjoint(folders)
