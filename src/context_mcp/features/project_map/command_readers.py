"""Read the build, test and lint commands that a project's files declare. None is ever run.

Each `*_commands` function covers one family of tools. `command_choice` calls them, and orders what they find.
"""

import posixpath
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from context_mcp.base.nested import table_at
from context_mcp.features.project_map.project_files import ProjectFiles, quotable, under
from context_mcp.tree.conventions import folder_of, folders_above, name_of

# In the order shown.
_TASK_NAMES = {
    "setup": "setup bootstrap deps",
    "build": "build compile",
    "test": "test tests unit pytest coverage e2e",
    "check": "check checks verify validate ci precommit cibuild qa",
    "lint": "lint vet clippy",
    "types": "typecheck types typing mypy tsc pyright",
    "format": "format fmt",
    "run": "dev start serve run",
}
PURPOSES = tuple(_TASK_NAMES)
_PURPOSE_OF = {name: purpose for purpose, names in _TASK_NAMES.items() for name in names.split()}
_PLAIN_NAME = re.compile(r"\w[\w:./-]{0,60}")
# These never end, or do more than verify.
_UNWANTED = re.compile(r"(?:^|[\W_])(?:watch|ui|debug|deploy|publish|release|push|clean)(?:$|[\W_])")

_MAKE_TARGETS = re.compile(r"^(\w[\w. -]{0,200})::?(?![:=])(?![ \t]*(?:export )?\w+[ \t]*[:?+]?=)", re.M)
_MAKE_DEFINITION = re.compile(r"^define .*?(?:^endef|\Z)", re.M | re.S)
_MAKE_INCLUDE = re.compile(r"^-?include[ \t]+(.+)", re.M)
# A recipe that needs an argument cannot be run as shown.
_JUST_RECIPE = re.compile(
    r"""^(\[private\]\n)?@?([a-zA-Z][\w-]*)(?: +(?:\*\w+|[+$]?\w+=(?:"[^"\n]*"|'[^'\n]*')))* *:(?!=)""", re.M
)
_TASKFILE_TASKS = re.compile(r"^tasks:.*\n((?:[ #].*\n|\n)*)", re.M)
_SCRIPT_FOLDERS = ("", "scripts", "script", "bin", "tools", "hack")
_INTERPRETERS = {"": "", "sh": "", "bash": "", "py": "python ", "js": "node ", "mjs": "node ", "ps1": "pwsh "}

_NODE_MANAGER_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "pnpm-workspace.yaml": "pnpm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "yarn.lock": "yarn",
    ".yarnrc.yml": "yarn",
    "package-lock.json": "npm",
}

_PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile": "pipenv"}
_PYTHON_INSTALLS = {"uv": "uv sync", "poetry": "poetry install", "pdm": "pdm install", "pipenv": "pipenv install --dev"}
_PYTHON_TOOLS = (  # The purpose, the tool, its command, and its own settings files.
    ("test", "pytest", "pytest", ("pytest.ini", "pytest.toml")),
    ("lint", "ruff", "ruff check .", ("ruff.toml", ".ruff.toml")),
    ("lint", "flake8", "flake8", (".flake8",)),
    ("types", "mypy", "mypy .", ("mypy.ini", ".mypy.ini")),
    ("types", "pyright", "pyright", ("pyrightconfig.json",)),
    ("format", "black", "black .", ()),
)
_REQUIREMENTS = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "dev-requirements.txt", "Pipfile")
_INSTRUCTIONS = ("CONTRIBUTING.md", "AGENTS.md", "CLAUDE.md", ".pre-commit-config.yaml")
_RUFF_FORMAT = re.compile(r"(uvx )?\bruff(?:@\S{1,20})?[ -]format\b")
_NOX_SESSION = re.compile(r"^@(?:nox\.)?session\b((?s:.{0,500}?))^def (\w+)", re.M)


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
    """A command line (`text`), what it is for (one of `PURPOSES`), and the file that declares it (`source`)."""

    purpose: str
    text: str
    source: str
    is_variant: bool = False  # Such as `test:e2e` beside `test`.
    body: str = ""  # What it runs, where its name hides that.


