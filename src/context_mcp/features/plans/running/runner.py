"""The loop of `plan run`: give each ready step to a fresh agent, verify the result, and have it reviewed.

Which reviews are due is read from the steps' logs, so that none is lost when a run is killed.
"""

import os
import re
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, RefusedError
from context_mcp.base.files import write_atomically
from context_mcp.base.locations import CONFIG
from context_mcp.core.workspace import Workspace
from context_mcp.features.jobs import Job, job
from context_mcp.features.plans import leases, verifier
from context_mcp.features.plans.board import board_of
from context_mcp.features.plans.running import prompts
from context_mcp.features.plans.running.agent import AgentResult, find_claude, run_agent
from context_mcp.features.plans.running.report import Report, report_on
from context_mcp.features.plans.snapshots import reclaim, run_marker, tree_hash
from context_mcp.store import contexts, steps
from context_mcp.store.steps import Step, Transition

_SCHEDULED = Caller("cli")
_LEASE_SECONDS = 120  # Longer than the time between two ticks.
_LONGEST_OBJECTIONS = 3500


class Bounds(NamedTuple):
    """The limits of one run. None stands for the configured value."""

    steps: int | None = None
    attempts: int | None = None
    minutes: float | None = None


def run_plan(workspace: Workspace, bounds: Bounds, say: Callable[[str], None]) -> Report:
    """Work through the plan, and return the report. `say` is called with each line of progress.

    Raises RefusedError if another run is under way here, the settings are not trusted, or there is no agent to run.
    """
    with job(workspace, "plan run") as running:
        workspace.reload_config()
        if not workspace.loaded.trusted and {"checks", "plan"} & workspace.loaded.needs_trust.keys():
            raise RefusedError(
                f"The checks and plan settings in {CONFIG} are not trusted as they stand, so nothing was run. "
                "A person approves them with `context-mcp trust`."
            )
        if not workspace.config.plan.agent.strip():
            find_claude(workspace.locations)
        report = _Run(workspace, running, bounds, say).work()
        if report.failure:
            running.failed(f"{report.failure} `context-mcp plan show` has the evidence.")
        elif report.steps:
            running.succeeded()
        return report


