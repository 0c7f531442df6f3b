"""The commands that a toolchain defines for any project that has its project file."""

import posixpath
import re
from collections.abc import Iterator

from context_mcp.features.project_map.commands.command import Command
from context_mcp.features.project_map.project_files import ProjectFiles, table


def commands(sources: ProjectFiles, folder: str) -> Iterator[Command]:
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
