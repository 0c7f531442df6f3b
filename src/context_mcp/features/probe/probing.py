"""Probe the repository, and then each installation of each client."""

import os
import time
from collections.abc import Callable
from functools import partial

from context_mcp.base.clients import CLIENTS, SERVER, Client
from context_mcp.base.clients.events import READ_TOOLS
from context_mcp.base.errors import ConfigError, StoreError
from context_mcp.base.locations import CONFIG, Locations
from context_mcp.base.redaction import redact
from context_mcp.base.scopes import SCOPES
from context_mcp.base.urls import TOKEN_VARIABLE
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.api import SIGN_IN, Server, probe_now
from context_mcp.features.install.api import Installation, installations
from context_mcp.features.probe import calls, settings, trials
from context_mcp.features.probe.commands import Command, hook_command, server_command
from context_mcp.features.probe.own_program import is_in_repository, why_not_ours
from context_mcp.features.probe.report import ClientReport, Finding, InstallationReport, ProbeReport, Trial

_REMOTE_SECONDS = 10
_MOST_START_SECONDS = 60
_IF_TRUSTED = "Read it. If you trust it, add --trust-settings."


def probe_clients(workspace: Workspace, *, trust_settings: bool = False) -> ProbeReport:
    """Try every installation that applies to the workspace's root, one after another, and return what was found.

    Without `trust_settings`, the repository's settings can start only our own program, and name no host to contact.
    """
    here = workspace.locations
    findings = _repository_findings(workspace)
    is_invalid = any(finding.code == "invalid_configuration" for finding in findings)
    excuse = "the configuration is invalid" if is_invalid else ""
    found = installations(here)
    clients = []
    for client in CLIENTS.values():
        own = [installed for installed in found if installed.client == client.name]
        probes = [
            _InstallationProbe(
                client, installed, here, excuse or _outranking(installed, own), trust_settings=trust_settings
            )
            for installed in own
        ]
        if probes:
            clients.append(_client_report(client, probes, here))
    if not clients:
        remedy = "Run `context-mcp install` to see the clients on this machine, and then `context-mcp install CLIENT`."
        findings.append(Finding("error", "not_installed", "No client is attached to this repository.", remedy))
    return ProbeReport(here.root, findings, clients)


def _outranking(installed: Installation, others: list[Installation]) -> str:
    """Return why an installation stays silent, if a narrower one of its client uses a team's server. Otherwise ""."""
    narrower = SCOPES[: SCOPES.index(installed.scope)]
    is_outranked = any(other.url and other.scope in narrower for other in others)
    return "the team's server takes its place" if is_outranked else ""


def _repository_findings(workspace: Workspace) -> list[Finding]:
    """Return what would keep any client from getting text. This also readies the index for the trials."""
    findings = []
    try:
        workspace.reload_config()
        if not workspace.live().refresh().by_id and not workspace.sources.visible_to(workspace.local_caller("cli")):
            remedy = "Check the root. `context-mcp status` says what was skipped."
            findings.append(Finding("warning", "no_documents", "The repository has no documents to serve.", remedy))
    except ConfigError as error:
        remedy = f"Mend {CONFIG}. Until then, hooks push nothing."
        findings.append(Finding("error", "invalid_configuration", str(error), remedy))
    try:
        if workspace.locations.database_url or os.path.exists(workspace.locations.store):
            with workspace.store.transaction(wait_seconds=1):
                pass
    except StoreError as error:
        findings.append(Finding("error", "store_unusable", str(error)))
    return findings


