"""The configuration's types: every table and key, with its type, default and meaning.

`Config` is the whole file. The tables are named tuples, so they are immutable and a hook can build them without
importing pydantic or `dataclasses`, both of which are slow to load. `validation.py` derives pydantic models from
them. The string under each key is its entry in docs/configuration.md, and in the file that `init` writes.
"""

from typing import Annotated, Any, Literal, NamedTuple, get_args

from context_mcp.tokens.counter import MINIMUM_TOKENS


class Constraint:
    """A limit on a key's value, in the arguments of pydantic's `Field`: `ge`, `pattern`, `max_length` and so on."""

    def __init__(self, **arguments: float | str) -> None:
        self.arguments = arguments


Tokens = Annotated[int, Constraint(ge=MINIMUM_TOKENS)]
Positive = Annotated[int, Constraint(gt=0)]
Amount = Annotated[float, Constraint(gt=0)]
Text = Annotated[str, Constraint(pattern=r"\S")]


class Action(NamedTuple):
    """One of `[[actions]]`: something to add or block at an event of a conversation."""

    on: Literal["start", "before_tool", "before_compaction", "turn_end"]
    """When it acts."""
    name: Annotated[str, Constraint(pattern=r"^[\w .-]{0,60}$")] = ""
    """What to call it in messages. By default, its number."""
    tools: list[Text] = []
    """Only before these tools: a client's names for them, or `read`, `write`, `shell` and `dispatch`."""
    files: list[Text] = []
    """Only before a tool that reads or writes a file matching these globs."""
    pattern: Annotated[str, Constraint(max_length=1000)] = ""
    """Only before a shell command in which this regular expression is found."""
    subagents: bool = False
    """Whether a subagent's start, compaction or stop counts too. Its tools always do."""
    block: bool = False
    """Refuse the tool, or the end of the turn. With a `command`, only when that fails."""
    reason: str = ""
    """Why it blocks."""
    text: str = ""
    """Text to add."""
    section: str = ""
    """A file or a section to add, as `page` takes it."""
    command: str = ""
    """A shell command, run in the root, whose output is added. Needs `trust`."""
    timeout_seconds: Annotated[float, Constraint(gt=0, le=20)] = 10
    """How long the command may take."""
    repeat: bool = False
    """Add the same text every time, and not once a window."""


class Lifecycle(NamedTuple):
    """`[lifecycle]`: the built-in actions, and the limits on all actions."""

    confine_edits: bool = False
    """Refuse edits outside the root, or outside the worktree that the agent is in."""
    editable: list[Text] = []
    """Folders outside the repository that `confine_edits` allows, such as `~/.claude/plans`."""
    finish_work: bool = False
    """Do not end a turn with tasks open, or with work called done that none of `checks` has followed."""
    hand_off: bool = False
    """Keep a `summary` memory at each compaction, and after each turn that edited files."""
    index_reminder: bool = False
    """Do not end a turn that added, renamed or removed a document without mending its index."""
    impact: bool = False
    """At the end of a turn, name the sections that its edits to the code have likely made untrue and that it left
    untouched.
    """
    max_blocks: Annotated[int, Constraint(ge=0, le=7)] = 2
    """How many times one turn may be kept from ending."""
    budget: Tokens = 800
    """Tokens for what the actions of one event say."""


class BootEntry(NamedTuple):
    """One of `[[boot.entries]]`: a file or section that goes into the bundle."""

    section: Text
    """A file or a section, as `page` takes it. A private one starts with its whole path from the root."""
    agents: list[str] = []
    """Only for these agents. A subagent gets only the entries that name its type, or `"*"`."""
    private: bool = False
    """Makes the file private: it is in one person's bundle, and reaches nobody else by any route."""
    principal: str = ""
    """Only for this person. A private entry that names nobody is the local user's."""


class BootSource(NamedTuple):
    """One of `[[boot.sources]]`: a boot command, whose output goes into the bundle."""

    name: Annotated[str, Constraint(pattern=r"^[\w-]{1,40}$")]
    """The heading of its output, and the way to page it: `boot:NAME`."""
    command: Text
    """A shell command, run in the root."""
    timeout_seconds: Annotated[float, Constraint(gt=0, le=15)] = 3
    """Sources run side by side, each for this long at most."""
    agents: list[str] = []
    """Only for these agents."""
    private: bool = False
    """Only for the local user, and not kept in the ledger."""


