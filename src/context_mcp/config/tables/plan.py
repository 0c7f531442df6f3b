"""The `[plan]` table. All of it needs trust, or an agent could soften the terms that it is judged by."""

from typing import Annotated

from pydantic import Field

from context_mcp.config.tables.base import Positive, Table, Text

Amount = Annotated[float, Field(gt=0)]


class Plan(Table):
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