def _purpose_of(name: str) -> tuple[str, bool]:
    """Return the purpose that a task's name suggests (empty for none), and whether the task is only a variant."""
    plain = re.sub(r"type[-_:]check|check[-_:]types", "typecheck", name.lower()).replace("pre-commit", "precommit")
    if not _PLAIN_NAME.fullmatch(name) or _UNWANTED.search(plain):
        return "", False
    if plain in _PURPOSE_OF:
        return _PURPOSE_OF[plain], plain in ("coverage", "e2e")
    words = re.split(r"[-_:./]", plain)
    ends = (_PURPOSE_OF.get(word) for word in (words[0], words[-1]))
    return next((purpose for purpose in ends if purpose and purpose not in ("run", "setup")), ""), True


def _tasks(prefix: str, declared: Mapping[str, object], source: str) -> Iterator[Command]:
    """Yield a command `prefix NAME` for each declared task whose name shows its purpose."""
    for name, body in declared.items():
        purpose, is_variant = _purpose_of(name)
        if purpose:
            yield Command(purpose, f"{prefix} {name}", source, is_variant, body if isinstance(body, str) else "")


def runner_commands(files: ProjectFiles, folder: str) -> Iterator[Command]:
    """Yield the tasks of a folder's Makefile, justfile and Taskfile."""
    if path := files.first(folder, "GNUmakefile", "makefile", "Makefile"):
        included = [under(folder, name) for line in _MAKE_INCLUDE.findall(files.text(path)) for name in line.split()]
        for source in (path, *included):
            rules = _MAKE_TARGETS.findall(_MAKE_DEFINITION.sub("", files.text(source)))
            names = [name for rule in rules for name in rule.split() if "." not in name]
            yield from _tasks("make", dict.fromkeys(names), source)
    if path := files.first(folder, "justfile", "Justfile", ".justfile"):
        names = [name for private, name in _JUST_RECIPE.findall(files.text(path)) if not private]
        yield from _tasks("just", dict.fromkeys(names), path)
    path = files.first(folder, "Taskfile.yml", "Taskfile.yaml")
    if block := _TASKFILE_TASKS.search(files.text(path) + "\n"):
        keys = re.findall(r"^( +)([\w:-]+):(?:\s|$)", block[1], re.M)
        yield from _tasks("task", dict.fromkeys(name for indent, name in keys if indent == keys[0][0]), path)


def script_commands(files: ProjectFiles) -> Iterator[Command]:
    """Yield the scripts, at the root or in a folder such as `scripts/`, whose names show their purpose."""
    for path in files.paths:
        if folder_of(path) not in _SCRIPT_FOLDERS:
            continue
        stem, _, suffix = name_of(path).partition(".")
        purpose, is_variant = _purpose_of(re.sub(r"^run[-_]", "", stem))
        if not purpose or suffix not in _INTERPRETERS:
            continue
        is_shell = suffix in ("sh", "bash") or (not suffix and files.text(path).startswith("#!"))
        # `test_util.py` and a root `setup.py` are modules, not tasks.
        if is_shell or (suffix and "/" in path and not is_variant):
            script = path if "/" in path else f"./{path}"
            yield Command(purpose, _INTERPRETERS[suffix] + script, path, is_variant)


