"""Propose triggers for missed tasks, each with a routing test, and only those that are seen to work."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.files import inside
from context_mcp.base.plurals import counted
from context_mcp.features.upkeep.misses import Miss
from context_mcp.features.upkeep.phrases import Phrasebook, wording
from context_mcp.features.upkeep.proposal import Proposal, key
from context_mcp.features.upkeep.run_context import Trial
from context_mcp.routing.evaluation import ROUTES, Case
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import is_guide
from context_mcp.tree.editing import TextFile
from context_mcp.tree.parsing import front_matter, list_items
from context_mcp.tree.parsing.prose import plain
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.snapshot import Tree

_MOST_PHRASES = 4
_MOST_TASKS = 40

_KEY = re.compile(r"(\s*(?:triggers|trigger_phrases)\s*[:=]\s*)(.*?)(\s+#.*|\s*)$")
_ITEM = re.compile(r"(\s*-\s+)([\"']?)")
_ARROW = re.compile(r"\s*(?:→|⇒|⟶|➜|➔|-{1,2}>|=>)")
_LAST_QUOTED = re.compile(r".*([\"“「«])[^\"“”「」«»]+([\"”」»])")
_MOST_ENTRIES = 2


class Spot(NamedTuple):
    path: str
    entry: Reference | None = None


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


# None for front matter.


def spots_for(tree: Tree, path: str) -> list[Spot]:
    """The document's own declarations, and then its expert's. Failing those, it gets front matter of its own."""
    owner = tree.experts.owner(path)
    spots = list(_declared(tree, path))
    if owner and owner.manifest and owner.manifest != path:
        spots += _declared(tree, owner.manifest)
    spots += [Spot(path)] * path.lower().endswith((".md", ".markdown", ".mdx"))
    editable = (one for one in spots if not tree.files[one.path].private and not tree.files[one.path].standing)
    return list(dict.fromkeys(editable))


def _declared(tree: Tree, path: str) -> Iterator[Spot]:
    if any(one.form == "trigger" and not one.entry for one in tree.references(path)):
        yield Spot(path)
    sources = {*filter(is_guide, tree.files), *(route.source for route in tree.experts.routes)}
    entries = [
        Spot(source, one)
        for source in sorted(sources)
        for one, target in tree.targets(source)
        if target.path == path and one.entry in ("row", "item", "arrow")
    ]
    yield from sorted(entries, key=lambda spot: not (spot.entry and spot.entry.routing))[:_MOST_ENTRIES]


def add_trigger(file: TextFile, entry: Reference | None, phrase: str) -> None:
    """Leaves the file as it is where the style is not understood."""
    if not file.can_hold(phrase):
        return
    if entry is None:
        _in_front_matter(file, phrase)
        return
    line = file.lines[entry.line - 1]
    if entry.entry == "row":
        cells = re.split(r"(?<!\\)\|", line)
        about = entry.about.partition(" | ")[0]
        beside = [at for at, cell in enumerate(cells) if about and about in plain(cell) and entry.target not in cell]
        if beside:
            cells[beside[0]] = _extended(cells[beside[0]], phrase)
            file.replace_line(entry.line, "|".join(cells))
    elif entry.entry == "arrow":
        if arrow := _ARROW.search(line):
            file.replace_line(entry.line, _extended(line[: arrow.start()], phrase) + line[arrow.start() :])
    elif list_items.ITEM.match(line):
        last = list_items.last_wrapped_line(file.lines, entry.line)
        text = file.lines[last - 1]
        file.replace_line(last, _extended(text, phrase) if entry.about else f"{text.rstrip()}: {phrase}")


def _extended(text: str, phrase: str) -> str:
    body = text.rstrip().removesuffix(".")
    quoted = _LAST_QUOTED.fullmatch(body)
    return f"{body}, {quoted[1] + phrase + quoted[2] if quoted else phrase}{text[len(body) :]}"


def _in_front_matter(file: TextFile, phrase: str) -> None:
    text = "\n".join(file.lines) + "\n"
    front = front_matter.parse(text, len(text.encode()))
    closing = text.count("\n", 0, front.end)
    if not closing:
        file.insert_after(0, ["---", f"triggers: [{phrase}]", "---", ""])
        return
    for number, line in enumerate(file.lines[:closing], 1):
        if declared := _KEY.match(line):
            _in_list(file, number, declared, phrase)
            return
    is_toml = file.lines[closing - 1].startswith("+++")
    if is_toml:  # At the top, where it falls under no table.
        file.insert_after(1, [f"triggers = [{json.dumps(phrase, ensure_ascii=False)}]"])
    else:
        file.insert_after(closing - 1, [f"triggers: [{phrase}]"])


def _in_list(file: TextFile, number: int, declared: re.Match[str], phrase: str) -> None:
    opening, value, comment = declared.groups()
    if not value:
        last = number
        while _ITEM.match(file.lines[last]):
            last += 1
        if item := _ITEM.match(file.lines[last - 1]):
            file.insert_after(last, [f"{item[1]}{item[2]}{phrase}{item[2]}"])
    elif value == "[":
        if first := re.match(r"(\s*)([\"']?)", file.lines[number]):
            file.insert_after(number, [f"{first[1]}{first[2]}{phrase}{first[2]},"])
    elif value.startswith("[") and value.endswith("]"):
        items = value[1:-1].rstrip(" ,")
        quote = items[-1] if items.endswith(("'", '"')) else '"' * ("=" in opening)
        added = f"{', ' * bool(items)}{quote}{phrase}{quote}"
        file.replace_line(number, f"{opening}[{items}{added}{value[1 + len(items) :]}{comment}")
    elif value[0] not in "[>|":
        end = len(value) - (value[0] in "\"'")
        file.replace_line(number, f"{opening}{value[:end]}, {phrase}{value[end:]}{comment}")
