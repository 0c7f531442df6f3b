"""The `hook` process: it reads one event, prints at most one response, and exits 0 whatever happens."""

import io
import json
import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import NoReturn

from context_mcp.base.clients import CLIENTS, Client, answering_client
from context_mcp.base.clients.events import ForeignEventError, UnknownEventError
from context_mcp.base.errors import ContextError, UsageError
from context_mcp.base.locations import Locations, find_root
from context_mcp.base.scopes import attached_root, check_scope, starts_anywhere
from context_mcp.hooks.claims import claim, is_overruled
from context_mcp.hooks.error_log import log_fault, record_ignored
from context_mcp.store.last_calls import note_call

_LARGEST_EVENT_BYTES = 64_000_000
_PROMPT_SECONDS = 5  # A person is waiting.
_OTHER_SECONDS = 25  # Clients allow a hook 30 s.
_leaving = threading.Lock()  # The timer and the main thread must not both print a response.


class _Options:
    """The hook's options, with their defaults."""

    def __init__(self) -> None:
        self.values = {"--client": "claude", "--root": "", "--agent": "", "--url": "", "--scope": "project"}
        self.repositories: list[str] = []

    def __getitem__(self, name: str) -> str:
        return self.values[name]

    @property
    def installation(self) -> str:
        """A text that tells this hook from that of another installation."""
        return " ".join((sys.argv[0], self["--client"], self["--scope"], *self.repositories))


def run(arguments: Sequence[str]) -> NoReturn:
    """Answer the event on stdin, then end the process. `arguments` are the words after `hook`."""
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    # Both are filled in as far as they can be read, since they say whose log a fault belongs in.
    options = _Options()
    payload: dict[str, object] = {}
    try:
        _read_options(arguments, options)
        payload = _read_payload()
        _answer_event(options, payload)
    except (ForeignEventError, UnknownEventError) as ignored:
        if locations := _likely_locations(options, payload):
            record_ignored(ignored, options["--client"], locations)
    except BaseException as error:
        log_fault(error, _likely_locations(options, payload))
    finally:
        _leave()


def _answer_event(options: _Options, payload: dict[str, object]) -> None:
    """Run the handlers, print their response and exit. At the time limit, print what there is so far."""
    client = answering_client(options["--client"], payload)
    event = client.dialect.read(payload)
    if event is None:
        return
    event = event.within_limits()
    locations = _locations(options, event.cwd)
    if locations is None or is_overruled(
        locations, client.install, options["--scope"], is_remote=bool(options["--url"])
    ):
        return
    note_call(locations, client.name, "hook")
    if not claim(locations, client.name, payload, options.installation):
        return
    # Imported only now, so that a hook with nothing to do ends sooner.
    from context_mcp.hooks.context import HookContext
    from context_mcp.hooks.dispatch import answer

    if locations.flag("CONTEXT_MCP_ISOLATED"):
        client = client._replace(entry_files=(), loads_rules_after=())
    hook = HookContext(event, client, locations, agent=options["--agent"] or locations.agent)

    def reply() -> str:
        written = client.dialect.write(event, payload, hook.response)
        if written is None:
            return hook.response.for_summariser
        return json.dumps(written) + "\n"

    seconds = _time_limit(event.kind, client, is_remote=bool(options["--url"]))

    def give_up() -> None:
        log_fault(UsageError(f"The {event.kind} event took over {seconds} s, so it was answered in part."), locations)
        _leave(reply, locations)

    timer = threading.Timer(seconds, give_up)
    timer.daemon = True
    timer.start()
    if options["--url"]:
        try:
            from context_mcp.hooks import remote

            remote.answer(hook, options["--url"])
        except ContextError as error:
            log_fault(error, locations)
    else:
        answer(hook)
    _leave(reply, locations)


def _time_limit(kind: str, client: Client, *, is_remote: bool) -> int:
    """Return the seconds that an event of this kind may take."""
    if is_remote:
        from context_mcp.hooks import remote

        return remote.seconds_for(kind)
    # Where the start cannot carry the bundle, a prompt must have time for it.
    return _PROMPT_SECONDS if kind == "prompt" and client.takes_text_at_start else _OTHER_SECONDS


def _read_options(arguments: Sequence[str], options: _Options) -> None:
    """Set `options` from the arguments. An unknown one is refused last, so that `--root` is read in any case."""
    unknown = []
    words = iter(arguments)
    for word in words:
        name, has_value, value = word.partition("=")
        if name in options.values:
            options.values[name] = value if has_value else next(words, "")
        elif name == "--repository":
            options.repositories.append(value if has_value else next(words, ""))
        else:
            unknown.append(name)
    if unknown:
        raise UsageError(f"There is no option {unknown[0]}. The options are {', '.join(options.values)}, --repository.")
    check_scope(options["--scope"])
    if options["--client"] not in CLIENTS:
        raise UsageError(f"There is no client {options['--client']!r}. The clients are {', '.join(CLIENTS)}.")


def _read_payload() -> dict[str, object]:
    """Return the JSON object on stdin. Raises UsageError if there is none, or it is too large."""
    if sys.stdin is None or sys.stdin.isatty():
        raise UsageError("A client runs this command, with one event as JSON on stdin. See `context-mcp install`.")
    data = sys.stdin.buffer.read(_LARGEST_EVENT_BYTES + 1)
    if len(data) > _LARGEST_EVENT_BYTES:
        raise UsageError(f"The event is over {_LARGEST_EVENT_BYTES:,} bytes, so it was not answered.")
    try:
        payload = json.loads(data.decode(json.detect_encoding(data), "replace"))
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The event is not JSON: {error}") from None
    if not isinstance(payload, dict):
        raise UsageError("The event is not a JSON object.")
    return payload


def _locations(options: _Options, cwd: str) -> Locations | None:
    """Return the locations of the event's root, or None if the installation does nothing in that folder.

    Without `--root`, the root is found from the client's project folder, or else from the event's working folder.
    """
    start = os.environ.get("CLAUDE_PROJECT_DIR") or cwd
    if not os.path.isdir(start):
        start = "."
    if starts_anywhere(options["--scope"], options.repositories):
        root = attached_root(options["--root"] or start, options["--scope"], options.repositories, os.environ)
        return Locations(root) if root else None
    return Locations(options["--root"] or find_root(start))


def _likely_locations(options: _Options, payload: dict[str, object]) -> Locations | None:
    """Find the repository of an event that was not understood. Returns None if there is none to keep a log for."""
    cwd = payload.get("cwd")
    roots = payload.get("workspace_roots")
    if not cwd and isinstance(roots, list) and roots:  # Cursor's events may have no cwd.
        cwd = roots[0]
    try:
        if not os.path.isdir(options["--root"]):
            options.values["--root"] = ""
        return _locations(options, cwd if isinstance(cwd, str) else "")
    except (ContextError, OSError):
        return None


def _leave(reply: Callable[[], str] = str, locations: Locations | None = None) -> NoReturn:
    """Print the reply and exit at once: what was recorded is committed, and any indexing is safe to abandon."""
    _leaving.acquire()
    try:
        # Clients read UTF-8, whatever the locale says.
        sys.stdout.buffer.write(reply().encode("utf-8", "replace"))
        sys.stdout.flush()
    except Exception as error:
        log_fault(error, locations)
    finally:
        os._exit(0)