def node_commands(files: ProjectFiles, folder: str) -> Iterator[Command]:
    """Yield the scripts of package.json under the project's package manager, and Deno's and Composer's tasks."""
    if path := files.first(folder, "package.json"):
        manager = _node_manager(files, folder)
        own_files = [name for name, owner in _NODE_MANAGER_FILES.items() if owner == manager]
        if sign := files.first(folder, *own_files):
            yield Command("setup", f"{manager} install", sign)
        for command in _tasks(f"{manager} run", table_at(files.json(path), "scripts"), path):
            if command.body.strip() and "no test specified" not in command.body:
                # `bun test` is Bun's own runner, and not the script.
                is_short = command.text.endswith(" run test") and manager != "bun"
                if is_short:
                    command = command._replace(text=f"{manager} test")
                yield command
    for name, prefix, key in (("deno.json", "deno task", "tasks"), ("composer.json", "composer run", "scripts")):
        if path := files.first(folder, name):
            yield from _tasks(prefix, table_at(files.json(path), key), path)


def _node_manager(files: ProjectFiles, folder: str) -> str:
    """Return the package manager that the nearest package.json or lock file names, or else npm."""
    for candidate in (folder, *folders_above(folder)):
        declared = files.json(under(candidate, "package.json")).get("packageManager")
        name = declared.partition("@")[0] if isinstance(declared, str) else ""
        if name in _NODE_MANAGER_FILES.values():
            return name
        if sign := files.first(candidate, *_NODE_MANAGER_FILES):
            return _NODE_MANAGER_FILES[name_of(sign)]
    return "npm"


def python_commands(files: ProjectFiles, folder: str) -> Iterator[Command]:
    """Yield the tasks and tools of a Python project, run under its environment manager if it has one."""
    path = under(folder, "pyproject.toml")
    project = files.toml(path)
    tool = table_at(project, "tool")
    lock = files.nearest(folder, *_PYTHON_LOCKS)
    if lock:
        manager = _PYTHON_LOCKS[name_of(lock)]
        source = files.first(folder, *_PYTHON_LOCKS)  # A workspace's member is installed from the root.
    else:
        manager = next((name for name in ("poetry", "uv", "pdm") if name in tool), "")
        source = path
    run = f"{manager} run " if manager else ""
    if manager and source:
        yield Command("setup", _PYTHON_INSTALLS[manager], source)
    if manager in ("uv", "poetry", "pdm") and "build-system" in project:
        yield Command("build", f"{manager} build", path, is_variant=True)
    yield from _tasks(f"{run}poe", table_at(tool, "poe", "tasks"), path)
    yield from _tasks(f"{run}task", table_at(tool, "taskipy", "tasks"), path)
    yield from _tasks("pdm run", table_at(tool, "pdm", "scripts"), path)
    yield from _tasks("hatch run", table_at(tool, "hatch", "envs", "default", "scripts"), path)
    formatter = _ruff_formatter(files, folder, run, is_configured="format" in table_at(tool, "ruff"))
    for purpose, name, text, settings_files in _PYTHON_TOOLS:
        if purpose == "format" and formatter and name not in tool:
            continue
        source = files.first(folder, *settings_files) or _file_declaring(files, folder, name, project)
        if source:
            # An argument would override the files that the project chose.
            has_files = name == "mypy" and re.search(r"^(?:files|packages) *=", files.text(source), re.M)
            yield Command(purpose, run + (name if has_files else text), source)
    if formatter:
        yield formatter
    if source := files.first(folder, "manage.py"):
        yield Command("test", f"{run}python manage.py test", source)
    yield from _tox_and_nox_commands(files, folder, path if "tox" in tool else "")


def _ruff_formatter(files: ProjectFiles, folder: str, run: str, *, is_configured: bool) -> Command | None:
    """Return the command that formats with Ruff, if the project configures it, says to run it, or runs it in CI."""
    sources = [under(folder, name) for name in _INSTRUCTIONS]
    if not folder:
        sources += [path for path in files.paths if _WORKFLOW.fullmatch(path)][:_MOST_WORKFLOWS]
    if files.first(folder, "pyproject.toml", "ruff.toml", ".ruff.toml"):
        for source in sources:
            if said := _RUFF_FORMAT.search(files.text(source)):
                return Command("format", f"{said[1] or run}ruff format .", source)
    return Command("format", f"{run}ruff format .", under(folder, "pyproject.toml")) if is_configured else None


