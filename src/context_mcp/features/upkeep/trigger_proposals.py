"""Propose triggers for tasks that `route` missed, each with a routing test.

A trigger is written where the document's routes are already declared, in the style used there. It is proposed only
if, on the scratch copy, it routes the missed task and breaks no test.
"""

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
from context_mcp.features.upkeep.phrases import Phrasebook
from context_mcp.features.upkeep.proposal import Proposal, fix_key
from context_mcp.features.upkeep.run_context import RunContext
from context_mcp.routing.evaluation import ROUTES, Case, wording
from context_mcp.tree.analyzer import analyse
from context_mcp.tree.conventions import is_guide
from context_mcp.tree.editing import TextFile
from context_mcp.tree.formats import CURSOR_RULE, format_of, is_editable
from context_mcp.tree.parsing import front_matter, list_items
from context_mcp.tree.parsing.prose import plain
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.parsing.references import phrases as phrases_in
from context_mcp.tree.snapshot import Tree

_MOST_PHRASES = 4
_MOST_TASKS = 40

_KEY = re.compile(r"(\s*(?:triggers|trigger_phrases)\s*[:=]\s*)(.*?)(\s+#.*|\s*)$")
_ITEM = re.compile(r"(\s*-\s+)([\"']?)")
_ARROW = re.compile(r"\s*(?:→|⇒|⟶|➜|➔|-{1,2}>|=>)")
_LAST_QUOTED = re.compile(r".*([\"“「«])[^\"“”「」«»]+([\"”」»])")
_MOST_ENTRIES = 2
_LONGEST_PHRASE = 5  # Words. More make a sentence.


class TriggerSite(NamedTuple):
    """A place where a trigger can be written: an entry in the file at `path`, or that file's front matter."""

    path: str
    entry: Reference | None = None


def propose_triggers(run: RunContext, misses: Sequence[Miss], book: Phrasebook) -> Proposal | None:
    """Propose triggers for as many of the misses as possible. Returns None if none works."""
    if not misses:
        return None
    if run.tests_problem or inside(run.tree.root, ROUTES) != ROUTES:
        run.left_out.append(f"New triggers, until {ROUTES} is a plain file that `context-mcp eval` can read.")
        return None
    return _TriggerSearch(run, book).propose(misses)


class _TriggerSearch:
    """Tries phrases and sites for one miss after another, and grows one proposal from those that work."""

    def __init__(self, run: RunContext, book: Phrasebook) -> None:
        self._run = run
        self._book = book
        self._scratch = run.scratch
        self._must_pass = list(run.passing)
        self._routed: list[Miss] = []
        self._proposal = Proposal("triggers", "", [], [])

    def propose(self, misses: Sequence[Miss]) -> Proposal | None:
        """Work through the misses that still fail, the most frequent first."""
        alike: dict[tuple[str, str], list[Miss]] = defaultdict(list)
        for miss in reversed(misses):
            alike[miss.path, wording(miss.task)].append(miss)
        wanted = [group[0] for group in sorted(alike.values(), key=len, reverse=True) if not self._dismissed(group[0])]
        self._scratch.refresh()
        unrouted = [
            miss for miss in wanted if not self._scratch.is_late and not self._scratch.finds(miss.task, miss.path)
        ]
        for miss in unrouted[:_MOST_TASKS]:
            if miss not in self._routed:
                related = [other for other in unrouted if other.path == miss.path and other not in self._routed]
                self._find_trigger(miss, related)
        left = [miss for miss in unrouted if miss not in self._routed]
        if left:
            rows = " ".join(f"(spend show {call})" for call in dict.fromkeys(miss.call for miss in left[:8]))
            self._run.left_out.append(
                f"{counted(len(left), 'missed task')}, because the report is full, or no safe phrase helps without "
                f"breaking a test {rows}."
            )
        return self._proposal if self._routed else None

    def _dismissed(self, miss: Miss) -> bool:
        """Say whether a trigger with any phrase of this task was dismissed. Another would be much the same proposal."""
        said = (wording(miss.task), *self._book.phrases(miss.task))
        return self._run.is_dismissed(*(fix_key("trigger", miss.path, words) for words in said))

    def _find_trigger(self, miss: Miss, related: list[Miss]) -> None:
        """Try the best phrases at each site, and keep the first that works. `related` missed the same document."""
        scratch = self._scratch
        checkpoint = scratch.checkpoint()
        least = self._run.settings.trigger_conversations
        phrases = [phrase for phrase in self._book.best(miss.task) if self._book.conversations(phrase) >= least]
        sites = scratch.live.read(lambda tree: sites_for(tree, miss.path), sweep=True)
        for phrase in phrases[:_MOST_PHRASES]:
            for site in sites:
                if scratch.is_late or self._try(miss, related, phrase, site, phrases):
                    return
                scratch.restore(checkpoint)

    def _try(self, miss: Miss, related: list[Miss], phrase: str, site: TriggerSite, phrases: list[str]) -> bool:
        """Write one trigger and its test into the scratch copy. Return whether it worked, and joined the proposal."""
        scratch = self._scratch
        try:
            file = scratch.open(site.path)
            _add_trigger(file, site.entry, phrase)
            file.save()
        except ContextError:
            return False
        scratch.refresh()
        if not file.changed or not all(scratch.finds(other.task, other.path) for other in (miss, *self._routed)):
            return False
        task = next((text for text in _test_tasks(miss, phrase, phrases) if scratch.finds(text, miss.path)), None)
        must_pass = [*self._must_pass, Case(0, task or "", None, miss.path)]
        if task is None or scratch.passing(must_pass) != must_pass:
            return False
        tests = scratch.open(ROUTES)
        row = {"task": task, "section": miss.path}
        tests.insert_after(len(tests.lines), [json.dumps(row, ensure_ascii=not tests.can_hold(task + miss.path))])
        tests.save()
        routed = [other for other in related if scratch.finds(other.task, other.path)]
        evidence = (
            f'"{phrase}", said in {counted(self._book.conversations(phrase), "conversation")}: route missed '
            f"{miss.path}, which was then opened by hand (spend show {miss.call}). "
            f"It routes {counted(len(routed), 'missed task')}, and no routing test gets worse."
        )
        said = (phrase, *(wording(other.task) for other in routed))
        proposal = replace(
            self._proposal,
            title=f"Add {counted(len(self._proposal.evidence) + 1, 'trigger')} in the words that people used",
            evidence=[*self._proposal.evidence, evidence],
            keys=[*self._proposal.keys, *(fix_key("trigger", miss.path, words) for words in said)],
            changes=scratch.changes(),
        )
        if not proposal.fits(self._run.allowance_bytes):
            return False
        self._proposal, self._must_pass = proposal, must_pass
        self._routed += routed
        return True