class _Run:
    """The state of one run: its limits, and the steps that it has tried or could not start."""

    def __init__(self, workspace: Workspace, running: Job, bounds: Bounds, say: Callable[[str], None]) -> None:
        self._workspace = workspace
        self._job = running
        self._say = say
        self._root = workspace.locations.root
        self._plan = plan = workspace.config.plan  # Kept, since an agent may edit the file.
        self._most_steps = bounds.steps or plan.run_steps
        self._most_attempts = bounds.attempts or plan.run_attempts
        self._deadline = time.monotonic() + 60 * (bounds.minutes or plan.run_minutes)
        self._holder = f"run:{os.urandom(4).hex()}"
        self._attempts = Counter[int]()
        self._refused: dict[int, str] = {}
        # The marker is deleted only when a run ends with no review due, so its time covers killed runs too.
        self._marker = run_marker(workspace, self._root)
        if not os.path.exists(self._marker):
            write_atomically(self._marker, b"")
        self._since = os.path.getmtime(self._marker)

    def work(self) -> Report:
        """Release what a killed run left, run the loop, and return the report."""
        self._release("the run that held it was killed")
        try:
            ended, is_broken = self._loop(), False
        except KeyboardInterrupt:
            ended, is_broken = "it was interrupted", True
        except ContextError as error:
            ended, is_broken = str(error).rstrip("."), True
        self._release(f"the run ended: {ended}")
        unreviewed = [step.id for step in self._reviews_due()]
        report = report_on(self._workspace, self._since, self._attempts, self._refused, unreviewed, ended, is_broken)
        if not unreviewed:
            os.remove(self._marker)
            reclaim(self._workspace)
        return report

    def _loop(self) -> str:
        """Hold reviews and attempt steps until none is left or a limit is reached. Return why it stopped."""
        while time.monotonic() < self._deadline:
            if due := self._reviews_due():
                self._review(due[0])
                continue
            with board_of(self._workspace.store, write=False) as board:
                left = [step.id for step in board.ready() if self._may_try(step)]
                is_full = len(self._attempts) >= self._most_steps
                wanted = next((step_id for step_id in left if not is_full or step_id in self._attempts), None)
                others = board.steps.keys() - {wanted}
            if wanted is None:
                return f"it reached its limit of steps ({self._most_steps})" if left else "no step is left to try"
            try:
                step = leases.start_next(self._workspace, _SCHEDULED, holder=self._holder, skip=others)
            except RefusedError as error:
                self._refused[wanted] = str(error)
                self._say(str(error))
                continue
            if step:
                self._attempt(step)
        return "it reached its time limit"

    def _may_try(self, step: Step) -> bool:
        return step.id not in self._refused and self._attempts[step.id] < self._most_attempts

    def _attempt(self, step: Step) -> None:
        """Give a step that this run has started to one agent, and judge the result."""
        self._attempts[step.id] += 1
        self._job.doing(f"at step {step.id}")
        self._say(f"Step {step.id}, attempt {self._attempts[step.id]} of {self._most_attempts}: {step.title}")
        outcome = self._agent(step, prompts.work_prompt(self._workspace, _SCHEDULED, step), read_only=False)
        self._judge(self._latest(step), outcome)
        self._release("its agent has ended")  # It may have taken other steps.
        self._say(f"Step {step.id} is {self._latest(step).status}.")

    def _judge(self, step: Step, outcome: AgentResult) -> None:
        """Settle a step after its agent has ended: claim or release it, or check the agent's own claim again."""
        workspace = self._workspace
        failure = f"The agent failed: {outcome.problem}"
        if outcome.problem:
            self._say(failure)
        if step.status == "active" and self._is_ours(step):
            if outcome.overflowed:
                conversation = outcome.conversation or self._holder
                with workspace.store.transaction() as connection:
                    contexts.bind(connection, step.id, conversation, step.started_at)
                    overflow = contexts.Overflow(time.time(), conversation, self._root, "prompt too long")
                    contexts.add_overflow(connection, overflow)
            if outcome.problem and not outcome.overflowed:
                leases.release(workspace, step, failure)
            else:
                with suppress(RefusedError):  # A person has overruled it meanwhile.
                    verifier.claim(workspace, _SCHEDULED, step.id, outcome.answer)
        elif not verifier.check_again(workspace, step) and outcome.problem:
            verified = [due.id for due in reviews_due(workspace, self._since)]
            if step.id in verified:
                verifier.object_to(workspace, step, f"{failure}, after its claim.")

    def _reviews_due(self) -> list[Step]:
        return reviews_due(self._workspace, self._since) if self._plan.review else []

    def _review(self, step: Step) -> None:
        """Have a second agent review a verified step, and record its approval or objections."""
        workspace = self._workspace
        self._job.doing(f"in the review of step {step.id}")
        self._say(f"Step {step.id} is being reviewed.")
        prompt = prompts.review_prompt(workspace, _SCHEDULED, step, self._plan.review_tokens)
        before = tree_hash(workspace, self._root)
        outcome = self._agent(step, prompt, read_only=True)
        if outcome.problem and time.monotonic() >= self._deadline:
            return  # Cut short by us, so it is still due.
        objections = objections_in(outcome, has_edited=tree_hash(workspace, self._root) != before)
        with suppress(RefusedError):
            _record_review(workspace, step, objections)
        self._say(f"Step {step.id} is {self._latest(step).status}. Review: {objections or 'approved.'}")

    def _agent(self, step: Step, prompt: str, *, read_only: bool) -> AgentResult:
        """Run an agent for the step, renewing the lease for as long as it works."""

        def tick(seconds: float) -> None:
            with suppress(ContextError):  # A busy store is no reason to end the agent.
                leases.renew_lease(self._workspace, self._latest(step), _LEASE_SECONDS)
            if seconds:
                self._say(f"Step {step.id}: {seconds / 60:.1f} minutes so far.")

        tick(0)
        seconds = max(0.0, min(self._plan.agent_minutes * 60, self._deadline - time.monotonic()))
        bound = 0 if read_only else step.id
        return run_agent(
            self._workspace, self._plan, prompt, self._root, seconds, step=bound, read_only=read_only, tick=tick
        )

    def _latest(self, step: Step) -> Step:
        """Return the step as the store now has it."""
        with board_of(self._workspace.store, write=False) as board:
            return board.steps[step.id]

    def _is_ours(self, step: Step) -> bool:
        """Return whether a run, or a run's agent, started the step in this worktree.

        Any run counts, since the job's lock shows that no other is alive.
        """
        with self._workspace.store.transaction(write=False) as connection:
            start = [entry for entry in steps.history(connection, step.id) if entry.event == "started"][-1]
        is_agents = start.actor.partition(" ")[0] == "scheduled" and start.at >= self._since
        return step.worktree == self._root and (start.actor.startswith("run:") or is_agents)

    def _release(self, reason: str) -> None:
        """Release every active step that a run or its agent started here."""
        with self._workspace.store.transaction(write=False) as connection:
            active = steps.all_steps(connection, "active")
        for step in filter(self._is_ours, active):
            leases.release(self._workspace, step, reason)


def reviews_due(workspace: Workspace, since: float) -> list[Step]:
    """Return the steps that were verified here unattended since the given time, and have not been reviewed."""
    due = []
    with board_of(workspace.store, write=False) as board:
        last_entries = {entry.step: entry for entry in steps.history(board.connection)}
        for step in board.in_order():
            if step.worktree != workspace.locations.root:
                continue
            last = last_entries[step.id]
            is_newly_verified = last.event == "verified" and last.at >= since
            if is_newly_verified and last.evidence["claimed_by"].partition(" ")[0] == "scheduled":
                due.append(step)
    return due


def objections_in(outcome: AgentResult, *, has_edited: bool) -> str:
    """Return a reviewer's objections, or an empty string if it approves.

    An approval must be on the last line, from a reviewer that ended well and changed no file.
    """
    if outcome.problem:
        return f"The reviewer failed, which is no approval: {outcome.problem}"
    if has_edited:
        return "The files changed during the review, which is no approval."
    reasons, _, last = outcome.answer.rpartition("\n")
    verdict = re.fullmatch(r"[\s*_`#]*verdict[\s*_`]*:[\s*_`]*(approve|object)(?:d|ed)?[\s*_`.]*", last, re.I)
    if verdict is None:
        return f"The reviewer gave no verdict, which is no approval. {outcome.answer[-_LONGEST_OBJECTIONS:]}".strip()
    if verdict[1].lower() == "approve":
        return ""
    return reasons.strip()[:_LONGEST_OBJECTIONS] or "The reviewer objected, and gave no reason."


def _record_review(workspace: Workspace, step: Step, objections: str) -> None:
    """Record a review: reopen the step if there are objections, and otherwise log the approval."""
    if objections:
        verifier.object_to(workspace, step, objections)
        return
    with board_of(workspace.store) as board:
        latest = board.steps[step.id]
        if latest.status == "done" and latest.attempt == step.attempt:
            steps.log(board.connection, Transition(step.id, time.time(), "reviewer", "approved", "done", "done", {}))
