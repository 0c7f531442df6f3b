"""What a project is: its name, languages, packages and workspaces."""

import re
from collections import Counter
from typing import NamedTuple

from context_mcp.features.project_map.project_files import ProjectFiles, quotable, table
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
_ASIDE = re.compile(r"(?i)(?:^|/)(?:\.|(?:examples?|samples?|demos?|experimental|docs?|tests?|bench\w*)(?:/|$))")
_MAIN_FOLDERS = frozenset("packages apps crates services libs core backend frontend server client web api".split())
_WORKSPACES = (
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
    folder: str
    ecosystem: str
    source: str


class PackageWorkspace(NamedTuple):
    ecosystem: str
    tool: str
    source: str


def language_of(path: str) -> str:
    stem, _, suffix = name_of(path).rpartition(".")
    return _LANGUAGES.get(suffix, "") if stem else ""


def languages(sources: ProjectFiles) -> list[str]:
    """Commonest first, without the strays."""
    counts = Counter(filter(None, map(language_of, sources.paths)))
    least = counts.total() * _LEAST_SHARE
    return sorted((one for one in counts if counts[one] >= least), key=lambda one: (-counts[one], one))


def is_aside(folder: str) -> bool:
    """Whether a folder holds examples or tooling, and not the product."""
    return _ASIDE.search(folder) is not None


def packages(sources: ProjectFiles) -> list[Package]:
    """One for each folder and ecosystem: the root's first, and examples last."""
    found: dict[tuple[str, str], Package] = {}
    named = [path for path in sources.paths if name_of(path) in _PROJECT_FILES]
    for path in sorted(named, key=lambda path: list(_PROJECT_FILES).index(name_of(path))):
        folder, ecosystem = folder_of(path), _PROJECT_FILES[name_of(path)]
        if not (name_of(path) == "requirements.txt" and is_aside(folder)):
            found.setdefault((folder, ecosystem), Package(folder, ecosystem, path))
    return sorted(found.values(), key=_prominence)


def _prominence(package: Package) -> tuple[bool, bool, int, list[str]]:
    folder = package.folder
    is_main = not folder or folder.partition("/")[0] in _MAIN_FOLDERS
    return is_aside(folder), not is_main, package.source.count("/"), [*natural_order(folder), folder]


def workspaces(sources: ProjectFiles) -> list[PackageWorkspace]:
    return [
        PackageWorkspace(ecosystem, tool, name)
        for ecosystem, tool, name, sign in _WORKSPACES
        if name in sources.present and re.search(sign, sources.text(name), re.M)
    ]


def identity(sources: ProjectFiles) -> tuple[str, str]:
    """The declared name and description. The folder's name is never used: each clone has its own."""
    python, cargo = sources.toml("pyproject.toml"), sources.toml("Cargo.toml")
    declared = [
        table(python, "project"),
        table(python, "tool", "poetry"),
        table(cargo, "package"),
        sources.json("package.json"),
        sources.json("composer.json"),
    ]
    for path, pattern in (
        ("go.mod", r"^module[ \t]+(\S+)"),
        ("Package.swift", r'Package\(\s*name:\s*"([^"\n]+)"'),
        ("settings.gradle", r"""rootProject\.name\s*=\s*["']([^"'\n]+)"""),
        ("settings.gradle.kts", r'rootProject\.name\s*=\s*"([^"\n]+)'),
        ("pom.xml", r"\A(?:(?s:.*?)</parent>)?(?s:.*?)<artifactId>([^<]+)"),
    ):
        if found := re.search(pattern, sources.text(path), re.M):
            declared.append({"name": found[1]})
    named = (one for one in declared if quotable(one.get("name")))
    return next(((quotable(one["name"]), quotable(one.get("description"))) for one in named), ("", ""))
