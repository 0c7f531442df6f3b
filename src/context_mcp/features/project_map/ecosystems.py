"""Identify a project: its name, languages, packages and workspaces."""

import re
from collections import Counter
from typing import NamedTuple

from context_mcp.base.nested import table_at
from context_mcp.features.project_map.project_files import ProjectFiles, quotable
from context_mcp.tree.conventions import folder_of, name_of, natural_order

_SUFFIXES = {
    "Python": "py pyi",
    "TypeScript": "ts tsx mts cts",
    "JavaScript": "js jsx mjs cjs",
    "Rust": "rs",
    "Go": "go",
    "Java": "java",
    "Kotlin": "kt",
    "Scala": "scala",
    "Groovy": "groovy",
    "Clojure": "clj",
    "Swift": "swift",
    "Objective-C": "m mm",
    "C": "c",
    "C++": "cc cpp cxx hpp",
    "C#": "cs",
    "Ruby": "rb",
    "PHP": "php",
    "Elixir": "ex exs",
    "Dart": "dart",
    "Haskell": "hs",
    "Lua": "lua",
    "Zig": "zig",
    "Vue": "vue",
    "Svelte": "svelte",
    "Terraform": "tf",
    "SQL": "sql",
    "Shell": "sh bash",
}
_LANGUAGES = {suffix: language for language, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_LEAST_SHARE = 0.02
_PROJECT_FILES = {
    "pyproject.toml": "Python",
    "setup.py": "Python",
    "setup.cfg": "Python",
    "Pipfile": "Python",
    "requirements.txt": "Python",
    "package.json": "Node",
    "deno.json": "Deno",
    "Cargo.toml": "Rust",
    "go.mod": "Go",
    "pom.xml": "Maven",
    "build.gradle": "Gradle",
    "build.gradle.kts": "Gradle",
    "build.sbt": "sbt",
    "Package.swift": "Swift",
    "Gemfile": "Ruby",
    "composer.json": "PHP",
    "mix.exs": "Elixir",
}
_AUXILIARY = re.compile(r"(?i)(?:^|/)(?:\.|(?:examples?|samples?|demos?|experimental|docs?|tests?|bench\w*)(?:/|$))")
_MAIN_FOLDERS = frozenset("packages apps crates services libs core backend frontend server client web api".split())
_WORKSPACES = (  # The ecosystem, the tool, its file at the root, and a pattern that the file must match.
    ("Node", "pnpm", "pnpm-workspace.yaml", r"^packages:"),
    ("Node", "Node", "package.json", r'"workspaces"\s*:'),
    ("Node", "Lerna", "lerna.json", r""),
    ("Node", "Nx", "nx.json", r""),
    ("Node", "Turborepo", "turbo.json", r""),
    ("Python", "uv", "pyproject.toml", r"^\[tool\.uv\.workspace\]"),
    ("Rust", "Cargo", "Cargo.toml", r"^\[workspace[\].]"),
    ("Go", "Go", "go.work", r""),
    ("Maven", "Maven", "pom.xml", r"<module>"),
    ("Gradle", "Gradle", "settings.gradle", r"^[ \t]*include\b"),
    ("Gradle", "Gradle", "settings.gradle.kts", r"^[ \t]*include\b"),
)


class Package(NamedTuple):
    """A folder with a project file. `source` is the path of that file."""

    folder: str
    ecosystem: str
    source: str


class PackageWorkspace(NamedTuple):
    """A tool that manages several packages from the root, and the file that shows it."""

    ecosystem: str
    tool: str
    source: str


def language_of(path: str) -> str:
    """Return the programming language that a file's suffix names, or an empty string."""
    stem, _, suffix = name_of(path).rpartition(".")
    return _LANGUAGES.get(suffix, "") if stem else ""


def languages(files: ProjectFiles) -> list[str]:
    """Return the project's languages, the commonest first. One with very few files is left out."""
    counts = Counter(filter(None, map(language_of, files.paths)))
    least = counts.total() * _LEAST_SHARE
    return sorted(
        (language for language in counts if counts[language] >= least),
        key=lambda language: (-counts[language], language),
    )


def is_auxiliary(folder: str) -> bool:
    """Say whether a folder holds examples, tests, documents or tooling rather than the product."""
    return _AUXILIARY.search(folder) is not None


def packages(files: ProjectFiles) -> list[Package]:
    """Return a package for each folder and ecosystem, with the root's first and examples last."""
    found: dict[tuple[str, str], Package] = {}
    named = [path for path in files.paths if name_of(path) in _PROJECT_FILES]
    for path in sorted(named, key=lambda path: list(_PROJECT_FILES).index(name_of(path))):
        folder = folder_of(path)
        ecosystem = _PROJECT_FILES[name_of(path)]
        if not (name_of(path) == "requirements.txt" and is_auxiliary(folder)):
            found.setdefault((folder, ecosystem), Package(folder, ecosystem, path))
    return sorted(found.values(), key=_prominence)


def _prominence(package: Package) -> tuple[bool, bool, int, list[str]]:
    folder = package.folder
    is_main = not folder or folder.partition("/")[0] in _MAIN_FOLDERS
    return is_auxiliary(folder), not is_main, package.source.count("/"), [*natural_order(folder), folder]


def workspaces(files: ProjectFiles) -> list[PackageWorkspace]:
    """Return the workspaces that the root declares."""
    return [
        PackageWorkspace(ecosystem, tool, name)
        for ecosystem, tool, name, sign in _WORKSPACES
        if name in files.present and re.search(sign, files.text(name), re.M)
    ]


def identity(files: ProjectFiles) -> tuple[str, str]:
    """Return the declared name and description, or empty strings. The folder's name is not used: clones differ."""
    python = files.toml("pyproject.toml")
    cargo = files.toml("Cargo.toml")
    declared = [
        table_at(python, "project"),
        table_at(python, "tool", "poetry"),
        table_at(cargo, "package"),
        files.json("package.json"),
        files.json("composer.json"),
    ]
    for path, pattern in (
        ("go.mod", r"^module[ \t]+(\S+)"),
        ("Package.swift", r'Package\(\s*name:\s*"([^"\n]+)"'),
        ("settings.gradle", r"""rootProject\.name\s*=\s*["']([^"'\n]+)"""),
        ("settings.gradle.kts", r'rootProject\.name\s*=\s*"([^"\n]+)'),
        ("pom.xml", r"\A(?:(?s:.*?)</parent>)?(?s:.*?)<artifactId>([^<]+)"),
    ):
        if found := re.search(pattern, files.text(path), re.M):
            declared.append({"name": found[1]})
    for metadata in declared:
        if name := quotable(metadata.get("name")):
            return name, quotable(metadata.get("description"))
    return "", ""