class Boot(NamedTuple):
    """`[boot]`: what the bundle holds."""

    entries: list[BootEntry] = []
    """The static part of the bundle, most important first."""
    sources: list[BootSource] = []
    """Commands whose output joins the live part. Needs `trust`."""
    noise: list[Text] = []
    """Further phrases that mark an event as routine, and keep it out of the bundle."""


class Snippet(NamedTuple):
    """One of `[[snippets]]`: text that a subagent's brief must carry."""

    name: Annotated[str, Constraint(pattern=r"^\S[^\r\n]{0,79}$")]
    """What a lint or a refusal calls it."""
    text: str = ""
    """The words that a brief must carry."""
    section: str = ""
    """In place of `text`: a file or section that holds them. Its heading is no part of them."""
    agent_types: list[Text] = []
    """Only for subagents of one of these types."""
    files: list[Text] = []
    """Only where one of these globs matches a file of the brief, or a path that it mentions."""
    words: list[Text] = []
    """Only where the brief has one of these words or phrases."""


class Briefs(NamedTuple):
    """`[briefs]`: how briefs are built and checked."""

    on_missing: Literal["refuse", "append"] = "refuse"
    """What the hook does with a brief that lacks a snippet."""
    budget: Tokens = 2400
    """Default tokens for a brief that `brief` builds."""


class Facet(NamedTuple):
    """One of `[[nudges.facets]]`: a reminder of one policy."""

    name: Annotated[str, Constraint(pattern=r"^[\w-]{1,40}$")]
    """Its name in `spend --nudges`."""
    section: Text
    """The policy that it points at, as `page` takes it."""
    text: Annotated[Text, Constraint(max_length=200)]
    """The cue: one short line, best worded as a fact."""
    tools: list[Text] = []
    """Only after these tools: the client's names, or `read`, `write`, `shell` and `dispatch`."""
    files: list[Text] = []
    """Only after a tool that read or wrote a file matching one of these globs."""


class Nudges(NamedTuple):
    """`[nudges]`: the reminders, and how often one is pushed."""

    every_calls: Annotated[int, Constraint(ge=0)] = 25
    """Tool calls that must pass before each nudge in a conversation. 0 leaves it to the minutes."""
    every_minutes: Annotated[float, Constraint(ge=0)] = 10
    """Minutes that must pass as well. 0 leaves it to the calls."""
    facets: list[Facet] = []
    """The reminders, which take turns."""


class Plan(NamedTuple):
    """`[plan]`: how steps are verified and run. All of it needs trust, or an agent could relax its own checks."""

    default_checks: list[Text] = []
    """Names from `checks`, for a step that has none of its own. The whole of `[plan]` needs `trust`."""
    check_timeout_seconds: Amount = 600
    """A check that takes longer has failed."""
    max_attempts: Positive = 3
    """After this many failed claims a step awaits a person."""
    max_depth: Annotated[int, Constraint(ge=0, le=10)] = 3
    """How often a step may be split, and its parts split again."""
    window_share: Annotated[float, Constraint(gt=0, le=1)] = 0.8
    """Using this much of the model's context counts as an overflow."""
    window_tokens: Positive = 200_000
    """The size of that context, where the client does not say."""
    require_known_window: bool = False
    """Whether a step awaits a person when no hook event shows what its context did."""
    require_change: bool = False
    """Whether a claim awaits a person when the working tree is the same as when its step started."""
    release_minutes: Amount = 60
    """A step is open again once its agent has been inactive for this long."""
    agent: str = ""
    """The shell command that `plan run` starts for each step, with the brief on stdin. Empty for `claude -p`."""
    allowed_tools: list[Text] = []
    """What `claude -p` may use beside edits and our tools, such as `Bash(pytest *)`."""
    project_settings: bool = False
    """Whether `claude -p` loads the repository's own settings, hooks and servers, whatever they come to hold."""
    review: bool = False
    """Whether a second agent reviews each step's diff against the rules for the changed files."""
    review_tokens: Annotated[int, Constraint(ge=2000)] = 20_000
    """The most that a reviewer is sent."""
    agent_minutes: Amount = 45
    """An agent that takes longer is ended, and its attempt has failed."""
    run_steps: Positive = 20
    """The most steps that one run takes up."""
    run_attempts: Positive = 2
    """The most agents that one run starts for one step."""
    run_minutes: Amount = 240
    """How long one run may last."""


