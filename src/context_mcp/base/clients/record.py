"""The types that describe a client. Each client's module fills in one `Client`."""

import os
from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple

from context_mcp.base.clients.events import Event, HookResponse
from context_mcp.base.locations import apps_folder, home_folder

SERVER = "context-mcp"  # The name of our entry among a client's MCP servers.

# What a line of a transcript can show that the model has lost: all but a summary, whole messages, the results of
# tools, or a pushed text that it keeps only until the conversation is resumed.
Loss = Literal["compaction", "messages", "results", "on_resume"]


class Dialect(NamedTuple):
    """How a client writes hook events and reads responses.

    `read` takes the event's JSON. It returns None for an event that is known to need no response, and raises
    `UnknownEventError` or `ForeignEventError` for one that a person should hear about.
    `write` takes the event, its JSON and the response. It returns the JSON to print, or None if there is none.
    """

    read: Callable[[dict[str, Any]], Event | None]
    write: Callable[[Event, dict[str, Any], HookResponse], dict[str, Any] | None]


class UserFolder(NamedTuple):
    """The folder of a client's settings for the user, and the files in it that apply to every project."""

    default: str  # From the home folder, with forward slashes. `{apps}` is the system's folder for programs' settings.
    server_file: str  # From the folder. One that starts with `~/` is from the home folder, unless the folder was moved.
    hooks_file: str
    variable: str = ""  # The client's environment variable that moves the folder.
    below_variable: str = ""  # The folder's path from the variable's, if the variable names a folder above it.
    next_steps: tuple[str, ...] = ()  # What the user must still do after installing there, beyond starting the client.

    def path(self, environ: Mapping[str, str], file: str = "") -> str:
        """Return the absolute path of the folder, or of `file`, which is spelt as `server_file` is."""
        if moved := environ.get(self.variable):
            return os.path.abspath(os.path.join(moved, self.below_variable, file.removeprefix("~/")))
        home = home_folder(environ)
        if file.startswith("~/"):
            return os.path.abspath(os.path.join(home, file[2:]))
        return os.path.abspath(os.path.join(home, self.default.format(apps=apps_folder(environ)), file))


class InstallTarget(NamedTuple):
    """Where a client keeps its MCP servers and hooks, and how it spells them. Paths are from the root."""

    name: str  # The client's name.
    server_file: str
    hooks_file: str
    events: list[str]  # The client's names for the events that we hook.
    next_steps: tuple[str, ...]  # What `install` tells the user to do afterwards.
    servers_key: str = "mcpServers"  # The table of servers in `server_file`.
    server_keys: Mapping[str, Any] = {}  # Further keys of our server's entry.
    server_file_keys: Mapping[str, Any] = {}  # Keys at the top of `server_file`, unless the user has set them.
    root_variable: str = ""  # Stands for the project's folder, in a client that does not start servers there.
    grouped: bool = True  # Whether hooks sit in groups under a matcher. A group with none matches every tool.
    hook_keys: Mapping[str, Any] = {"type": "command"}  # Further keys of each hook's entry.
    denies_when_hook_fails: bool = False  # Whether it refuses every tool where the hook's command is not installed.
    hooks_file_keys: Mapping[str, Any] = {}  # Keys that `hooks_file` needs at its top.
    allowed: tuple[str, ...] = ()  # The tools to list under `permissions.allow` in `hooks_file`.
    url_key: str = "url"  # The key for a remote server's address.
    remote_keys: Mapping[str, Any] = {}  # Further keys for a remote server. They name the token's variable only.
    lookup_order: int = 100  # Where several clients' files declare a server of one name, the lowest counts.
    expands_bare_variables: bool = False  # Whether `$NAME` in a server's entry means `${NAME}`.
    omits_dollar_sign: bool = False  # Whether a variable in a server's entry is written `{env:NAME}`.
    programs: tuple[str, ...] = ()  # The names of its commands, if not `name`. They are looked for, and never run.
    user: UserFolder | None = None  # For `--user`.
    local_server_file: str = ""  # For `--local`, if it reads another file than `server_file` too.
    local_server_is_fallback: bool = False  # Whether it reads that file only where there is no `server_file`.
    local_hooks_file: str = ""  # The same for `hooks_file`.
    local_servers_key: str = ""  # The table in the user's server file that has each repository's private servers.
    runs_worktree_hooks: bool = True  # False if it does not run a `hooks_file` that is only in a linked worktree.
    mixes_transports: bool = True  # False if it will not start when one name has a `command` here and a `url` there.
    allow_path: tuple[str, ...] = ("permissions", "allow")  # The list of approved tools in `hooks_file`.
    allow_rule: str = "mcp__{server}__{tool}"  # How that list names a tool.
    command_as_list: bool = False  # Whether a server's `command` holds its arguments too.
    env_key: str = "env"  # The key for a server's environment variables.
    plugin: str = ""  # A script in this package. If set, `hooks_file` is a copy of it with `const COMMAND` filled in.
    uses_powershell: bool = False  # Whether it runs hooks in PowerShell on Windows.


