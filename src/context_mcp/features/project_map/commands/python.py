"""The tasks and tools that a Python project declares, under its environment manager."""

import re
from collections.abc import Iterator
from typing import Any

from context_mcp.features.project_map.commands.command import Command, tasks
from context_mcp.features.project_map.project_files import ProjectFiles, table, under
from context_mcp.tree.conventions import name_of

_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile": "pipenv"}
_INSTALLS = {"uv": "uv sync", "poetry": "poetry install", "pdm": "pdm install", "pipenv": "pipenv install --dev"}
_TOOLS = (
    ("test", "pytest", "pytest", ("pytest.ini", "pytest.toml")),
    ("lint", "ruff", "ruff check .", ("ruff.toml", ".ruff.toml")),
    ("lint", "flake8", "flake8", (".flake8",)),
    ("types", "mypy", "mypy .", ("mypy.ini", ".mypy.ini")),
    ("types", "pyright", "pyright", ("pyrightconfig.json",)),
    ("format", "black", "black .", ()),
)
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt", "Pipfile")
_SESSION = re.compile(r"^@(?:nox\.)?session\b((?s:.{0,500}?))^def (\w+)", re.M)


def commands(sources: ProjectFiles, folder: str) -> Iterator[Command]:
    path = under(folder, "pyproject.toml")
    project = sources.toml(path)
    tool = table(project, "tool")
    lock = sources.nearest(folder, *_LOCKS)
    manager = _LOCKS[name_of(lock)] if lock else next((one for one in ("poetry", "uv", "pdm") if one in tool), "")
    run = f"{manager} run " if manager else ""
    if manager and (source := sources.first(folder, *_LOCKS) or (path if project and not lock else "")):
        yield Command("setup", _INSTALLS[manager], source)
    if manager in ("uv", "poetry", "pdm") and "build-system" in project:
        yield Command("build", f"{manager} build", path, is_variant=True)
    yield from tasks(f"{run}poe", table(tool, "poe", "tasks"), path)
    yield from tasks(f"{run}task", table(tool, "taskipy", "tasks"), path)
    yield from tasks("pdm run", table(tool, "pdm", "scripts"), path)
    yield from tasks("hatch run", table(tool, "hatch", "envs", "default", "scripts"), path)
    for purpose, name, text, files in _TOOLS:
        if source := sources.first(folder, *files) or _declaring(sources, folder, name, project):
            # An argument would override the files that the project chose.
            has_files = name == "mypy" and re.search(r"^(?:files|packages) *=", sources.text(source), re.M)
            yield Command(purpose, run + (name if has_files else text), source)
    if "format" in table(tool, "ruff"):
        yield Command("format", f"{run}ruff format .", path)
    if source := sources.first(folder, "manage.py"):
        yield Command("test", f"{run}python manage.py test", source)
    yield from _sessions(sources, folder, path if "tox" in tool else "")


def _sessions(sources: ProjectFiles, folder: str, tox_table: str) -> Iterator[Command]:
    ini = under(folder, "tox.ini")
    has_environments = re.search(r"^\[(?:tox|testenv)\b", sources.text(ini), re.M)
    if source := ini if has_environments else sources.first(folder, "tox.toml") or tox_table:
        yield Command("test", "tox", source)
        names = re.findall(r"^\[(?:testenv:|(?:tool\.tox\.)?env\.)([\w-]+)\]", sources.text(source), re.M)
        yield from tasks("tox -e", dict.fromkeys(names), source)
    if source := sources.first(folder, "noxfile.py"):
        sessions = _SESSION.findall(sources.text(source))
        names = [[*re.findall(r"""\bname=["']([^"']+)""", options), name][0] for options, name in sessions]
        yield from tasks("nox -s", dict.fromkeys(names), source)


def _declaring(sources: ProjectFiles, folder: str, name: str, project: dict[str, Any]) -> str:
    """The file that configures a tool, or else one that depends on it."""
    if name in table(project, "tool"):
        return under(folder, "pyproject.toml")
    for path in (under(folder, "setup.cfg"), under(folder, "tox.ini")):
        if re.search(rf"^\[(?:tool:)?{name}\]", sources.text(path), re.M):
            return path
    lists = [
        table(project, "project").get("dependencies"),
        table(project, "project", "optional-dependencies"),
        table(project, "dependency-groups"),
        table(project, "tool", "uv").get("dev-dependencies"),
        *(table(project, "tool", "poetry", key) for key in ("dependencies", "dev-dependencies", "group")),
    ]
    if re.search(rf"""['"]{name}(?![\w-])""", repr(lists)):
        return under(folder, "pyproject.toml")
    paths = (under(folder, one) for one in _REQUIREMENTS)
    listing = next((path for path in paths if re.search(rf"^{name}(?![\w-])", sources.text(path), re.M)), "")
    return listing or (sources.first(folder, "conftest.py", "tests/conftest.py") if name == "pytest" else "")
