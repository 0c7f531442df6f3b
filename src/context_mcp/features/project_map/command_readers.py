"""A command, and what a task's name says that it is for."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from context_mcp.features.project_map.project_files import ProjectFiles, quotable, table, under
from context_mcp.tree.conventions import folder_of, folders_above, name_of

# In the order shown.
_NAMES = {
    "setup": "setup bootstrap deps",
    "build": "build compile",
    "test": "test tests unit pytest coverage e2e",
    "check": "check checks verify validate ci precommit cibuild qa",
    "lint": "lint vet clippy",
    "types": "typecheck types typing mypy tsc pyright",
    "format": "format fmt",
    "run": "dev start serve run",
}
PURPOSES = tuple(_NAMES)
_PURPOSE_OF = {name: purpose for purpose, names in _NAMES.items() for name in names.split()}
_PLAIN_NAME = re.compile(r"\w[\w:./-]{0,60}")
# These never end, or do more than verify.
_UNWANTED = re.compile(r"(?:^|[\W_])(?:watch|ui|debug|deploy|publish|release|push|clean)(?:$|[\W_])")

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

_SIGNS = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "yarn.lock": "yarn",
    ".yarnrc.yml": "yarn",
    "package-lock.json": "npm",
}

_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile": "pipenv"}
_INSTALLS = {"uv": "uv sync", "poetry": "poetry install", "pdm": "pdm install", "pipenv": "pipenv install --dev"}
_PYTHON_TOOLS = (
    ("test", "pytest", "pytest", ("pytest.ini", "pytest.toml")),
    ("lint", "ruff", "ruff check .", ("ruff.toml", ".ruff.toml")),
    ("lint", "flake8", "flake8", (".flake8",)),
    ("types", "mypy", "mypy .", ("mypy.ini", ".mypy.ini")),
    ("types", "pyright", "pyright", ("pyrightconfig.json",)),
    ("format", "black", "black .", ()),
)
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt", "Pipfile")
_SESSION = re.compile(r"^@(?:nox\.)?session\b((?s:.{0,500}?))^def (\w+)", re.M)


_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml")
_MOST_WORKFLOWS = 20
_MOST_STEPS = 200
# Anything with variables, pipes or quotes depends on the runner that it was written for.
_SELF_CONTAINED = re.compile(r"[\w./][\w ./:,+=*-]{0,90}")
_NOT_VERIFYING = re.compile(
    r"^(?:echo|cd|mkdir|rm|cp|mv|ls|cat|chmod|git|gh|sudo|curl|wget|export|test|if|for|docker|npm ci|\w+=\S*)(?: |$)"
    r"|(?i:\b(?:install|add|publish|deploy|release|upload|push)\b|token|secret|passw|key)"
)
_CI_TOOLS = {"ctest": "test", "unittest": "test", "jest": "test", "vitest": "test", "rspec": "test", "bats": "test"}
_CI_TOOLS |= dict.fromkeys(("eslint", "ruff", "flake8", "shellcheck", "markdownlint", "swiftlint"), "lint")


class Command(NamedTuple):
    purpose: str
    text: str
    source: str
    is_variant: bool = False  # Such as `test:e2e` beside `test`.
    body: str = ""  # What it runs, where its name hides that.


def purpose_of(name: str) -> tuple[str, bool]:
    """The purpose, empty for none, and whether the name is only a variant of it."""
    plain = re.sub(r"type[-_:]check|check[-_:]types", "typecheck", name.lower()).replace("pre-commit", "precommit")
    if not _PLAIN_NAME.fullmatch(name) or _UNWANTED.search(plain):
        return "", False
    if plain in _PURPOSE_OF:
        return _PURPOSE_OF[plain], plain in ("coverage", "e2e")
    words = re.split(r"[-_:./]", plain)
    ends = (_PURPOSE_OF.get(word) for word in (words[0], words[-1]))
    return next((one for one in ends if one and one not in ("run", "setup")), ""), True


def tasks(prefix: str, declared: Mapping[str, object], source: str) -> Iterator[Command]:
    """The named tasks whose purpose is plain, each run as `prefix NAME`."""
    for name, body in declared.items():
        purpose, is_variant = purpose_of(name)
        if purpose:
            yield Command(purpose, f"{prefix} {name}", source, is_variant, body if isinstance(body, str) else "")


def runner_commands(sources: ProjectFiles, folder: str) -> Iterator[Command]:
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


def script_commands(sources: ProjectFiles) -> Iterator[Command]:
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


def node_commands(sources: ProjectFiles, folder: str) -> Iterator[Command]:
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


def python_commands(sources: ProjectFiles, folder: str) -> Iterator[Command]:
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
    for purpose, name, text, files in _PYTHON_TOOLS:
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


def toolchain_commands(sources: ProjectFiles, folder: str) -> Iterator[Command]:
    if path := sources.first(folder, "Cargo.toml"):
        cargo = sources.toml(path)
        scope = " --workspace" if "workspace" in cargo else ""
        yield from _each(path, build=f"cargo build{scope}", test=f"cargo test{scope}", lint=f"cargo clippy{scope}")
        if source := sources.first(folder, "rustfmt.toml", ".rustfmt.toml"):
            yield Command("format", "cargo fmt --all" if table(cargo, "workspace") else "cargo fmt", source)
    if path := sources.first(folder, "go.mod"):
        yield from _each(path, build="go build ./...", test="go test ./...")
        linter = sources.nearest(folder, ".golangci.yml", ".golangci.yaml", ".golangci.toml")
        yield Command("lint", "golangci-lint run", linter) if linter else Command("lint", "go vet ./...", path)
    if path := sources.first(folder, "pom.xml"):
        maven = _wrapper(sources, folder, "mvnw") or "mvn"
        yield from _each(path, build=f"{maven} package", test=f"{maven} test", check=f"{maven} verify")
    if path := sources.first(folder, "build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"):
        gradle = _wrapper(sources, folder, "gradlew") or "gradle"
        yield from _each(path, build=f"{gradle} build", test=f"{gradle} test", check=f"{gradle} check")
    if path := sources.first(folder, "Package.swift"):
        yield Command("build", "swift build", path)
        has_tests = re.search(r"\.testTarget\b", sources.text(path))
        if has_tests or any(one.startswith(posixpath.join(folder, "Tests/")) for one in sources.paths):
            yield Command("test", "swift test", path)
        if source := sources.first(folder, ".swiftlint.yml"):
            yield Command("lint", "swiftlint", source)
    if path := sources.first(folder, "build.sbt"):
        yield from _each(path, build="sbt compile", test="sbt test")
    if path := sources.first(folder, "mix.exs"):
        yield from _each(path, build="mix compile", test="mix test")
    if sources.first(folder, "Gemfile"):
        if source := sources.first(folder, ".rspec"):
            yield Command("test", "bundle exec rspec", source)
        if source := sources.first(folder, ".rubocop.yml"):
            yield Command("lint", "bundle exec rubocop", source)
    if path := sources.first(folder, ".pre-commit-config.yaml"):
        yield Command("lint", "pre-commit run --all-files", path)


def _each(source: str, **texts: str) -> Iterator[Command]:
    return (Command(purpose, text, source) for purpose, text in texts.items())


def _wrapper(sources: ProjectFiles, folder: str, name: str) -> str:
    if not (path := sources.nearest(folder, name)):
        return ""
    levels = (folder.count("/") + 1 if folder else 0) - path.count("/")
    return ("../" * levels or "./") + name


def workflow_commands(sources: ProjectFiles) -> Iterator[Command]:
    for path in [path for path in sources.paths if _WORKFLOW.fullmatch(path)][:_MOST_WORKFLOWS]:
        for script in _workflow_scripts(sources.text(path)):
            if re.search(r"^[ \t]*cd |\\$", script, re.M):
                continue
            for line in map(str.strip, script.splitlines()):
                if _SELF_CONTAINED.fullmatch(line) and quotable(line) and not _NOT_VERIFYING.search(line):
                    words = re.findall(r"[\w:]+", line)[:5]
                    purposes = (_CI_TOOLS.get(word) or purpose_of(word)[0] for word in words)
                    if purpose := next((one for one in purposes if one not in ("", "run", "setup")), ""):
                        yield Command(purpose, line, path)


def _workflow_scripts(text: str) -> Iterator[str]:
    """The steps that run at the root."""
    import yaml

    try:
        workflow = table(yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, ValueError, RecursionError):
        return
    if "working-directory" in table(workflow, "defaults", "run"):
        return
    for job in map(table, list((table(workflow, "jobs") or workflow).values())[:_MOST_STEPS]):
        steps = job.get("steps") or job.get("script")
        if isinstance(steps, list) and "working-directory" not in table(job, "defaults", "run"):
            if "script" in job:  # GitLab's lines share one shell, so a `cd` bears on them all.
                steps = [{"run": "\n".join(line for line in steps[:_MOST_STEPS] if isinstance(line, str))}]
            for step in map(table, steps[:_MOST_STEPS]):
                if isinstance(step.get("run"), str) and "working-directory" not in step:
                    yield step["run"]