class CallIds(NamedTuple):
    """Whose window an MCP request comes from, as the client itself says."""

    conversation: str  # Spelt as `Event.conversation` is, so that calls and hooks share one window.
    compactions: int  # How often that conversation has been compacted.


class Launch(NamedTuple):
    """How a client starts our server and our hooks, so that `status --probe` can do the same."""

    name: str = ""  # Its whole name in the MCP handshake, if that is not the first of `Client.handshake`.
    is_stateless: bool = False  # Whether it opens with `server/discover` rather than `initialize`.
    start_seconds: float = 30  # How long it waits for a server, unless the entry has `startup_timeout_sec`.
    server_variables: tuple[str, ...] | None = None  # All that a server inherits, beside its `env_vars`. None for any.
    withholds: tuple[str, ...] = ()  # A server inherits no variable with one of these in its name.
    sets: Mapping[str, str] = {}  # The variables that it adds. `{root}` is the project's folder.
    event_fields: Mapping[str, Any] = {}  # Where its first events differ from Claude Code's.


class Client(NamedTuple):
    """Everything that context-mcp knows about one coding client."""

    name: str  # As given to `install` and `--client`.
    handshake: tuple[str, ...]  # Lower-case parts of the names by which it introduces itself to an MCP server.
    entry_files: tuple[str, ...]  # The files that it loads at the start of a conversation.
    context_events: tuple[str, ...]  # The kinds of hook event whose added text reaches the model.
    reports_compaction: bool  # False if it has an event before a compaction, but none after.
    dialect: Dialect
    install: InstallTarget
    launch: Launch = Launch()
    keeps_start_text: bool = True  # Whether the text added at a start is still there when a conversation is resumed.
    instructs_summariser: bool = False  # Whether plain text printed before a compaction reaches the summariser.
    hook_bytes: int = 9_900  # Claude Code keeps 10,000 characters. A longer text becomes a path and a preview.
    hook_tokens: int = 10_000
    result_sizes: Mapping[str, tuple[int, int]] = {}  # By part of its handshake name. See `result_size`.
    expands_imports: bool = False  # Whether `@path` in an entry file loads that file too.
    fallback_entry: str = ""  # Loaded where there is none of the entry files.
    override_entry: str = ""  # Where it exists, it is loaded in place of the entry files.
    hides_briefs: bool = False  # Whether a subagent may be started with a brief that hooks cannot read.
    read_call_ids: Callable[[dict[str, Any]], CallIds | None] | None = None  # Takes a request's `_meta`.
    cancels_answered_calls: bool = False  # Whether it sends `notifications/cancelled` for replies that it has read.
    rewrites_arguments: bool = True  # Whether a hook can change a tool's arguments without approving the call.
    unawaited_events: tuple[str, ...] = ()  # Those of `context_events` whose text may come late, or never.
    escapes_brackets: bool = False  # Whether `<` and `>` in added text reach the model as `&lt;` and `&gt;`.
    # If a subagent's tool events do not name it, what shows that one is running: the two events of the tool that
    # dispatches it, or its own start and end.
    subagent_sign: Literal["", "dispatch", "start"] = ""
    briefed_agents: tuple[str, ...] = ()  # The types of subagent that have no start, and get the bundle in their brief.
    agents_without_entry_files: tuple[str, ...] = ()  # The types of subagent for which it loads none.
    agents_without_tools: tuple[str, ...] = ()  # Those to which it offers none of our tools.
    read_loss: Callable[[bytes], Loss | None] | None = None  # Takes a line of its transcript.
    rule_suffixes: tuple[str, ...] = ("",)  # The endings of the files that it loads from its folders of rules.
    rule_folders: Mapping[str, str] = {}  # Its folders of rules, each with the label of the rules in it.
    own_rules: tuple[str, ...] = ()  # The labels of the rules, and the nested manifests, that it loads by itself.
    loads_rules_after: tuple[str, ...] = ("read",)  # The actions of its own tools that make it load them.
    reloads_rules: bool = True  # Whether it loads them again after a compaction.

    @property
    def takes_text_at_start(self) -> bool:
        """Whether text that is added at the start of a conversation surely reaches the model."""
        return "start" in self.context_events and "start" not in self.unawaited_events

    @property
    def takes_bundle_late(self) -> bool:
        """Whether a prompt or a tool's result may have to carry the bundle."""
        return not (self.reports_compaction and self.takes_text_at_start)

    @property
    def shared_entry_files(self) -> tuple[str, ...]:
        """The entry files that a team shares, which leaves out a personal one such as `CLAUDE.local.md`."""
        return tuple(name for name in self.entry_files if not name.endswith(".local.md"))


def bearer_header(variable: str) -> dict[str, Any]:
    """Return the keys of a server's entry that send the token held in `variable`."""
    return {"headers": {"Authorization": f"Bearer {variable}"}}
