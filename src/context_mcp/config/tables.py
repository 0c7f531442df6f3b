"""The tables of the configuration file, with each key's type, default and meaning.

The `[plan]` table. All of it needs trust, or an agent could soften the terms that it is judged by.
"""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationInfo, field_validator, model_validator

from context_mcp.tokens.counter import MINIMUM_TOKENS

Tokens = Annotated[int, Field(ge=MINIMUM_TOKENS)]
Positive = Annotated[int, Field(gt=0)]
Text = Annotated[str, Field(pattern=r"\S")]


class ConfigTable(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True, allow_inf_nan=False)


class Action(ConfigTable):
    on: Literal["start", "before_tool", "before_compaction", "turn_end"]
    """When it acts."""
    name: Annotated[str, Field(pattern=r"^[\w .-]{0,60}$")] = ""
    """What to call it in messages. By default, its number."""
    tools: list[Text] = []
    """Only before these tools: a client's names for them, or `read`, `write`, `shell` and `dispatch`."""
    files: list[Text] = []
    """Only before a tool that reads or writes a file matching these globs."""
    pattern: Annotated[str, Field(max_length=1000)] = ""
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
    timeout_seconds: Annotated[float, Field(gt=0, le=20)] = 10
    """How long the command may take."""
    repeat: bool = False
    """Add the same text every time, and not once a window."""

    @field_validator("tools", "files", "pattern")
    @classmethod
    def _only_before_tools(cls, value: object, info: ValidationInfo) -> object:
        if value and info.data.get("on", "before_tool") != "before_tool":
            raise ValueError('this condition needs on = "before_tool"')
        return value

    @field_validator("pattern")
    @classmethod
    def _can_match(cls, pattern: str, info: ValidationInfo) -> str:
        try:
            re.compile(pattern)
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"not a regular expression: {error}") from None
        if pattern and info.data.get("files"):
            raise ValueError("a shell command names no files, so this never matches; write two actions")
        return pattern

    @field_validator("block")
    @classmethod
    def _can_block(cls, block: bool, info: ValidationInfo) -> bool:
        if block and info.data.get("on") in ("start", "before_compaction"):
            raise ValueError("a start or a compaction cannot be blocked; only before_tool and turn_end can")
        return block

    @field_validator("reason", "text")
    @classmethod
    def _suits_its_kind(cls, value: str, info: ValidationInfo) -> str:
        is_reason = info.field_name == "reason"
        if value and info.data.get("block", is_reason) != is_reason:
            raise ValueError("`reason` goes with block = true, and `text` with an action that does not block")
        return value

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not (self.reason + self.text + self.section + self.command).strip():
            raise ValueError(f"needs a `{'reason' if self.block else 'text'}`, a `section` or a `command`")
        if self.block and self.on == "before_tool" and not (self.tools or self.files or self.pattern or self.command):
            raise ValueError("this would block every tool; add `tools`, `files`, `pattern` or a `command`")
        return self


class Lifecycle(ConfigTable):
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
    max_blocks: Annotated[int, Field(ge=0, le=7)] = 2
    """How many times one turn may be kept from ending."""
    budget: Tokens = 800
    """Tokens for what the actions of one event say."""


class BootEntry(ConfigTable):
    section: Text
    """A file or a section, as `page` takes it. A private one starts with its whole path from the root."""
    agents: list[str] = []
    """Only for these agents. A subagent gets only the entries that name its type, or `"*"`."""
    private: bool = False
    """Makes the file private: it is in one person's bundle, and reaches nobody else by any route."""
    principal: str = ""
    """Only for this person. A private entry that names nobody is the local user's."""

    @model_validator(mode="after")
    def _private_names_a_file(self) -> Self:
        """Files are hidden during the walk, before any heading is known."""
        if self.private and not re.match(r"\s*(?:\./|[^#].*\.\w+(?:[#:]|\s*$))", self.section):
            raise ValueError(
                "a private entry must start with its file's path, since a heading alone would hide nothing; "
                'write "notes/me.md#heading", or "./NOTES" for a file with no suffix'
            )
        return self


class BootSource(ConfigTable):
    name: Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]
    """The heading of its output, and the way to page it: `boot:NAME`."""
    command: Text
    """A shell command, run in the root."""
    timeout_seconds: Annotated[float, Field(gt=0, le=15)] = 3
    """Sources run side by side, each for this long at most."""
    agents: list[str] = []
    """Only for these agents."""
    private: bool = False
    """Only for the local user, and not kept in the ledger."""


# The bundle's own parts. `rules` and `plan` are kept free, so that no configuration comes to clash with them.
_BOOT_PARTS = "self-test usage devices problems routing tasks feedback failures summary facts events parts rules plan"


class Boot(ConfigTable):
    entries: list[BootEntry] = []
    """The static part of the bundle, most important first."""
    sources: list[BootSource] = []
    """Commands whose output joins the live part. Needs `trust`."""
    noise: list[Text] = []
    """Further phrases that mark an event as routine, and keep it out of the bundle."""

    @field_validator("sources")
    @classmethod
    def _named_apart(cls, sources: list[BootSource]) -> list[BootSource]:
        taken = _BOOT_PARTS.split()
        for source in sources:
            if source.name in taken:
                raise ValueError(f"another part of the bundle is named {source.name!r}; choose another name")
            taken.append(source.name)
        return sources


class Snippet(ConfigTable):
    name: Annotated[str, Field(pattern=r"^\S[^\r\n]{0,79}$")]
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

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.text.strip()) == bool(self.section.strip()):
            raise ValueError("give either text or section")
        return self


