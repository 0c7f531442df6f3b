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
from context_mcp.tree.formats import syntax_of
from context_mcp.tree.parsing import list_items
from context_mcp.tree.parsing.references import Reference

_MOST_ROUNDS = 8


@dataclass
class Repairs:
    """What fixing did, or would do: the edited files, and the findings that the edits mend."""

    files: list[TextFile] = field(default_factory=list)
    mended: list[Finding] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # Why a file was left alone.
    linked: dict[str, set[str]] = field(default_factory=dict)  # For one round: what each edited file now links to.


def repair(review: Review, *, prune: bool, save: bool) -> Repairs:
    """Make one round of edits for the errors and warnings of a review.

    Args:
        review: The findings, and the tree as they saw it.
        prune: Whether to remove dead entries too.
        save: Whether to write the files. Otherwise the result is a preview.

    Returns:
        The edits. A file that cannot be edited is left alone, and named under `problems`.
    """
    by_path = defaultdict(list)
    for finding in review.findings:
        if finding.repair and finding.severity != "note" and (prune or not isinstance(finding.repair, RemoveEntry)):
            by_path[finding.path].append(finding)
    repairs = Repairs()
    for path, findings in by_path.items():
        try:
            fixer = _FileFixer(review.context, path)
            mended = fixer.relink(findings) + fixer.remove(findings) + fixer.add(findings)
            if fixer.file.is_read_only and fixer.file.changed:
                repairs.problems.append(f"{path} is read-only, so it was left alone. Make it writable to mend it.")
                continue
            if save:
                fixer.file.save()
        except ContextError as error:
            repairs.problems.append(str(error))
            continue
        if fixer.file.changed:
            repairs.files.append(fixer.file)
            repairs.mended += mended
            repairs.linked[path] = fixer.linked
    return repairs


def fix(review_tree: Callable[[], Review], *, prune: bool) -> tuple[Review, Repairs]:
    """Save repairs and check again until nothing is left to mend, since one repair can reveal another.

    `review_tree` runs the checks. Returns the last review, which holds what remains, and all the repairs.
    """
    review = review_tree()
    done = Repairs()
    for _ in range(_MOST_ROUNDS):
        repairs = repair(review, prune=prune, save=True)
        done = Repairs(done.files + repairs.files, done.mended + repairs.mended, repairs.problems)
        if not repairs.files:
            break
        review = review_tree()
    return review, done


class _FileFixer:
    """Edits one file in memory. Each of its three steps takes the file's findings and returns those that it mended.

    Call `relink` first: a moved file is both missing and unlisted, and must end up with one entry.
    """

    def __init__(self, context: CheckContext, path: str) -> None:
        self._context = context
        self._path = path
        self.file = TextFile.open(context.tree.root, path)
        if "\n".join(self.file.lines) != context.text(path).removesuffix("\n"):
            raise ContextError(f"{path} changed while it was being checked, so it was left alone. Run this again.")
        self.linked: set[str] = set()  # The paths that the edits link to.
        links = context.links(path)
        self._respeller = Respeller(self.file.lines, rst=syntax_of(path) == "rst")
        # By line and target. References that differ only in their wording are mended by the same edits.
        self._references: dict[tuple[int, str], set[Reference]] = defaultdict(set)
        for reference, _ in links:
            label = reference.label if label_repeats_target(reference) else ""
            self._references[reference.line, reference.target].add(reference._replace(label=label))
        self._lines_to_keep = {reference.line for reference, target in links if target}
        self._listed = {target.path for reference, target in links if target and reference.entry not in ("", "tree")}

    def relink(self, findings: list[Finding]) -> list[Finding]:
        """Change each reference whose finding carries a `Relink`."""
        by_line: dict[int, set[Edit]] = defaultdict(set)  # Several links may share one definition.
        mended = []
        for finding in findings:
            if not isinstance(finding.repair, Relink):
                continue
            if edits := self._respelled(finding.line, finding.repair):
                mended.append(finding)
                for edit in edits:
                    by_line[edit.line].add(edit)
        for number, on_line in by_line.items():
            text = self.file.lines[number - 1]
            # From right to left, passing over an edit that overlaps the one before.
            untouched = len(text)
            pieces = []
            for edit in sorted(on_line, reverse=True):
                if edit.end <= untouched:
                    pieces += [text[edit.end : untouched], edit.text]
                    untouched = edit.start
            self.file.replace_line(number, text[:untouched] + "".join(reversed(pieces)))
            self._lines_to_keep.add(number)
        return mended

    def _respelled(self, number: int, relink: Relink) -> list[Edit]:
        """Return the edits for one `Relink` on line `number`. There are none unless the new target resolves."""
        edits: list[Edit] = []
        for reference in self._references[number, relink.old]:
            target = self._context.tree.resolve(self._path, reference._replace(target=relink.new))
            # Only a link can spell by number a character that the encoding lacks.
            if target and (reference.form in ("link", "image") or self.file.can_hold(relink.new)):
                edits += self._respeller.respell(reference, relink.new)
                if edits:
                    self._listed.add(target.path)
                    self.linked.add(target.path)
        return edits

    def remove(self, findings: list[Finding]) -> list[Finding]:
        """Delete each dead entry, unless it still has children or names something that exists."""
        lines = self.file.lines
        dead = {finding.line: finding for finding in findings if isinstance(finding.repair, RemoveEntry)}
        gone: set[int] = set()
        next_kept: dict[int, int] = {}  # From a removed line to a later one, past a whole run of removals.
        for first in sorted(dead, reverse=True):
            last_own = last = first
            if list_items.ITEM.match(lines[first - 1]):
                last_own = list_items.last_wrapped_line(lines, first)
                last = list_items.last_line(lines, first)
            whole = range(first, last + 1)
            beneath = range(last_own + 1, last + 1)
            has_children = any(list_items.ITEM.match(lines[number - 1]) and number not in gone for number in beneath)
            if has_children or not self._lines_to_keep.isdisjoint(whole):
                continue
            gone.update(whole)
            after = last + 1
            while after in gone:
                after = next_kept.get(after, after + 1)
            next_kept[first] = after
            if first > 1 and not lines[first - 2].strip() and (after > len(lines) or not lines[after - 1].strip()):
                gone.add(first - 1)  # Or two blank lines would meet.
        for number in gone:
            self.file.delete_line(number)
        return [finding for line, finding in dead.items() if line in gone]

    def add(self, findings: list[Finding]) -> list[Finding]:
        """Insert an entry for each unlisted file that `relink` has not already listed."""
        absent = [finding for finding in findings if finding.target not in self._listed]
        wanted = {finding.target: finding.repair.like for finding in absent if isinstance(finding.repair, AddEntry)}
        if not wanted:
            return []
        insertions, added = add_entries(self._context, self._path, wanted, self.file.can_hold)
        for number, lines in insertions.items():
            self.file.insert_after(number, lines)
        self.linked.update(added)
        return [finding for finding in absent if isinstance(finding.repair, AddEntry) and finding.target in added]