def _client_report(client: Client, probes: list["_InstallationProbe"], here: Locations) -> ClientReport:
    """Try each of a client's installations, and add what holds for them together."""
    reports = [probe.report() for probe in probes]
    first = probes[0].installed
    findings = []
    if not any(probe.installed.problem for probe in probes):
        if all(report.server.state == "absent" for report in reports):
            findings.append(Finding("error", "no_server", "The agent has no tools.", settings.reinstall(first)))
        if all(report.hooks.state == "absent" for report in reports):
            message = "Nothing is pushed: the agent gets only what it asks for."
            findings.append(Finding("warning", "no_hooks", message, settings.reinstall(first)))

    local = [] if any(probe.installed.url for probe in probes) else probes  # A team's server has a store of its own.
    servers = _places([probe.server for probe in local if probe.server], here)
    hooks = _places([command for probe in local for command in probe.hooks.values()], here)
    findings += settings.store_findings(client, servers, hooks, here, first)

    places = [here, *servers, *hooks]
    server, hook = calls.latest_call(client, "server", places), calls.latest_call(client, "hook", places)
    findings += calls.stray_calls(client, [server, hook], places)
    findings += calls.call_findings(
        client,
        server,
        hook,
        _next_steps(client, first),
        expects_server=bool(servers) and all(report.server.state != "fails" for report in reports),
        expects_hooks=bool(hooks) and all(report.hooks.state != "fails" for report in reports),
    )
    return ClientReport(client.name, reports, server.at if server else None, hook.at if hook else None, findings)


def _next_steps(client: Client, installed: Installation) -> tuple[str, ...]:
    """Return what a person must do in the client before it runs an installation."""
    user = client.install.user
    if user and installed.scope in ("user", "plugin"):
        return f"Start {client.name} anew, in this repository.", *user.next_steps
    return client.install.next_steps


def _places(commands: list[Command], here: Locations) -> list[Locations]:
    """Return the locations of those commands that serve this repository."""
    places = [command.locations() for command in commands]
    return [place for place in places if place and place.main_root == here.main_root]


