"""The tasks that people write for themselves: make, just, Task, and a folder of scripts."""

import re
from collections.abc import Iterator

from context_mcp.features.project_map.commands.command import Command, purpose_of, tasks
from context_mcp.features.project_map.project_files import ProjectFiles, under
from context_mcp.tree.conventions import folder_of, name_of

_TARGETS = re.compile(r"^(\w[\w. -]{0,200})::?(?![:=])(?![ \t]*(?:export )?\w+[ \t]*[:?+]?=)", re.M)
_DEFINITION = re.compile(r"^define .*?(?:^endef|\Z)", re.M | re.S)
_INCLUDE = re.compile(r"^-?include[ \t]+(.+)", re.M)
# A recipe that needs an argument cannot be run as shown.
_RECIPE = re.compile(
    r"""^(\[private\]\n)?@?([a-zA-Z][\w-]*)(?: +(?:\*\w+|[+$]?\w+=(?:"[^"\n]*"|'[^'\n]*')))* *:(?!=)""", re.M
)
_TASKS = re.compile(r"^tasks:.*\n((?:[ #].*\n|\n)*)", re.M)
_SCRIPT_FOLDERS = ("", "scripts", "script", "bin", "tools", "hack")
_INTERPRETERS = {"": "", "sh": "", "bash": "", "py": "python ", "js": "node ", "mjs": "node ", "ps1": "pwsh "}


def commands(sources: ProjectFiles, folder: str) -> Iterator[Command]:
    if path := sources.first(folder, "GNUmakefile", "makefile", "Makefile"):
        included = [under(folder, name) for line in _INCLUDE.findall(sources.text(path)) for name in line.split()]
        for source in (path, *included):
            rules = _TARGETS.findall(_DEFINITION.sub("", sources.text(source)))
            names = [name for rule in rules for name in rule.split() if "." not in name]
            yield from tasks("make", dict.fromkeys(names), source)
    if path := sources.first(folder, "justfile", "Justfile", ".justfile"):
        names = [name for private, name in _RECIPE.findall(sources.text(path)) if not private]
        yield from tasks("just", dict.fromkeys(names), path)
    path = sources.first(folder, "Taskfile.yml", "Taskfile.yaml")
    if block := _TASKS.search(sources.text(path) + "\n"):
        keys = re.findall(r"^( +)([\w:-]+):(?:\s|$)", block[1], re.M)
        yield from tasks("task", dict.fromkeys(name for indent, name in keys if indent == keys[0][0]), path)


def scripts(sources: ProjectFiles) -> Iterator[Command]:
    for path in sources.paths:
        if folder_of(path) not in _SCRIPT_FOLDERS:
            continue
        stem, _, suffix = name_of(path).partition(".")
        purpose, is_variant = purpose_of(re.sub(r"^run[-_]", "", stem))
        if not purpose or suffix not in _INTERPRETERS:
            continue
        is_shell = suffix in ("sh", "bash") or (not suffix and sources.text(path).startswith("#!"))
        # `test_util.py` and a root `setup.py` are modules, not tasks.
        if is_shell or (suffix and "/" in path and not is_variant):
            yield Command(purpose, _INTERPRETERS[suffix] + (path if "/" in path else f"./{path}"), path, is_variant)
