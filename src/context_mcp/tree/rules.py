"""Read when a rule applies from its front matter, in any client's dialect."""

import re
from typing import NamedTuple

from context_mcp.base.clients import RULE_FOLDERS
from context_mcp.tree import conventions, globs
from context_mcp.tree.parsing.front_matter import FrontMatter

# Dialects leak into one another, so every key is read in every file.
GLOB_KEYS = ("paths", "globs", "glob", "applyto", "filematchpattern")

_ALWAYS_UNLESS_SCOPED = ("claude", "cline", "kiro")
_NO_VALUE = ("null", "~", "none", "false", "[]")
_EVERYTHING = re.compile(r"(?:\*\*/)*\*+(?:\.\*)?")
_VARIABLE = re.compile(r"\$\{|\$[A-Z_]{2}|\{\{|<[\w -]+>|%\w+%")


class Rule(NamedTuple):
    """A document that governs certain files, and what its front matter says about which."""

    path: str
    client: str  # claude, cursor, windsurf, copilot, kiro or cline; empty outside any client's folder.
    base: str  # The folder that holds the client's own. Globs may be written from there.
    globs: tuple[str, ...]
    always: bool  # Whether it is loaded whatever files are touched.


def is_rule_file(path: str) -> bool:
    """Return whether a file is a rule: it lies in a client's folder of rules, or has Copilot's suffix."""
    name = conventions.name_of(path).lower()
    return conventions.is_rule(path) or (name.endswith(".instructions.md") and not name.startswith("readme."))


def client_and_base(path: str) -> tuple[str, str]:
    """Return the client whose folder of rules holds `path`, and the folder above that client's own; or "" twice."""
    found = conventions.RULE_FOLDER.search(path)
    if found is None:
        return "", ""
    return RULE_FOLDERS[found[1].lower()], path[: found.start()]


def read_rule(path: str, front: FrontMatter) -> Rule:
    """Return the rule at `path`, given its front matter."""
    client, base = client_and_base(path)
    declared = declared_globs(front)
    if mode := front.text("inclusion", "trigger").lower():
        always = mode in ("always", "always_on")
    else:
        always = client in _ALWAYS_UNLESS_SCOPED and not declared
    return Rule(path, client, base, declared, always or front.text("alwaysapply").lower().startswith("true"))


def declared_globs(front: FrontMatter) -> tuple[str, ...]:
    """Return the globs that the front matter declares under any client's key, each once."""
    found: list[str] = []
    for item in front.items(*GLOB_KEYS):
        item = re.sub(r"(?:^|\s)#\s.*", "", item).strip()  # Left in where the block was read line by line.
        if re.fullmatch(r"\[\s*[\"'*].*\]", item, re.S):  # A list, quoted whole.
            item = item[1:-1]
        found += (glob for glob in globs.split(item) if glob.lower() not in _NO_VALUE)
    return tuple(dict.fromkeys(found))


def matches_everything(glob: str) -> bool:
    """Return whether a glob matches every file, as `**/*` does."""
    return _EVERYTHING.fullmatch(globs.normalise(glob)) is not None


def has_variable(glob: str) -> bool:
    """Return whether a glob holds a placeholder, such as `${DIR}` or `<name>`."""
    return _VARIABLE.search(glob) is not None


def from_root(rule: Rule, glob: str) -> list[str]:
    """Return what one of a rule's globs may mean.

    A nested project's rules may be written from there or from the root.
    """
    if not rule.base:
        return [glob]
    sign = "!" if glob.startswith("!") else ""
    return [glob, f"{sign}{rule.base}/{globs.normalise(glob.removeprefix('!'))}"]
