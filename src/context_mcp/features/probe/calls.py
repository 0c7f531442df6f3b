"""Read what a client's last real calls show, which no trial can: whether the client itself runs what is installed."""

from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.base.clients import Client
from context_mcp.base.locations import Locations
from context_mcp.base.redaction import redact
from context_mcp.features.probe.report import Finding
from context_mcp.store.last_calls import Door, last_call

# A conversation starts the server and runs a hook at about the same time. A client may be left open for a while first.
_APART_SECONDS = 24 * 3600
_MOVING_STATE = ("CONTEXT_MCP_HOME", "XDG_STATE_HOME")


class Call(NamedTuple):
    """When a client last called, and where that was recorded."""

    at: float
    locations: Locations


def store_of(locations: Locations) -> str:
    """Return the name of the store that a process with these locations uses, without a password."""
    return redact(locations.database_url) or locations.store


def latest_call(client: Client, door: Door, places: list[Locations]) -> Call | None:
    """Return the client's latest call, looking in `places` and where a client without the shell's variables writes."""
    plain = {name: value for name, value in places[0].environ.items() if name not in _MOVING_STATE}
    everywhere = [*places, Locations(places[0].root, plain)]
    calls = [Call(at, place) for place in everywhere if (at := last_call(place, client.name, door)) is not None]
    return max(calls, key=lambda call: call.at, default=None)


def call_findings(
    client: Client,
    server: Call | None,
    hook: Call | None,
    steps: Sequence[str],
    *,
    expects_server: bool,
    expects_hooks: bool,
) -> list[Finding]:
    """Return a warning for what the client should have called and has not.

    `steps` are what a person does to make the client call. `expects_*` say what is installed, and did not fail.
    """
    remedy = " ".join(steps)
    if server is None and hook is None:
        message = f"No call from {client.name} is recorded for this repository."
        return [Finding("warning", "never_called", message, remedy)] if expects_server or expects_hooks else []
    if expects_hooks and server and (hook is None or hook.at < server.at - _APART_SECONDS):
        since = "has never run a hook" if hook is None else "had run no hook for over a day"
        message = f"{client.name} started the server, but {since}. The hooks are probably not trusted, or switched off."
        return [Finding("warning", "hooks_not_run", message, remedy)]
    if expects_server and server is None:
        message = f"{client.name} runs the hooks, but has never started the server. It is probably not approved."
        return [Finding("warning", "server_not_started", message, remedy)]
    return []


def stray_calls(client: Client, calls: list[Call | None], places: list[Locations]) -> list[Finding]:
    """Return a warning if the client's real calls went to a store that nothing started from this terminal would use."""
    known = {place.state_dir for place in places}
    for call in calls:
        if call and call.locations.state_dir not in known:
            message = f"{client.name} last used {call.locations.store}, and this terminal uses {places[0].store}."
            remedy = f"Give both the same {' and '.join(_MOVING_STATE)}. A client started from a menu may lack yours."
            return [Finding("warning", "different_stores", message, remedy)]
    return []
