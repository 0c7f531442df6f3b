"""Turn the repairs that findings carry into edits."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from context_mcp.base.errors import ContextError
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.finding import AddEntry, Finding, Relink, RemoveEntry
from context_mcp.features.drift.fix.entries import add_entries
from context_mcp.features.drift.fix.relinking import Edit, Respeller, label_repeats_target
from context_mcp.features.drift.review import Review
from context_mcp.tree.editing import TextFile
from context_mcp.tree.parsing import list_items
from context_mcp.tree.parsing.references import Reference

_MOST_ROUNDS = 8


@dataclass
class Repairs:
    files: list[TextFile] = field(default_factory=list)
    mended: list[Finding] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # Why a file was left alone.


def repair(review: Review, *, prune: bool, save: bool) -> Repairs:
    by_path = defaultdict(list)
    for one in review.findings:
        if one.repair and one.severity != "note" and (prune or not isinstance(one.repair, RemoveEntry)):
            by_path[one.path].append(one)
    repairs = Repairs()
    for path, findings in by_path.items():
        try:
            mender = _Mender(review.context, path)
            mended = mender.relink(findings) + mender.remove(findings) + mender.add(findings)
            if mender.file.is_read_only and mender.file.changed:
                repairs.problems.append(f"{path} is read-only, so it was left alone. Make it writable to mend it.")
                continue
            if save:
                mender.file.save()
        except ContextError as error:
            repairs.problems.append(str(error))
            continue
        if mender.file.changed:
            repairs.files.append(mender.file)
            repairs.mended += mended
    return repairs


def fix(look: Callable[[], Review], *, prune: bool) -> tuple[Review, Repairs]:
    """Mend until nothing more can be: a mended link may bring a whole folder under an index. Returns what remains."""
    review, done = look(), Repairs()
    for _ in range(_MOST_ROUNDS):
        repairs = repair(review, prune=prune, save=True)
        done = Repairs(done.files + repairs.files, done.mended + repairs.mended, repairs.problems)
        if not repairs.files:
            break
        review = look()
    return review, done


class _Mender:
    """Edits one file. Links come first, since a moved file is both missing and unlisted, and needs one entry."""

    def __init__(self, context: CheckContext, path: str) -> None:
        self._context, self._path = context, path
        self.file = TextFile.open(context.tree.root, path)
        if "\n".join(self.file.lines) != context.text(path).removesuffix("\n"):
            raise ContextError(f"{path} changed while it was being checked, so it was left alone. Run this again.")
        links = context.links(path)
        self._respeller = Respeller(self.file.lines, rst=path.lower().endswith(".rst"))
        # By line and target. References that differ only in their wording are mended by the same edits.
        self._references: dict[tuple[int, str], set[Reference]] = defaultdict(set)
        for reference, _ in links:
            label = reference.label if label_repeats_target(reference) else ""
            self._references[reference.line, reference.target].add(reference._replace(label=label))
        self._living = {reference.line for reference, target in links if target}
        self._listed = {target.path for reference, target in links if target and reference.entry not in ("", "tree")}

    def relink(self, findings: list[Finding]) -> list[Finding]:
        by_line: dict[int, set[Edit]] = defaultdict(set)  # Several links may share one definition.
        mended = []
        for one in findings:
            if isinstance(one.repair, Relink) and (edits := self._respelled(one.line, one.repair)):
                mended.append(one)
                for edit in edits:
                    by_line[edit.line].add(edit)
        for number, on_line in by_line.items():
            text = self.file.lines[number - 1]
            untouched, pieces = len(text), []
            for edit in sorted(on_line, reverse=True):
                if edit.end <= untouched:
                    pieces += [text[edit.end : untouched], edit.text]
                    untouched = edit.start
            self.file.replace_line(number, text[:untouched] + "".join(reversed(pieces)))
            self._living.add(number)
        return mended

    def _respelled(self, number: int, relink: Relink) -> list[Edit]:
        edits: list[Edit] = []
        for reference in self._references[number, relink.old]:
            target = self._context.tree.resolve(self._path, reference._replace(target=relink.new))
            # Only a link can spell by number a character that the encoding lacks.
            if target and (reference.form in ("link", "image") or self.file.can_hold(relink.new)):
                edits += self._respeller.respell(reference, relink.new)
                self._listed.update([target.path] if edits else [])
        return edits

    def remove(self, findings: list[Finding]) -> list[Finding]:
        lines = self.file.lines
        dead = {one.line: one for one in findings if isinstance(one.repair, RemoveEntry)}
        gone: set[int] = set()
        next_kept: dict[int, int] = {}  # From a removed line to a later one, past a whole run of removals.
        for first in sorted(dead, reverse=True):
            is_item = list_items.ITEM.match(lines[first - 1]) is not None
            own = range(first, (list_items.last_wrapped_line(lines, first) if is_item else first) + 1)
            whole = range(first, (list_items.last_line(lines, first) if is_item else first) + 1)
            has_children = any(list_items.ITEM.match(lines[at - 1]) and at not in gone for at in whole[len(own) :])
            if has_children or not self._living.isdisjoint(whole):
                continue
            gone.update(whole)
            after = whole[-1] + 1
            while after in gone:
                after = next_kept.get(after, after + 1)
            next_kept[first] = after
            if first > 1 and not lines[first - 2].strip() and (after > len(lines) or not lines[after - 1].strip()):
                gone.add(first - 1)  # Or two blank lines would meet.
        for number in gone:
            self.file.delete_line(number)
        return [one for line, one in dead.items() if line in gone]

    def add(self, findings: list[Finding]) -> list[Finding]:
        absent = [one for one in findings if one.target not in self._listed]
        wanted = {one.target: one.repair.like for one in absent if isinstance(one.repair, AddEntry)}
        if not wanted:
            return []
        insertions, added = add_entries(self._context, self._path, wanted, self.file.can_hold)
        for number, lines in insertions.items():
            self.file.insert_after(number, lines)
        return [one for one in absent if isinstance(one.repair, AddEntry) and one.target in added]
