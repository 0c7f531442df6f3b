"""Write schedules for cron, systemd, launchd, Windows's Task Scheduler and GitHub Actions.

The local ones fire hourly, and upkeep decides if it is due.
"""

import json
import os
import plistlib
import re
import shlex
from html import escape

from context_mcp.base.errors import UsageError
from context_mcp.base.locations import Locations, checkout_of
from context_mcp.base.programs import find_program
from context_mcp.core.workspace import Workspace
from context_mcp.features.install.api import choose_launcher

# Without these, a scheduler's bare environment would lead to another store.
_FOLDERS = ("CONTEXT_MCP_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "CONTEXT_MCP_VOCABULARY")
_SETTINGS = ("CONTEXT_MCP_OFFLINE", "CONTEXT_MCP_SEMANTIC")
_NO_DATABASE = (
    "The schedule leaves out CONTEXT_MCP_DATABASE_URL, which may hold a password. "
    "Set it in the scheduled job, or the runs will use the embedded store."
)
_CRON = """\
# Add this with `crontab -e`. It runs only when due; `context-mcp upkeep show` prints the report.
17 * * * * {command} >/dev/null
"""
_SYSTEMD = """\
# Save these two files in ~/.config/systemd/user/, and then:
#   systemctl --user enable --now {name}.timer

# {name}.service
[Unit]
Description=context-mcp upkeep

[Service]
Type=oneshot
Nice=10
ExecStart={command}

# {name}.timer
[Unit]
Description=context-mcp upkeep, when it is due

[Timer]
OnCalendar=*-*-* *:17:00
Persistent=true

[Install]
WantedBy=timers.target
"""
_LAUNCHD_ADVICE = """\
<!-- Save this as ~/Library/LaunchAgents/{name}.plist, and then:
     launchctl bootstrap gui/$(id -u) ~/Library/LaunchAgents/{name}.plist -->
"""
# It is ASCII and declares no encoding, so it survives whichever one a shell's redirection gives it.
_TASK = """\
<!-- Save this as upkeep.xml, and then: schtasks /Create /XML upkeep.xml /TN {name} -->
<Task version="1.2" xmlns="http://schemas.microsoft.com/windows/2004/02/mit/task">
  <RegistrationInfo>
    <Description>context-mcp upkeep, when it is due</Description>
  </RegistrationInfo>
  <Triggers>
    <TimeTrigger>
      <Repetition>
        <Interval>PT1H</Interval>
      </Repetition>
      <StartBoundary>2020-01-01T00:17:00</StartBoundary>
    </TimeTrigger>
  </Triggers>
  <Settings>
    <MultipleInstancesPolicy>IgnoreNew</MultipleInstancesPolicy>
    <DisallowStartIfOnBatteries>false</DisallowStartIfOnBatteries>
    <StopIfGoingOnBatteries>false</StopIfGoingOnBatteries>
    <StartWhenAvailable>true</StartWhenAvailable>
  </Settings>
  <Actions>
    <Exec>
      <Command>powershell.exe</Command>
      <Arguments>-NoProfile -NonInteractive -WindowStyle Hidden -Command "{script}"</Arguments>
    </Exec>
  </Actions>
</Task>
"""
_GITHUB = """\
# Save as .github/workflows/upkeep.yml. A runner has no ledger, so the run is forced and covers drift only.
# context-mcp is not on PyPI. Set the repository variable CONTEXT_MCP_SOURCE to what pip should install:
# git+ followed by the URL of your copy of it, or the path of a wheel or a clone in this repository.
name: upkeep
"on":
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  upkeep:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # History tells a moved file from a deleted one.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install context-mcp
        env:
          SOURCE: ${{ vars.CONTEXT_MCP_SOURCE }}
        run: pip install "${SOURCE:?Set the repository variable CONTEXT_MCP_SOURCE}"
      - name: Report drift
        shell: bash
        env:
          CONTEXT_MCP_SCHEDULED: "1"
          ROOT: <root>
        run: context-mcp upkeep --force --root "$ROOT" | sed 's/^/    /' >> "$GITHUB_STEP_SUMMARY"
"""


def schedule(workspace: Workspace, kind: str) -> tuple[str, list[str]]:
    """Return the text of a schedule of this kind, and any warnings about it.

    `kind` is "cron", "systemd", "launchd", "schtasks" or "github".
    """
    locations = workspace.locations
    if kind == "github":
        folder = os.path.relpath(locations.root, checkout_of(locations.root) or locations.root).replace(os.sep, "/")
        return _GITHUB.replace("<root>", json.dumps(folder, ensure_ascii=False)), []
    launcher = choose_launcher(locations, None)
    program = find_program(launcher.words[0], path=locations.environ.get("PATH")) or launcher.words[0]
    variables = _variables(locations, with_path=workspace.config.upkeep.delegate)
    command = [program, *launcher.words[1:], "upkeep", "--root", locations.root]
    words = ["/usr/bin/env", *(f"{name}={value}" for name, value in variables.items()), *command]
    for word in words:
        if not word.isprintable() or (kind == "cron" and "\\%" in word):
            raise UsageError(f"{word!a} has characters that a schedule cannot hold. Give the folder a plainer name.")
    warnings = [*launcher.notes, _NO_DATABASE] if locations.database_url else launcher.notes
    if kind == "cron":
        return _CRON.format(command=shlex.join(words).replace("%", "\\%")), warnings
    name = f"context-mcp-upkeep-{os.path.basename(locations.index)}"
    name_in_xml = re.sub("-+", "-", name)  # A comment there cannot hold two dashes together.
    if kind == "launchd":
        return _launchd_agent(name_in_xml, command, variables), warnings
    if kind == "schtasks":
        return _windows_task(name_in_xml, command, variables), warnings
    return _SYSTEMD.format(name=name, command=" ".join(map(_for_systemd, words))), warnings


def _variables(locations: Locations, *, with_path: bool) -> dict[str, str]:
    """Return the environment variables that a scheduled run needs. `with_path` adds the PATH, for running an agent."""
    environ = locations.environ
    folders = {name: os.path.abspath(os.path.expanduser(environ[name])) for name in _FOLDERS if environ.get(name)}
    names = (*_SETTINGS, "PATH") if with_path else _SETTINGS
    settings = {name: environ[name] for name in names if environ.get(name)}
    return {"CONTEXT_MCP_SCHEDULED": "1", **folders, **settings}


def _launchd_agent(name: str, command: list[str], variables: dict[str, str]) -> str:
    """Return a property list. launchd makes up for an hour that passed while the machine slept."""
    agent = {
        "Label": name,
        "ProgramArguments": command,
        "EnvironmentVariables": variables,
        "StartCalendarInterval": {"Minute": 17},
        "ProcessType": "Background",
    }
    declaration, _, rest = plistlib.dumps(agent, sort_keys=False).decode().partition("\n")
    return f"{declaration}\n{_LAUNCHD_ADVICE.format(name=name)}{rest}"


def _windows_task(name: str, command: list[str], variables: dict[str, str]) -> str:
    """Return a task's definition. A task has no environment of its own, so PowerShell sets the variables."""
    settings = [f"$env:{variable} = {_for_powershell(value)}" for variable, value in variables.items()]
    script = "; ".join([*settings, f"& {' '.join(map(_for_powershell, command))}", "exit $LASTEXITCODE"])
    return _TASK.format(name=name, script=escape(script, quote=False))


def _for_powershell(word: str) -> str:
    """Quote one word in plain ASCII, without the `%` that Task Scheduler expands or the `"` that ends the script."""
    quoted = "'" + word.replace("'", "''") + "'"

    def by_number(found: re.Match[str]) -> str:
        return f"' + [char]::ConvertFromUtf32({ord(found[0])}) + '"

    plain = re.sub(r'[%"]|[^ -~]', by_number, quoted)
    return quoted if plain == quoted else f"({plain})"


def _for_systemd(word: str) -> str:
    """Quote one word for an `ExecStart` line."""
    if re.fullmatch(r"[\w/=.-]+", word, re.ASCII):
        return word
    return json.dumps(word, ensure_ascii=False).replace("%", "%%").replace("$", "$$")