def _for_development(groups: dict[str, Any]) -> list[Any]:
    """Return the dependency groups, but for those of the documentation. Their tools serve its generator."""
    return [group for name, group in groups.items() if not re.search(r"\bdoc(?:s|umentation)?\b", name, re.I)]


def _tox_and_nox_commands(files: ProjectFiles, folder: str, tox_table: str) -> Iterator[Command]:
    """Yield tox's environments and nox's sessions. `tox_table` is the pyproject.toml that configures tox, if any."""
    ini = under(folder, "tox.ini")
    has_environments = re.search(r"^\[(?:tox|testenv)\b", files.text(ini), re.M)
    source = files.first(folder, "tox.toml") or tox_table
    if has_environments:
        source = ini
    if source:
        yield Command("test", "tox", source)
        names = re.findall(r"^\[(?:testenv:|(?:tool\.tox\.)?env\.)([\w-]+)\]", files.text(source), re.M)
        yield from _tasks("tox -e", dict.fromkeys(names), source)
    if source := files.first(folder, "noxfile.py"):
        names = []
        for options, function_name in _NOX_SESSION.findall(files.text(source)):
            renamed = re.search(r"""\bname=["']([^"']+)""", options)
            names.append(renamed[1] if renamed else function_name)
        yield from _tasks("nox -s", dict.fromkeys(names), source)


def _file_declaring(files: ProjectFiles, folder: str, name: str, project: dict[str, Any]) -> str:
    """Return the file that configures the Python tool `name`, or else one that depends on it, or an empty string."""
    if name in table_at(project, "tool"):
        return under(folder, "pyproject.toml")
    for path in (under(folder, "setup.cfg"), under(folder, "tox.ini")):
        if re.search(rf"^\[(?:tool:)?{name}\]", files.text(path), re.M):
            return path
    lists = [
        table_at(project, "project").get("dependencies"),
        _for_development(table_at(project, "project", "optional-dependencies")),
        _for_development(table_at(project, "dependency-groups")),
        _for_development(table_at(project, "tool", "poetry", "group")),
        table_at(project, "tool", "uv").get("dev-dependencies"),
        *(table_at(project, "tool", "poetry", key) for key in ("dependencies", "dev-dependencies")),
    ]
    if re.search(rf"""['"]{name}(?![\w-])""", repr(lists)):
        return under(folder, "pyproject.toml")
    for file_name in _REQUIREMENTS:
        path = under(folder, file_name)
        if re.search(rf"^{name}(?![\w-])", files.text(path), re.M):
            return path
    return files.first(folder, "conftest.py", "tests/conftest.py") if name == "pytest" else ""


