"""The map's commands are those that the project's files declare, and no others."""

import json
import re

import pytest

SCRIPTS = json.dumps({"scripts": {"test": "jest", "test:watch": "jest --watch", "deploy": "ship"}})
WORKFLOW = """
jobs:
  all:
    steps:
      - run: pip install pytest
      - run: |
          echo test
          ctest --output-on-failure
      - run: shellcheck ${{ matrix.file }}
      - {run: make lint, working-directory: sub}
"""
PROJECTS = {
    "nothing": ({"main.py": ""}, []),
    "npm": ({"package.json": SCRIPTS}, ["npm test"]),
    "npm's stub": ({"package.json": '{"scripts": {"test": "echo Error: no test specified"}}'}, []),
    "bun": ({"package.json": SCRIPTS, "bun.lock": ""}, ["bun install", "bun run test"]),
    "declared manager": (
        {"package.json": '{"packageManager": "yarn@4.1.0"}', "package-lock.json": "", "web/package.json": SCRIPTS},
        ["cd web && yarn test"],
    ),
    "uv": (
        {"pyproject.toml": '[dependency-groups]\ndev = ["pytest>=8"]\n[tool.ruff]\n', "uv.lock": ""},
        ["uv sync", "uv run pytest", "uv run ruff check ."],
    ),
    "poetry": (
        {"pyproject.toml": '[tool.poetry.group.dev.dependencies]\npytest = "8"\n[tool.mypy]\nfiles = ["a"]\n'},
        ["poetry install", "poetry run pytest", "poetry run mypy"],
    ),
    "tox and nox": (
        {"tox.ini": "[tox]\n[testenv:lint]\n", "noxfile.py": '@nox.session(name="types")\ndef other(s): ...\n'},
        ["tox", "tox -e lint", "nox -s types"],
    ),
    "make": (
        {"Makefile": "include more.mk\nbuild := 1\n.PHONY: check\ntest: a\n\ttrue\n", "more.mk": "lint:\n"},
        ["make test", "make lint"],
    ),
    "just": ({"justfile": 'build := "x"\ntest *args:\n  true\nlint file:\n  true\n'}, ["just test"]),
    "task": ({"Taskfile.yml": "tasks:\n  test:\n    deps: [a]\n"}, ["task test"]),
    "cargo": (
        {"Cargo.toml": '[workspace]\nmembers = ["a"]\n', "a/Cargo.toml": ""},
        ["cargo build --workspace", "cargo test --workspace", "cargo clippy --workspace"],
    ),
    "go.work": (
        {"go.work": "use ./api\n", "api/go.mod": "module api\n"},
        ["cd api && go build ./...", "cd api && go test ./...", "cd api && go vet ./..."],
    ),
    "maven": ({"pom.xml": "<project/>"}, ["mvn package", "mvn test", "mvn verify"]),
    "gradle": (
        {"settings.gradle": "include 'app'\n", "gradlew": "", "app/build.gradle": ""},
        ["./gradlew build", "./gradlew test", "./gradlew check"],
    ),
    "swift": ({"Package.swift": ".testTarget(name: 'A')"}, ["swift build", "swift test"]),
    "scripts": ({"scripts/test": "#!/bin/sh\n", "scripts/test_util.py": "", "setup.py": ""}, ["scripts/test"]),
    "only CI": ({".github/workflows/ci.yml": WORKFLOW}, ["ctest --output-on-failure"]),
    "more than CI": ({".github/workflows/ci.yml": WORKFLOW, "Makefile": "test:\n"}, ["make test"]),
}


def commands(project):
    reply = project.api.page("map:#commands")
    assert reply.error is None
    return re.findall(r"^- \w+: `(.*?)`", reply.text, re.M)


@pytest.mark.parametrize("name", PROJECTS)
@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")], ids=["plain", "windows"])
def test_exactly_the_declared_commands_are_listed(project, name, saved):
    files, expected = PROJECTS[name]
    assert commands(project.write({path: saved(text) for path, text in files.items()})) == expected


@pytest.mark.parametrize(
    "content",
    [b"", b"\0\xff" * 50, "{[", "[" * 5000, "[1]", '{"name": 1, "scripts": {"test": 1}}', "tool = 1\nproject = [1]\n"],
    ids=range(7),
)
def test_a_malformed_project_file_does_not_stop_the_rest(project, content):
    names = "package.json pyproject.toml tox.ini noxfile.py justfile Taskfile.yml README.md .github/workflows/ci.yml"
    project.write({**dict.fromkeys(names.split(), content), "Makefile": "test:\n"})
    assert commands(project) == ["make test"]


def test_a_project_file_that_does_not_parse_is_named(project):
    assert "Could not be parsed: package.json" in project.write({"package.json": "{,"}).api.page("map:").text


def test_the_formatter_is_the_one_that_the_project_says_to_run(project):
    project.write({"pyproject.toml": '[project]\nname = "a"\n[dependency-groups]\ndocs = ["black>=23"]\n'})
    assert "format" not in project.api.page("map:").text
    project.write({"CONTRIBUTING.md": "# Contributing\n\n```sh\nuvx ruff format .\n```\n"})
    text = project.api.page("map:").text
    assert "format: `uvx ruff format .` (CONTRIBUTING.md)" in text
    assert "black" not in text
