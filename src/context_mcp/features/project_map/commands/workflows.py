"""The last resort: what continuous integration runs."""

import re
from collections.abc import Iterator

from context_mcp.features.project_map.commands.command import Command, purpose_of
from context_mcp.features.project_map.project_files import ProjectFiles, quotable, table

_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml")
_MOST_WORKFLOWS = 20
_MOST_STEPS = 200
# Anything with variables, pipes or quotes depends on the runner that it was written for.
_SELF_CONTAINED = re.compile(r"[\w./][\w ./:,+=*-]{0,90}")
_NOT_VERIFYING = re.compile(
    r"^(?:echo|cd|mkdir|rm|cp|mv|ls|cat|chmod|git|gh|sudo|curl|wget|export|test|if|for|docker|npm ci|\w+=\S*)(?: |$)"
    r"|(?i:\b(?:install|add|publish|deploy|release|upload|push)\b|token|secret|passw|key)"
)
_TOOLS = {"ctest": "test", "unittest": "test", "jest": "test", "vitest": "test", "rspec": "test", "bats": "test"}
_TOOLS |= dict.fromkeys(("eslint", "ruff", "flake8", "shellcheck", "markdownlint", "swiftlint"), "lint")


def commands(sources: ProjectFiles) -> Iterator[Command]:
    for path in [path for path in sources.paths if _WORKFLOW.fullmatch(path)][:_MOST_WORKFLOWS]:
        for script in _scripts(sources.text(path)):
            if re.search(r"^[ \t]*cd |\\$", script, re.M):
                continue
            for line in map(str.strip, script.splitlines()):
                if _SELF_CONTAINED.fullmatch(line) and quotable(line) and not _NOT_VERIFYING.search(line):
                    words = re.findall(r"[\w:]+", line)[:5]
                    purposes = (_TOOLS.get(word) or purpose_of(word)[0] for word in words)
                    if purpose := next((one for one in purposes if one not in ("", "run", "setup")), ""):
                        yield Command(purpose, line, path)


def _scripts(text: str) -> Iterator[str]:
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