class _InstallationProbe:
    """One client's settings at one scope. `server` and `hooks` are its commands, the latter by event.

    `excuse` says why none of them is worth starting, if that is so.
    """

    def __init__(
        self, client: Client, installed: Installation, here: Locations, excuse: str, *, trust_settings: bool
    ) -> None:
        self.installed = installed
        self.server = server_command(client, installed, here)
        commands = {event: hook_command(client, line, here) for event, line in installed.hooks.items()}
        self.hooks = {event: command for event, command in commands.items() if command}
        self._client = client
        self._here = here
        self._trust_settings = trust_settings
        self._excuse = excuse

    def report(self) -> InstallationReport:
        """Try its server and its hooks."""
        installed = self.installed
        files = list(dict.fromkeys(filter(None, (installed.server_file, installed.hooks_file))))
        if installed.problem:
            unread = Trial("not_tried", "the settings cannot be read")
            finding = Finding("error", "unreadable_settings", installed.problem, "Mend the file.")
            return InstallationReport(installed.scope, files, unread, unread, [finding])
        server, hooks = self._try_server(), self._try_hooks()
        findings = [trial.finding for trial in (server, hooks) if trial.finding]
        findings += settings.path_findings([*filter(None, [self.server]), *self.hooks.values()], installed)
        findings += settings.outdated_findings(installed)
        return InstallationReport(installed.scope, files, server, hooks, list(dict.fromkeys(findings)))

    def _try_server(self) -> Trial:
        installed, command = self.installed, self.server
        entry = installed.server_entry
        if entry.get("enabled") is False or entry.get("disabled") is True:
            remedy = f"Switch it on in {installed.server_file}."
            return Trial("fails", finding=Finding("error", "disabled", "The server is switched off.", remedy))
        if installed.url:
            return self._try_remote(installed.url)
        if command is None:
            return Trial("absent")
        limit = entry.get("startup_timeout_sec")
        seconds = limit if isinstance(limit, int | float) and limit > 0 else self._client.launch.start_seconds

        def start() -> str:
            tools = trials.try_server(
                self._client, command, _words(command), self._here, min(seconds, _MOST_START_SECONDS)
            )
            if not tools and installed.scope == "plugin":
                return "it leaves the tools to another installation"
            if not set(READ_TOOLS) <= set(tools):
                raise trials.TrialError("no_tools", f"The server offers {', '.join(tools) or 'no tools'}.")
            return ", ".join(tools)

        return self._obstacle([command], installed.server_file) or self._timed(command, start)

    def _try_hooks(self) -> Trial:
        commands = list(self.hooks.values())
        if not commands:
            return Trial("absent")
        if any(command.option("--url") for command in commands):
            faults = (settings.why_it_cannot_work(command, self.installed, self._here) for command in commands)
            if fault := next(filter(None, faults), None):
                return Trial("fails", command=commands[0].written, finding=fault)
            return Trial("not_tried", "the team's server would record the event", commands[0].written)
        if obstacle := self._obstacle(commands, self.installed.hooks_file):
            return obstacle
        events = trials.opening_events(self._client, list(self.hooks), self._here.root)
        if not events:
            return Trial("not_tried", "none is for the start of a conversation", commands[0].written)
        chosen = [self.hooks[event["hook_event_name"]] for event in events]
        runs = [(event, command, _words(command)) for event, command in zip(events, chosen, strict=True)]
        return self._timed(chosen[0], partial(trials.try_hooks, self._client, runs, self._here))

    def _try_remote(self, url: str) -> Trial:
        """Make only the handshake with a team's server, which records none."""
        shown, file = redact(url), self.installed.server_file
        token = self._here.environ.get(TOKEN_VARIABLE)
        if not self._trusts(file):
            message = f"{file} names {shown}, and the probe would send your token there."
            finding = Finding("warning", "not_run", message, _IF_TRUSTED)
            if not token:
                message = f"{TOKEN_VARIABLE} is not set, and {shown} may need it."
                finding = Finding("warning", "token_missing", message, f"Set it where you start {self._client.name}.")
            return Trial("not_tried", "it is a remote server", shown, finding=finding)
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        server = Server(SERVER, file, "", [], {}, "", url, headers, "")
        started = time.monotonic()
        result = probe_now(server, self._here.root, self._here, _REMOTE_SECONDS)
        if not result.problem:
            return Trial("works", f"{shown} made the handshake", shown, round(time.monotonic() - started, 2))
        if result.problem == SIGN_IN:
            message = f"{shown} refused the token." if token else f"{shown} needs a token."
            remedy = f"Ask its operator for one, and set {TOKEN_VARIABLE} where you start {self._client.name}."
            finding = Finding("error", "token_refused" if token else "token_missing", message, remedy)
        elif result.checked:
            remedy = "Check the address, and that the server is running."
            finding = Finding("error", "unreachable", f"{shown} {result.problem}.", remedy)
        else:
            return Trial("not_tried", result.problem, shown)
        return Trial("fails", command=shown, finding=finding)

    def _obstacle(self, commands: list[Command], file: str) -> Trial | None:
        """Return the outcome if one of these commands, which are from `file`, cannot work or must not be run."""
        for command in commands:
            if fault := settings.why_it_cannot_work(command, self.installed, self._here):
                return Trial("fails", command=command.written, finding=fault)
            if not self._trusts(file) and (reason := why_not_ours(command, _words(command)[0], self._here)):
                message = f"`{command.written}` in {file} was not run, since it {reason}."
                return Trial(
                    "not_tried", "", command.written, finding=Finding("warning", "not_run", message, _IF_TRUSTED)
                )
        return Trial("not_tried", self._excuse, commands[0].written) if self._excuse else None

    def _trusts(self, file: str) -> bool:
        return self._trust_settings or not is_in_repository(file, self._here)

    def _timed(self, command: Command, trial: Callable[[], str]) -> Trial:
        """Run a trial, which returns what it saw or raises TrialError."""
        started = time.monotonic()
        try:
            return Trial("works", trial(), command.written, round(time.monotonic() - started, 2))
        except trials.TrialError as error:
            remedy = f"Run `{command.written}` yourself to see more. If it is not this program, or is broken, run "
            remedy += f"`{self.installed.install_command}`."
            if error.code == "timeout":
                remedy = "Probe again: a first start is slow. If it recurs, `exclude` large folders, and let the "
                remedy += "settings name the program itself rather than a launcher that installs it first."
            elif error.code == "wrong_dialect":
                remedy = f"Its --client is probably wrong. {settings.reinstall(self.installed)}"
            return Trial("fails", "", command.written, finding=Finding("error", error.code, str(error), remedy))


def _words(command: Command) -> list[str]:
    """Return the words that start a command, with its program's full path."""
    return [command.program() or command.launcher[0], *command.launcher[1:], *command.arguments]