def _named_apart(snippets: list[Snippet]) -> list[Snippet]:
    names = [snippet.name for snippet in snippets]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise ValueError(f"two snippets are named {repeated!r}; rename one")
    return snippets


Snippets = Annotated[list[Snippet], AfterValidator(_named_apart)]


class Briefs(ConfigTable):
    on_missing: Literal["refuse", "append"] = "refuse"
    """What the hook does with a brief that lacks a snippet."""
    budget: Tokens = 2400
    """Default tokens for a brief that `brief` builds."""


class Facet(ConfigTable):
    name: Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]
    """Its name in `spend --nudges`."""
    section: Text
    """The policy that it points at, as `page` takes it."""
    text: Annotated[Text, Field(max_length=200)]
    """The cue: one short line, best worded as a fact."""
    tools: list[Text] = []
    """Only after these tools: the client's names, or `read`, `write`, `shell` and `dispatch`."""
    files: list[Text] = []
    """Only after a tool that read or wrote a file matching one of these globs."""

    @field_validator("text")
    @classmethod
    def _one_line(cls, text: str) -> str:
        if len(text.strip().splitlines()) > 1:
            raise ValueError("should be one line; the detail belongs in the section")
        return text.strip()


class Nudges(ConfigTable):
    every_calls: Annotated[int, Field(ge=0)] = 25
    """Tool calls that must pass before each nudge in a conversation. 0 leaves it to the minutes."""
    every_minutes: Annotated[float, Field(ge=0)] = 10
    """Minutes that must pass as well. 0 leaves it to the calls."""
    facets: list[Facet] = []
    """The reminders, which take turns."""

    @field_validator("facets")
    @classmethod
    def _named_apart(cls, facets: list[Facet]) -> list[Facet]:
        taken: set[str] = set()
        for facet in facets:
            if facet.name in taken:
                raise ValueError(f"two facets are named {facet.name!r}; give one another name")
            taken.add(facet.name)
        return facets


Amount = Annotated[float, Field(gt=0)]


class Plan(ConfigTable):
    default_checks: list[Text] = []
    """Names from `checks`, for a step that has none of its own. The whole of `[plan]` needs `trust`."""
    check_timeout_seconds: Amount = 600
    """A check that takes longer has failed."""
    max_attempts: Positive = 3
    """After this many failed claims a step awaits a person."""
    max_depth: Annotated[int, Field(ge=0, le=10)] = 3
    """How often a step may be split, and its parts split again."""
    window_share: Annotated[float, Field(gt=0, le=1)] = 0.8
    """Using this much of the model's context counts as an overflow."""
    window_tokens: Positive = 200_000
    """The size of that context, where the client does not say."""
    require_known_window: bool = False
    """Whether a step awaits a person when no hook event shows what its context did."""
    require_change: bool = False
    """Whether a claim awaits a person when the working tree is the same as when its step started."""
    release_minutes: Amount = 60
    """A step whose holder has shown no sign of life for this long is open again."""
    agent: str = ""
    """The shell command that `plan run` starts for each step, with the brief on stdin. Empty for `claude -p`."""
    allowed_tools: list[Text] = []
    """What `claude -p` may use beside edits and our tools, such as `Bash(pytest *)`."""
    project_settings: bool = False
    """Whether `claude -p` loads the repository's own settings, hooks and servers, whatever they come to hold."""
    review: bool = False
    """Whether a second agent reviews each step's diff against the rules for the changed files."""
    review_tokens: Annotated[int, Field(ge=2000)] = 20_000
    """The most that a reviewer is sent."""
    agent_minutes: Amount = 45
    """An agent that takes longer is ended, and its attempt has failed."""
    run_steps: Positive = 20
    """The most steps that one run takes up."""
    run_attempts: Positive = 2
    """The most agents that one run starts for one step."""
    run_minutes: Amount = 240
    """How long one run may last."""


class RuleIndex(ConfigTable):
    section: str = ""
    """A file or section with a numbered list of standing rules, each citing the section that carries it in full."""
    max_tokens: Positive = 800
    """`check` fails if the list costs more."""


class Rules(ConfigTable):
    push: bool = True
    """Whether hooks deliver the rules for the files that an agent reads and writes."""
    foreign_always: bool = False
    """Whether hooks also deliver another client's rules that match every file."""


class Spend(ConfigTable):
    price: Annotated[float, Field(ge=0, le=1e9)] = 0
    """What a million tokens cost, in your currency. At zero, `spend` shows no cost."""


class Upkeep(ConfigTable):
    hours: Annotated[float, Field(ge=0)] = 24
    """`upkeep` runs only when this long has passed since its last run."""
    conversations: Annotated[int, Field(ge=0)] = 5
    """And only when there have been this many conversations since."""
    lock_wait_seconds: Annotated[float, Field(ge=0, le=86_400)] = 0
    """How long it waits for another run to let go of the lock."""
    max_rows: Annotated[int, Field(gt=0, le=10_000_000)] = 20_000
    """The most ledger rows that a run searches for misses, latest first."""
    max_minutes: Annotated[float, Field(gt=0)] = 10
    """After this long a run tries nothing more, and reports what it has."""
    trigger_conversations: Positive = 1
    """In how many conversations a phrase must have been used to be proposed as a trigger."""
    event_days: Annotated[float, Field(gt=0)] = 90
    """A run deletes older memories of the kind `event`. Needs `trust`."""
    ledger_days: Annotated[float, Field(gt=0)] = 365
    """A run deletes older ledger rows. Left alone, it is never less than `retention_days`. Needs `trust`."""
    delegate: bool = False
    """Whether a run hands its top proposal to the agent of `plan run`, which leaves a branch. Needs `trust`."""