def toolchain_commands(files: ProjectFiles, folder: str) -> Iterator[Command]:
    """Yield the standard commands of each toolchain, such as Cargo or Maven, whose project file is in `folder`."""
    if path := files.first(folder, "Cargo.toml"):
        cargo = files.toml(path)
        scope = " --workspace" if "workspace" in cargo else ""
        yield from _each(path, build=f"cargo build{scope}", test=f"cargo test{scope}", lint=f"cargo clippy{scope}")
        if source := files.first(folder, "rustfmt.toml", ".rustfmt.toml"):
            yield Command("format", "cargo fmt --all" if table_at(cargo, "workspace") else "cargo fmt", source)
    if path := files.first(folder, "go.mod"):
        yield from _each(path, build="go build ./...", test="go test ./...")
        linter = files.nearest(folder, ".golangci.yml", ".golangci.yaml", ".golangci.toml")
        if linter:
            yield Command("lint", "golangci-lint run", linter)
        else:
            yield Command("lint", "go vet ./...", path)
    if path := files.first(folder, "pom.xml"):
        maven = _wrapper(files, folder, "mvnw") or "mvn"
        yield from _each(path, build=f"{maven} package", test=f"{maven} test", check=f"{maven} verify")
    if path := files.first(folder, "build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"):
        gradle = _wrapper(files, folder, "gradlew") or "gradle"
        yield from _each(path, build=f"{gradle} build", test=f"{gradle} test", check=f"{gradle} check")
    if path := files.first(folder, "Package.swift"):
        yield Command("build", "swift build", path)
        has_tests = re.search(r"\.testTarget\b", files.text(path))
        if has_tests or any(file.startswith(posixpath.join(folder, "Tests/")) for file in files.paths):
            yield Command("test", "swift test", path)
        if source := files.first(folder, ".swiftlint.yml"):
            yield Command("lint", "swiftlint", source)
    if path := files.first(folder, "build.sbt"):
        yield from _each(path, build="sbt compile", test="sbt test")
    if path := files.first(folder, "mix.exs"):
        yield from _each(path, build="mix compile", test="mix test")
    if files.first(folder, "Gemfile"):
        if source := files.first(folder, ".rspec"):
            yield Command("test", "bundle exec rspec", source)
        if source := files.first(folder, ".rubocop.yml"):
            yield Command("lint", "bundle exec rubocop", source)
    if path := files.first(folder, ".pre-commit-config.yaml"):
        yield Command("lint", "pre-commit run --all-files", path)


def _each(source: str, **texts: str) -> Iterator[Command]:
    """Make a command for each keyword, which names its purpose."""
    return (Command(purpose, text, source) for purpose, text in texts.items())


def _wrapper(files: ProjectFiles, folder: str, name: str) -> str:
    """Return the path from `folder` to the nearest wrapper script such as `mvnw`, or an empty string."""
    path = files.nearest(folder, name)
    if not path:
        return ""
    depth = folder.count("/") + 1 if folder else 0
    levels_up = depth - path.count("/")
    return "../" * levels_up + name if levels_up else f"./{name}"


def workflow_commands(files: ProjectFiles) -> Iterator[Command]:
    """Yield the lines of GitHub and GitLab CI that verify the project and can be run anywhere."""
    for path in [path for path in files.paths if _WORKFLOW.fullmatch(path)][:_MOST_WORKFLOWS]:
        for script in _workflow_scripts(files.text(path)):
            if re.search(r"^[ \t]*cd |\\$", script, re.M):
                continue
            for line in map(str.strip, script.splitlines()):
                if purpose := _purpose_of_line(line):
                    yield Command(purpose, line, path)


def _purpose_of_line(line: str) -> str:
    """Return what a line of a CI script verifies, or an empty string if it is not fit to show."""
    if not _SELF_CONTAINED.fullmatch(line) or not quotable(line) or _NOT_VERIFYING.search(line):
        return ""
    for word in re.findall(r"[\w:]+", line)[:5]:
        purpose = _CI_TOOLS.get(word) or _purpose_of(word)[0]
        if purpose not in ("", "run", "setup"):
            return purpose
    return ""


def _workflow_scripts(text: str) -> Iterator[str]:
    """Yield the script of each step of a workflow that runs at the root."""
    import yaml  # Not at the top: a hook may import this feature, and must not load a YAML parser.

    try:
        workflow = table_at(yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, ValueError, RecursionError):
        return
    if "working-directory" in table_at(workflow, "defaults", "run"):
        return
    for job in map(table_at, list((table_at(workflow, "jobs") or workflow).values())[:_MOST_STEPS]):
        steps = job.get("steps") or job.get("script")
        if isinstance(steps, list) and "working-directory" not in table_at(job, "defaults", "run"):
            if "script" in job:  # GitLab's lines share one shell, so a `cd` bears on them all.
                steps = [{"run": "\n".join(line for line in steps[:_MOST_STEPS] if isinstance(line, str))}]
            for step in map(table_at, steps[:_MOST_STEPS]):
                if isinstance(step.get("run"), str) and "working-directory" not in step:
                    yield step["run"]
