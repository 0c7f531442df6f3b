"""A rule's glob that matches no file, so that the rule is never loaded for it."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.wording import line_of
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions, globs, rules
from context_mcp.tree.parsing import front_matter

_SMALLEST_CATALOGUE = 4
_WILD = re.compile(r"\{.*\}|\[.*\]|[*?/]")
_UNREADABLE = re.compile(r"[@+!?*]\(|^\.\./|^~")  # Extended patterns, and places outside the root.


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
