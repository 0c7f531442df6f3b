"""The import boundary that `context_mcp.hooks` describes: a tool event loads no heavy library."""

import json
import subprocess
import sys

import pytest
from support import COMMAND

ONLY_FOR_RARE_JOBS = {"traceback", "logging", "shutil", "tempfile", "difflib"}
NEVER = {"pydantic", "mcp", "watchfiles", "tiktoken", "typer", "rich"}
NOT_ON_TOOL_EVENTS = NEVER | {"tantivy", "markdown_it", "yaml", "docutils", "tomlkit"}
OFF_BY_DEFAULT = {"hooks.remote", "features.actions", "features.nudges", "features.briefs"}
RULE = "---\nglobs: src/**/*.py\n---\n# Money\n\nKeep amounts in cents.\n"
TOOLS = {
    "Read": {"file_path": "README.md"},
    "Edit": {"file_path": "src/pay.py"},
    "Bash": {"command": "cat README.md src/pay.py; context-mcp plan show"},
    "Agent": {"prompt": "Find the refund rules"},
    "Grep": {"pattern": "refund"},
    "mcp__context-mcp__page": {"section": "README.md"},
    "mcp__context-mcp__step": {"action": "show"},
}


def answered(project, session, **event):
    """Run the hook, and return what it printed and the top-level packages that it imported."""
    payload = json.dumps({"session_id": session, "cwd": str(project.root), **event})
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "hook"]
    done = subprocess.run(command, input=payload, capture_output=True, encoding="utf-8", cwd=project.root, check=True)
    assert "context-mcp hook:" not in done.stderr  # A hook that fails early imports little.
    modules = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "context_mcp.hooks.dispatch" in modules
    assert modules & {f"context_mcp.{name}" for name in OFF_BY_DEFAULT} == set()
    return done.stdout, {module.partition(".")[0] for module in modules}


@pytest.fixture
def for_rare_jobs(engine):
    """PostgreSQL's driver imports most of these by itself."""
    return ONLY_FOR_RARE_JOBS if engine == "sqlite" else {"difflib"}


@pytest.fixture
def governed(harbour):
    """A repository with a rule and a configuration, whose caches are filled."""
    harbour.write({".cursor/rules/money.mdc": RULE, "src/pay.py": ""})
    harbour.configure("[budget]\nboot = 900")
    harbour.commit()
    answered(harbour, "first", hook_event_name="PostToolUse", tool_name="Edit", tool_input=TOOLS["Edit"])
    return harbour


@pytest.mark.parametrize("name", ["PreToolUse", "PostToolUse"])
def test_no_tool_event_imports_a_heavy_library(governed, for_rare_jobs, name):
    for tool, arguments in TOOLS.items():
        printed, imported = answered(governed, tool, hook_event_name=name, tool_name=tool, tool_input=arguments)
        assert imported & (NOT_ON_TOOL_EVENTS | for_rare_jobs) == set(), tool
        if name == "PostToolUse" and tool == "Edit":
            assert "Keep amounts in cents" in printed


def test_a_prompt_imports_the_index_but_not_pydantic(governed, for_rare_jobs):
    answered(governed, "indexing", hook_event_name="UserPromptSubmit", prompt="refund")
    _, imported = answered(governed, "one", hook_event_name="UserPromptSubmit", prompt="partial refund card fee")
    assert "tantivy" in imported
    assert imported & (NEVER | for_rare_jobs) == set()