class RuleIndex(NamedTuple):
    """`[rule_index]`: the short list of standing rules."""

    section: str = ""
    """A file or section with a numbered list of standing rules, each citing the section that carries it in full."""
    max_tokens: Positive = 800
    """`check` fails if the list costs more."""


class Rules(NamedTuple):
    """`[rules]`: which rules hooks push."""

    push: bool = True
    """Whether hooks deliver the rules for the files that an agent reads and writes."""
    foreign_always: bool = False
    """Whether hooks also deliver another client's rules that match every file."""


class Spend(NamedTuple):
    """`[spend]`: how the `spend` command prices tokens."""

    price: Annotated[float, Constraint(ge=0, le=1e9)] = 0
    """What a million tokens cost, in your currency. At zero, `spend` shows no cost."""


class Upkeep(NamedTuple):
    """`[upkeep]`: when `upkeep` runs, how much it does, and what it deletes."""

    hours: Annotated[float, Constraint(ge=0)] = 24
    """`upkeep` runs only when this long has passed since its last run."""
    conversations: Annotated[int, Constraint(ge=0)] = 5
    """And only when there have been this many conversations since."""
    lock_wait_seconds: Annotated[float, Constraint(ge=0, le=86_400)] = 0
    """How long it waits for another run to let go of the lock."""
    max_rows: Annotated[int, Constraint(gt=0, le=10_000_000)] = 20_000
    """The most ledger rows that a run searches for misses, latest first."""
    max_minutes: Annotated[float, Constraint(gt=0)] = 10
    """After this long a run tries nothing more, and reports what it has."""
    trigger_conversations: Positive = 1
    """In how many conversations a phrase must have been used to be proposed as a trigger."""
    event_days: Annotated[float, Constraint(gt=0)] = 90
    """A run deletes older memories of the kind `event`. Needs `trust`."""
    ledger_days: Annotated[float, Constraint(gt=0)] = 365
    """A run deletes older ledger rows. Left alone, it is never less than `retention_days`. Needs `trust`."""
    delegate: bool = False
    """Whether a run hands its top proposal to the agent of `plan run`, which leaves a branch. Needs `trust`."""


class Budget(NamedTuple):
    """`[budget]`: the most tokens that replies and windows may use."""

    route: Tokens = 600
    """Default tokens for a `route` reply."""
    manifest: Tokens = 900
    """Default tokens for an `open_manifest` reply."""
    page: Tokens = 1800
    """Default tokens for a `page` reply."""
    boot: Tokens = 1500
    """Tokens for the boot bundle."""
    rules: Tokens = 1200
    """Tokens for the rules that govern some files."""
    call_max: Tokens = 8000
    """The most that one call may ask for."""
    conversation: Tokens = 50_000
    """Tokens for one window of a conversation."""
    pushed: Annotated[int, Constraint(ge=0)] = 6000
    """Tokens that hooks may push into one window."""
    on_exhausted: Literal["shrink", "refuse"] = "shrink"
    """Once a window is spent: shrink replies to 600 tokens, or refuse them."""


class Limits(NamedTuple):
    """`[limits]`: the largest inputs that are accepted."""

    document_bytes: Positive = 8_000_000
    """A larger file is skipped."""
    documents: Positive = 200_000
    """Documents past this number, deepest first, are skipped."""
    front_matter_bytes: Positive = 65_536
    """Larger front matter is not read; the document is still served."""
    task_bytes: Positive = 65_536
    """A longer task is refused."""
    memory_bytes: Positive = 4000
    """A longer memory is refused."""
    import_depth: Positive = 8
    """How far a chain of `@imports` is followed."""


class Hooks(NamedTuple):
    """`[hooks]`: what hooks add to a conversation."""

    pointers: bool | Literal["eager"] = True
    """Whether a prompt gets pointers to sections that plainly bear on it. `"eager"` pushes on weaker evidence."""
    file_pointers: bool = True
    """Whether the first read or edit of a source file brings pointers to the sections that describe it."""


