"""The scripts of package.json, under the package manager that the project uses."""

from collections.abc import Iterator

from context_mcp.features.project_map.commands.command import Command, tasks
from context_mcp.features.project_map.project_files import ProjectFiles, table, under
from context_mcp.tree.conventions import folders_above, name_of

_SIGNS = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "yarn.lock": "yarn",
    ".yarnrc.yml": "yarn",
    "package-lock.json": "npm",
}


def commands(sources: ProjectFiles, folder: str) -> Iterator[Command]:
    if path := sources.first(folder, "package.json"):
        manager = _manager(sources, folder)
        if sign := sources.first(folder, *(name for name in _SIGNS if _SIGNS[name] == manager)):
            yield Command("setup", f"{manager} install", sign)
        for command in tasks(f"{manager} run", table(sources.json(path), "scripts"), path):
            if command.body.strip() and "no test specified" not in command.body:
                # `bun test` is Bun's own runner, and not the script.
                is_short = command.text.endswith(" run test") and manager != "bun"
                yield command._replace(text=f"{manager} test") if is_short else command
    for name, prefix, key in (("deno.json", "deno task", "tasks"), ("composer.json", "composer run", "scripts")):
        if path := sources.first(folder, name):
            yield from tasks(prefix, table(sources.json(path), key), path)


def _manager(sources: ProjectFiles, folder: str) -> str:
    for one in (folder, *folders_above(folder)):
        declared = sources.json(under(one, "package.json")).get("packageManager")
        if isinstance(declared, str) and (name := declared.partition("@")[0]) in _SIGNS.values():
            return name
        if sign := sources.first(one, *_SIGNS):
            return _SIGNS[name_of(sign)]
    return "npm"
