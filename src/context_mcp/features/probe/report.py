"""What a probe found, as text and as JSON."""

import time
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from context_mcp.base.plurals import ago


class Finding(NamedTuple):
    """One thing that is wrong, or that could not be tried. After an error, an agent is sure to miss something."""

    severity: Literal["error", "warning"]
    code: str  # docs/troubleshooting.md lists them.
    message: str
    remedy: str = ""

    def lines(self) -> list[str]:
        """Return the finding as it is printed."""
        return [f"{self.severity} {self.code}: {self.message}", *([f"    fix: {self.remedy}"] if self.remedy else [])]


class Trial(NamedTuple):
    """What came of starting an installation's server, or of sending its hook an event."""

    state: Literal["works", "fails", "not_tried", "absent"]
    detail: str = ""
    command: str = ""  # As it is written in the settings, or a remote server's address.
    seconds: float | None = None
    finding: Finding | None = None  # Why it fails, or was not tried.

    def summary(self) -> str:
        """Return a phrase such as "works: 3 tools, in 0.8 s"."""
        state = "not installed" if self.state == "absent" else self.state.replace("_", " ")
        took = "" if self.seconds is None else f", in {self.seconds:.1f} s"
        return f"{state}: {self.detail}{took}" if self.detail else state

    def as_json(self) -> dict[str, Any]:
        """Return its fields. The finding is listed with the installation's others."""
        return {"state": self.state, "detail": self.detail, "command": self.command, "seconds": self.seconds}


class InstallationReport(NamedTuple):
    """The probe of one client's settings at one scope."""

    scope: str
    files: list[str]
    server: Trial
    hooks: Trial
    findings: list[Finding]


class ClientReport(NamedTuple):
    """The probe of one client. Its last calls are in seconds since the epoch, and None if none is recorded."""

    client: str
    installations: list[InstallationReport]
    last_server_call: float | None
    last_hook_call: float | None
    findings: list[Finding]

    def all_findings(self) -> list[Finding]:
        """Return the findings of each installation, and then those of the client as a whole."""
        return [*(finding for each in self.installations for finding in each.findings), *self.findings]

    def lines(self) -> Iterator[str]:
        """Yield a heading, and the indented lines beneath it."""
        yield self.client
        for each in self.installations:
            yield f"  Installed  {each.scope}: {', '.join(each.files)}".removesuffix(": ")
            yield f"  Server     {each.server.summary()}"
            yield f"  Hooks      {each.hooks.summary()}"
        yield f"  Last call  server {_when(self.last_server_call)}, hooks {_when(self.last_hook_call)}"
        for finding in self.all_findings():
            yield from (f"  {line}" for line in finding.lines())

    def as_json(self) -> dict[str, Any]:
        """Return the client as `--json` prints it."""
        installations = [
            each._asdict()
            | {"server": each.server.as_json(), "hooks": each.hooks.as_json(), "findings": _as_json(each.findings)}
            for each in self.installations
        ]
        return self._asdict() | {"installations": installations, "findings": _as_json(self.findings)}


class ProbeReport(NamedTuple):
    """The whole probe. `findings` are those that concern every client."""

    root: str
    findings: list[Finding]
    clients: list[ClientReport]

    @property
    def severities(self) -> set[str]:
        """The severities that its findings have."""
        of_clients = [finding for client in self.clients for finding in client.all_findings()]
        return {finding.severity for finding in (*self.findings, *of_clients)}

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return "error" not in self.severities

    def text(self) -> str:
        """Return the report for a person."""
        lines = [f"Root  {self.root}", *(line for finding in self.findings for line in finding.lines())]
        for client in self.clients:
            lines += ["", *client.lines()]
        if not self.severities:
            lines += ["", "Nothing is wrong."]
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        """Return the report as `--json` prints it."""
        clients = [client.as_json() for client in self.clients]
        return {"root": self.root, "ok": self.ok, "findings": _as_json(self.findings), "clients": clients}


def _as_json(findings: list[Finding]) -> list[dict[str, Any]]:
    return [finding._asdict() for finding in findings]


def _when(moment: float | None) -> str:
    return "never" if moment is None else ago(time.time() - moment)