class Source(NamedTuple):
    """`[sources.NAME]`: a further tree of documents. Give one of `path`, `git` and `package`. Needs `trust`."""

    path: str = ""
    """A folder: from the root, from `~`, or absolute."""
    git: str = ""
    """The address of a git repository, with no password in it. `context-mcp source update` fetches it."""
    ref: str = ""
    """With `git`: a branch, a tag or a commit. By default, the remote's own default branch."""
    folder: str = ""
    """Serve only this folder of it."""
    package: str = ""
    """An npm or Python package that is installed in the project. `npm:` or `python:` before its name chooses one."""
    push: bool = False
    """Whether hooks may push its sections and its rules, as they do the repository's own."""


class Config(NamedTuple):
    """The whole of `.context-mcp/config.toml`. `Config()` has every default, and `loading.load` gives the one in
    force.
    """

    include: list[str] = []
    """Globs of further files to treat as documents. Those that git ignores are private."""
    exclude: list[str] = []
    """Globs of files and folders to leave out."""
    encoding: Literal["o200k_base", "cl100k_base"] = "o200k_base"
    """The tiktoken encoding that counts tokens."""
    token_scale: Annotated[float, Constraint(ge=0.5, le=3)] = 1.0
    """Multiplies every count, for models that count higher."""
    vocabulary: str = ""
    """A vocabulary file to read instead of downloading one. Outside the root it needs `trust`."""
    semantic: str = ""
    """An ONNX embedding model, by Hugging Face name or folder. Needs the `semantic` extra, and `trust`."""
    record_text: bool = True
    """Whether the ledger keeps arguments and payloads, or figures only."""
    retention_days: Annotated[float, Constraint(gt=0)] = 30
    """How long the ledger keeps arguments and payloads. Needs `trust`."""
    tools: list[Literal["memory", "plan"]] = []
    """Toolsets to serve beside the three read tools."""
    checks: dict[str, Text] = {}
    """Shell commands by name, such as `tests = "pytest -q"`, that verify work. Needs `trust`."""
    budget: Budget = Budget()
    plan: Plan = Plan()
    upkeep: Upkeep = Upkeep()
    boot: Boot = Boot()
    rule_index: RuleIndex = RuleIndex()
    snippets: list[Snippet] = []
    """Text that a subagent's brief must carry. Each kind of condition that one sets must hold; none means always."""
    briefs: Briefs = Briefs()
    hooks: Hooks = Hooks()
    actions: list[Action] = []
    """What to add or block at a start, a tool call, a compaction or the end of a turn. A `command` needs `trust`."""
    lifecycle: Lifecycle = Lifecycle()
    nudges: Nudges = Nudges()
    limits: Limits = Limits()
    rules: Rules = Rules()
    spend: Spend = Spend()
    sources: dict[str, Source] = {}
    """Further trees of documents, by name, that are searched together with the root's."""


class UserBoot(NamedTuple):
    """`[boot]` in the user's own configuration."""

    entries: list[BootEntry] = []
    """Sections of the user's own sources that go into the bundle of every repository."""


class UserConfig(NamedTuple):
    """The whole of the user's own `config.toml`. It applies in every repository, and needs no trust."""

    sources: dict[str, Source] = {}
    """Trees that are served to this user alone."""
    boot: UserBoot = UserBoot()


def is_table(annotation: object) -> bool:
    """Return whether a key's type is one of the tables above."""
    return isinstance(annotation, type) and issubclass(annotation, tuple)


def from_values(values: dict[str, Any]) -> Config:
    """Build a `Config` from validated values, which are nested dicts and lists with every key present."""
    config: Config = _build(Config, values)
    return config


def user_from_values(values: dict[str, Any]) -> UserConfig:
    """Build a `UserConfig` from validated values."""
    config: UserConfig = _build(UserConfig, values)
    return config


def _build(annotation: Any, value: Any) -> Any:
    if is_table(annotation):
        return annotation(**{key: _build(inner, value[key]) for key, inner in annotation.__annotations__.items()})
    if isinstance(value, list):
        (item_type,) = get_args(annotation)
        return [_build(item_type, item) for item in value]
    if isinstance(value, dict):
        _, item_type = get_args(annotation)
        return {key: _build(item_type, item) for key, item in value.items()}
    return value
