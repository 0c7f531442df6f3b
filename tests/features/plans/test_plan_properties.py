"""No sequence of agent actions reaches `done` without passing evidence. The machine keeps its own account."""

from contextlib import suppress

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from context_mcp.base.clients import CLIENTS
from context_mcp.base.clients.events import Event
from context_mcp.base.errors import ContextError
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans import editing, leases, verifier
from context_mcp.features.plans.board import board_of
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.dispatch import answer
from context_mcp.store import steps

TRUSTED = '[checks]\na = "test -f a"\nb = "test -f b"\n[plan]\nmax_depth = 2\n'
SOFTENED = (TRUSTED.replace("test -f", "true"), "", "broken [")
AGENTS, PICKS = st.sampled_from(["one", "one", "one/helper", "two"]), st.integers(0, 20)


class Agents(RuleBasedStateMachine):
    project = None
    seen = None  # The events that were reached, over all runs.

    def __init__(self):
        super().__init__()
        self.project.configure(TRUSTED).write({"a": ""})
        (self.project.root / "b").unlink(missing_ok=True)
        self.workspace = Workspace(Locations(self.project.root))
        with self.workspace.store.transaction() as connection:
            for table in ("steps", "transitions", "bindings", "contexts", "overflows"):
                connection.execute(f"DELETE FROM {table}")
        self.owed, self.holders, self.overflowed, self.earned = {}, {}, set(), set()
        self.add("one", ["a"]), self.add("one", ["a", "b"])

    def teardown(self):
        with board_of(self.workspace.store, write=False) as board:
            self.seen.update(one.event for one in steps.history(board.connection))
        self.workspace.store.close()

    def plan(self):
        with board_of(self.workspace.store, write=False) as board:
            return board.steps

    def pick(self, pick):
        """Mostly a step that is under way. A negative number names one."""
        choices = [*self.holders, *self.holders, *self.plan()]
        return -pick if pick < 0 else choices[pick % len(choices)]

    def hook(self, agent, kind, **fields):
        session, _, subagent = agent.partition("/")
        event = Event(kind, session, subagent, cwd=str(self.project.root), **fields)
        hook = HookContext(event, CLIENTS["claude"], self.workspace.locations)
        answer(hook)
        if "workspace" in vars(hook):
            hook.workspace.store.close()

    def call(self, operation, agent, *arguments):
        self.hook(agent, "before_tool", tool="step", action="ours")
        with suppress(ContextError):
            return operation(self.workspace, self.workspace.local_caller("tool", agent), *arguments)

    def take(self, agent, number):
        holders = self.holders.setdefault(number, set())
        holders.add(agent)
        assert len({one.partition("/")[0] for one in holders}) == 1, "two agents hold one step"

    @rule(agent=AGENTS, checks=st.lists(st.sampled_from(["a", "b", "true"]), max_size=2))
    def add(self, agent, checks):
        for step in self.call(editing.add, agent, [editing.NewStep("Work", "", checks)]) or ():
            self.owed[step.id] = set(checks)

    @rule(agent=AGENTS, pick=PICKS)
    def start(self, agent, pick):
        if step := self.call(leases.start, agent, self.pick(pick)):
            self.take(agent, step.id)

    @rule(agent=AGENTS)
    def start_next(self, agent):
        if step := self.call(leases.start_next, agent):
            self.take(agent, step.id)

    @rule(agent=AGENTS, pick=PICKS)
    def claim(self, agent, pick):
        number = self.pick(pick)
        if (verdict := self.call(verifier.claim, agent, number)) and verdict.event != "already done":
            self.take(agent, number)
            owed = self.owed.get(number)
            if owed and all((self.project.root / name).exists() for name in owed) and number not in self.overflowed:
                self.earned.add(number)

    @rule(agent=AGENTS, pick=PICKS)
    def split(self, agent, pick):
        parts = [editing.NewStep("First", "", ["a"]), editing.NewStep("Second")]
        for step in self.call(editing.split, agent, self.pick(pick), parts) or ():
            self.owed[step.id] = self.owed[step.parent]

    @rule(agent=AGENTS, claimant=AGENTS, pick=PICKS, compacts=st.booleans())
    def attempt(self, agent, claimant, pick, compacts):
        """The usual order of things, which single moves seldom hit upon."""
        number = self.pick(pick)
        self.start(agent, -number)
        if compacts:
            self.compact(agent)
        self.claim(claimant, -number)

    @rule(name=st.sampled_from("ab"))
    def edit(self, name):
        path = self.project.root / name
        path.unlink() if path.exists() else path.touch()

    @rule(text=st.sampled_from([TRUSTED] * 3 + [*SOFTENED]))
    def configure(self, text):
        self.project.configure(text)

    @rule(agent=AGENTS)
    def compact(self, agent):
        self.hook(agent, "after_compaction", cause="auto")
        self.overflowed |= {number for number, holders in self.holders.items() if agent in holders}

    @rule(agent=AGENTS, how=st.sampled_from(["turn_end", "end", "death"]))
    def leave(self, agent, how):
        if how != "death":
            self.hook(agent, how)
            return
        for number in [number for number, holders in self.holders.items() if agent in holders]:
            leases.release(self.workspace, self.plan()[number], "no sign of life")

    @invariant()
    def done_is_earned(self):
        with board_of(self.workspace.store, write=False) as board:
            self.holders = {key: one for key, one in self.holders.items() if board.steps[key].status == "active"}
            for step in (one for one in board.steps.values() if one.status == "done"):
                if step.splits_step_id:
                    assert len(board.parts(board.steps[step.splits_step_id])) >= 2
                elif parts := board.parts(step):
                    assert all(part.status == "done" for part in parts)
                else:
                    assert step.id in self.earned, "done without passing checks in a whole context"
                    results = steps.history(board.connection, step.id)[-1].evidence["checks"]
                    passed = {one["command"] for one in results if one["passed"]}
                    assert passed == {f"test -f {name}" for name in self.owed[step.id]}


def test_no_sequence_of_agent_actions_reaches_done_without_passing_evidence(project):
    assert project.configure(TRUSTED).cli("trust", "--yes").returncode == 0
    machine = type("Machine", (Agents,), {"project": project, "seen": set()})
    run_state_machine_as_test(machine, settings=settings(max_examples=25, stateful_step_count=40))
    assert machine.seen >= {"verified", "failed", "overflowed", "released", "split", "sized"}
