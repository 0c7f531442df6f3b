"""Every configuration key, with its default and its meaning. The reference page is generated from this."""

from typing import Annotated, Literal

from pydantic import Field

from context_mcp.config.tables import (
    Action,
    Boot,
    Briefs,
    ConfigTable,
    Lifecycle,
    Nudges,
    Plan,
    Positive,
    RuleIndex,
    Rules,
    Snippets,
    Spend,
    Text,
    Tokens,
    Upkeep,
)


class Budget(ConfigTable):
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
    pushed: Annotated[int, Field(ge=0)] = 6000
    """Tokens that hooks may push into one window."""
    on_exhausted: Literal["shrink", "refuse"] = "shrink"
    """Once a window is spent: shrink replies to 600 tokens, or refuse them."""


class Limits(ConfigTable):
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


class Hooks(ConfigTable):
    pointers: bool = True
    """Whether a prompt is answered with pointers to the sections that cover it."""


class Config(ConfigTable):
    include: list[str] = []
    """Globs of further files to treat as documents. Those that git ignores are private."""
    exclude: list[str] = []
    """Globs of files and folders to leave out."""
    encoding: Literal["o200k_base", "cl100k_base"] = "o200k_base"
    """The tiktoken encoding that counts tokens."""
    token_scale: Annotated[float, Field(ge=0.5, le=3)] = 1.0
    """Multiplies every count, for models that count higher."""
    vocabulary: str = ""
    """A vocabulary file to read instead of downloading one. Outside the root it needs `trust`."""
    semantic: str = ""
    """An ONNX embedding model, by Hugging Face name or folder. Needs the `semantic` extra, and `trust`."""
    record_text: bool = True
    """Whether the ledger keeps arguments and payloads, or figures only."""
    retention_days: Annotated[float, Field(gt=0)] = 30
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
    snippets: Snippets = []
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
