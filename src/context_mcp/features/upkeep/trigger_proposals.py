"""Propose triggers for missed tasks, each with a routing test, and only those that are seen to work."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from context_mcp.base.errors import ContextError
from context_mcp.base.files import inside
from context_mcp.base.plurals import counted
from context_mcp.features.upkeep.misses import Miss
from context_mcp.features.upkeep.phrases import Phrasebook, wording
from context_mcp.features.upkeep.proposal import Proposal, key
from context_mcp.features.upkeep.run_context import Trial
from context_mcp.features.upkeep.trigger_edits import Spot, add_trigger, spots_for
from context_mcp.routing.evaluation import ROUTES, Case
from context_mcp.tree.analyzer import analyse

_MOST_PHRASES = 4
_MOST_TASKS = 40


def propose_triggers(trial: Trial, misses: Sequence[Miss], book: Phrasebook) -> Proposal | None:
    if not misses:
        return None
    if trial.tests_problem or inside(trial.tree.root, ROUTES) != ROUTES:
        trial.left_out.append(f"New triggers, until {ROUTES} is a plain file that `context-mcp eval` can read.")
        return None
    return _Search(trial, book).through(misses)


class _Search:
    def __init__(self, trial: Trial, book: Phrasebook) -> None:
        self._trial, self._book, self._scratch = trial, book, trial.scratch
        self._must_pass = list(trial.passing)
        self._routed: list[Miss] = []
        self._proposal = Proposal("triggers", "", [], [])

    def through(self, misses: Sequence[Miss]) -> Proposal | None:
        alike: dict[tuple[str, str], list[Miss]] = defaultdict(list)
        for miss in reversed(misses):
            alike[miss.path, wording(miss.task)].append(miss)
        wanted = [group[0] for group in sorted(alike.values(), key=len, reverse=True) if not self._dismissed(group[0])]
        self._scratch.passing([])
        still = [one for one in wanted if not self._scratch.is_late and not self._scratch.finds(one.task, one.path)]
        for miss in still[:_MOST_TASKS]:
            if miss not in self._routed:
                self._mend(miss, [one for one in still if one.path == miss.path and one not in self._routed])
        if left := [one for one in still if one not in self._routed]:
            self._trial.left_out.append(
                f"{counted(len(left), 'missed task')}, for want of room or of a safe phrase that helps and breaks no "
                f"test: `context-mcp spend show ID` with {', '.join(str(one.call) for one in left[:8])}."
            )
        return self._proposal if self._routed else None

    def _dismissed(self, miss: Miss) -> bool:
        """Another phrase from the same task would be the same proposal again."""
        said = (wording(miss.task), *self._book.phrases(miss.task))
        return self._trial.is_dismissed(*(key("trigger", miss.path, words) for words in said))

    def _mend(self, miss: Miss, kin: list[Miss]) -> None:
        scratch, saved = self._scratch, self._scratch.saved()
        least = self._trial.settings.trigger_conversations
        phrases = [phrase for phrase in self._book.best(miss.task) if self._book.conversations(phrase) >= least]
        spots = scratch.live.read(lambda tree: spots_for(tree, miss.path), sweep=True)
        for phrase in phrases[:_MOST_PHRASES]:
            for spot in spots:
                if scratch.is_late or self._try(miss, kin, phrase, spot, phrases):
                    return
                scratch.restore(saved)

    def _try(self, miss: Miss, kin: list[Miss], phrase: str, spot: Spot, phrases: list[str]) -> bool:
        scratch = self._scratch
        try:
            file = scratch.open(spot.path)
            add_trigger(file, spot.entry, phrase)
            file.save()
        except ContextError:
            return False
        scratch.passing([])
        if not file.changed or not all(scratch.finds(one.task, one.path) for one in (miss, *self._routed)):
            return False
        task = next((one for one in _tests(miss, phrase, phrases) if scratch.finds(one, miss.path)), None)
        must_pass = [*self._must_pass, Case(0, task or "", None, miss.path)]
        if task is None or scratch.passing(must_pass) != must_pass:
            return False
        tests = scratch.open(ROUTES)
        row = {"task": task, "section": miss.path}
        tests.insert_after(len(tests.lines), [json.dumps(row, ensure_ascii=not tests.can_hold(task + miss.path))])
        tests.save()
        routed = [one for one in kin if scratch.finds(one.task, one.path)]
        evidence = (
            f'"{phrase}", said in {counted(self._book.conversations(phrase), "conversation")}: route missed '
            f"{miss.path}, which was then opened by hand (spend show {miss.call}). "
            f"It routes {counted(len(routed), 'missed task')}, and no routing test gets worse."
        )
        said = (phrase, *(wording(one.task) for one in routed))
        proposal = replace(
            self._proposal,
            title=f"Add {counted(len(self._proposal.evidence) + 1, 'trigger')} in the words that people used",
            evidence=[*self._proposal.evidence, evidence],
            keys=[*self._proposal.keys, *(key("trigger", miss.path, words) for words in said)],
            changes=scratch.changes(),
        )
        if not proposal.fits(self._trial.room_bytes):
            return False
        self._proposal, self._must_pass = proposal, must_pass
        self._routed += routed
        return True


def _tests(miss: Miss, phrase: str, phrases: list[str]) -> Iterator[str]:
    """More than the trigger, since a copy of it would prove nothing, and less than the task."""
    asked = set(analyse(miss.task).split())
    longer = (f"{phrase}, {other}" for other in phrases if set(other.split()).isdisjoint(phrase.split()))
    yield from [task for task in longer if not asked <= set(analyse(task).split())][:2]
    yield from [task for task in (f"help with {phrase}", f"about {phrase}") if wording(task) != wording(miss.task)][:1]
