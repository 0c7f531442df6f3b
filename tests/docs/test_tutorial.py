"""The tutorial's commands run in order, and print what it shows."""

import os
import re
import shlex
import subprocess

from support import CHECKOUT, COMMAND

STEP = re.compile(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)\n```)?", re.S)
SEPARATOR = "--- next step ---"


def test_the_tutorial_works_as_written(tmp_path):
    steps = STEP.findall((CHECKOUT / "docs/tutorial.md").read_text(encoding="utf-8"))
    program = tmp_path / "bin/context-mcp"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    program.chmod(0o755)
    script = f"echo '{SEPARATOR}'\n".join(commands for commands, _ in steps)
    environment = {**os.environ, "PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}"}

    done = subprocess.run(
        ["bash", "-e", "-c", script], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8", timeout=300
    )

    assert done.returncode == 0, done.stdout + done.stderr
    assert sum(bool(shown) for _, shown in steps) >= 5
    for (commands, shown), printed in zip(steps, done.stdout.split(SEPARATOR), strict=True):
        assert shown in printed, commands
