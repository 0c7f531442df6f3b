"""When a rule applies, as its front matter says in any client's dialect."""

import re
from typing import NamedTuple

from context_mcp.tree import conventions, globs
from context_mcp.tree.parsing.front_matter import FrontMatter

# Dialects leak into one another, so every key is read in every file.
GLOB_KEYS = ("paths", "globs", "glob", "applyto", "filematchpattern")

_CLIENT_FOLDER = re.compile(
    r"(?:^|/)\.(?:(claude|cursor|windsurf)/rules|(github)/instructions|(kiro)/steering|(cline)rules)(?:/|$)", re.I
)
_ALWAYS_UNLESS_SCOPED = ("claude", "cline", "kiro")
_NO_VALUE = ("null", "~", "none", "false", "[]")
_EVERYTHING = re.compile(r"(?:\*\*/)*\*+(?:\.\*)?")
_VARIABLE = re.compile(r"\$\{|\$[A-Z_]{2}|\{\{|<[\w -]+>|%\w+%")


class Rule(NamedTuple):
    path: str
    client: str  # claude, cursor, windsurf, copilot, kiro or cline; empty outside any client's folder.
    base: str  # The folder that holds the client's own. Globs may be written from there.
    globs: tuple[str, ...]
    always: bool  # Whether it is loaded whatever files are touched.


def is_rule_file(path: str) -> bool:
    """Also a file with Copilot's suffix that lies elsewhere, as in a catalogue."""
    name = conventions.name_of(path).lower()
    return conventions.is_rule(path) or (name.endswith(".instructions.md") and not name.startswith("readme."))


def place_of(path: str) -> tuple[str, str]:
    """The client whose folder of rules holds `path`, and the folder above that client's own."""
    found = _CLIENT_FOLDER.search(path)
    if found is None:
        return "", ""
    return found[found.lastindex or 0].lower().replace("github", "copilot"), path[: found.start()]


def read_rule(path: str, front: FrontMatter) -> Rule:
    client, base = place_of(path)
    declared = declared_globs(front)
    if mode := front.text("inclusion", "trigger").lower():
        always = mode in ("always", "always_on")
    else:
        always = client in _ALWAYS_UNLESS_SCOPED and not declared
    return Rule(path, client, base, declared, always or front.text("alwaysapply").lower().startswith("true"))


def declared_globs(front: FrontMatter) -> tuple[str, ...]:
    found: list[str] = []
    for item in front.items(*GLOB_KEYS):
        item = re.sub(r"(?:^|\s)#\s.*", "", item).strip()  # Left in where the block was read line by line.
        if re.fullmatch(r"\[\s*[\"'*].*\]", item, re.S):  # A list, quoted whole.
            item = item[1:-1]
        found += (glob for glob in globs.split(item) if glob.lower() not in _NO_VALUE)
    return tuple(dict.fromkeys(found))


def matches_everything(glob: str) -> bool:
    return _EVERYTHING.fullmatch(globs.normalise(glob)) is not None


def has_variable(glob: str) -> bool:
    return _VARIABLE.search(glob) is not None


def from_root(rule: Rule, glob: str) -> list[str]:
    """What one of a rule's globs may mean: a nested project's rules are written from there, or from the root."""
    if not rule.base:
        return [glob]
    sign = "!" if glob.startswith("!") else ""
    return [glob, f"{sign}{rule.base}/{globs.normalise(glob.removeprefix('!'))}"]