def _test_tasks(miss: Miss, phrase: str, phrases: list[str]) -> Iterator[str]:
    """Yield tasks for a new routing test. None is only the trigger, which proves nothing, or the user's whole task."""
    asked = set(analyse(miss.task).split())
    longer = (f"{phrase}, {other}" for other in phrases if set(other.split()).isdisjoint(phrase.split()))
    yield from [task for task in longer if not asked <= set(analyse(task).split())][:2]
    yield from [task for task in (f"help with {phrase}", f"about {phrase}") if wording(task) != wording(miss.task)][:1]


def sites_for(tree: Tree, path: str, *, through_expert: bool = True) -> list[TriggerSite]:
    """Return where a trigger for `path` could go: its own declarations, its expert's, then new front matter."""
    owner = tree.experts.owner(path)
    sites = list(_declaring_sites(tree, path))
    if through_expert and owner and owner.manifest and owner.manifest != path:
        sites += _declaring_sites(tree, owner.manifest)
    if _takes_front_matter(path):
        sites.append(TriggerSite(path))
    editable = (
        site
        for site in sites
        if is_editable(site.path) and not tree.files[site.path].private and not tree.files[site.path].demotion_reason
    )
    return list(dict.fromkeys(editable))


def _takes_front_matter(path: str) -> bool:
    """Say whether we may add front matter. Cursor's rules, and files such as `llms.txt`, are read by other programs."""
    known = format_of(path)
    if known is None or known is CURSOR_RULE:
        return False
    return known.has_front_matter and path.lower().endswith(known.suffixes)


def _declaring_sites(tree: Tree, path: str) -> Iterator[TriggerSite]:
    """Yield the document's front matter if it has triggers, and then the routes that lead to it."""
    if any(reference.form == "trigger" and not reference.entry for reference in tree.references(path)):
        yield TriggerSite(path)
    sources = {*filter(is_guide, tree.files), *(route.source for route in tree.experts.routes)}
    entries = [
        TriggerSite(source, reference)
        for source in sorted(sources)
        for reference, target in tree.targets(source)
        if target.path == path and _lists_triggers(reference)
    ]
    yield from entries[:_MOST_ENTRIES]


def _lists_triggers(entry: Reference) -> bool:
    """Say whether an entry is a route whose text is a list of phrases. One more would spoil a sentence."""
    if not entry.routing or entry.entry not in ("row", "item", "arrow"):
        return False
    about = entry.about.partition(" | ")[0].strip()
    if _LAST_QUOTED.fullmatch(about.removesuffix(".")):
        return True
    return not about.endswith(".") and all(len(phrase.split()) <= _LONGEST_PHRASE for phrase in phrases_in(about))


def _add_trigger(file: TextFile, entry: Reference | None, phrase: str) -> None:
    """Add `phrase` to an entry, or to the front matter if `entry` is None. An unknown style is left unchanged."""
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
            cells[beside[0]] = _append_phrase(cells[beside[0]], phrase)
            file.replace_line(entry.line, "|".join(cells))
    elif entry.entry == "arrow":
        if arrow := _ARROW.search(line):
            file.replace_line(entry.line, _append_phrase(line[: arrow.start()], phrase) + line[arrow.start() :])
    elif list_items.ITEM.match(line):
        last = list_items.last_wrapped_line(file.lines, entry.line)
        text = file.lines[last - 1]
        if entry.about:
            file.replace_line(last, _append_phrase(text, phrase))
        else:
            file.replace_line(last, f"{text.rstrip()}: {phrase}")


def _append_phrase(text: str, phrase: str) -> str:
    """Add a phrase to the end of a list of phrases, in the same quotation marks as the last one."""
    body = text.rstrip().removesuffix(".")
    quoted = _LAST_QUOTED.fullmatch(body)
    if quoted:
        phrase = quoted[1] + phrase + quoted[2]
    return f"{body}, {phrase}{text[len(body) :]}"


def _in_front_matter(file: TextFile, phrase: str) -> None:
    """Add a phrase to the front matter's triggers. The key, and the front matter, are made if missing."""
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
    """Add a phrase to the triggers whose key is on line `number`: a block list, a bracketed list or a string."""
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
        quote = ""
        if items.endswith(("'", '"')):
            quote = items[-1]
        elif "=" in opening:  # TOML needs quotes.
            quote = '"'
        separator = ", " if items else ""
        added = f"{separator}{quote}{phrase}{quote}"
        file.replace_line(number, f"{opening}[{items}{added}{value[1 + len(items) :]}{comment}")
    elif value[0] not in "[>|":
        end = len(value) - 1 if value[0] in "\"'" else len(value)
        file.replace_line(number, f"{opening}{value[:end]}, {phrase}{value[end:]}{comment}")
