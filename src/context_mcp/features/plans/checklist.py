"""A plan as a Markdown checklist, read and written."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from context_mcp.base.errors import UsageError
from context_mcp.base.hidden_characters import one_line
from context_mcp.features.plans.editing import NewStep
from context_mcp.features.plans.views import check_names
from context_mcp.store.steps import Step

_INVISIBLE = "\u00ad\u180e\u200b\u200c\u200d\u200e\u200f\u2060\ufeff"
_SPACE = rf"[\s{_INVISIBLE}]"  # Text that is pasted from a page or a chat has spaces of every kind.
_MARKER = r"[ \t]*(?:[-*+]|\d{1,9}[.)])"
_BOX = rf"\[{_SPACE}*+(?P<box>[xX]|[^\w\s\]]?){_SPACE}*+\](?![(\[:])"  # Not the text of a link.
_BOXED = re.compile(rf"{_MARKER}{_SPACE}*+{_BOX}{_SPACE}*+(?P<title>.*)")
_PLAIN = re.compile(rf"(?![-*\s]+$){_MARKER}{_SPACE}++(?P<box>)(?P<title>.+)")
_STRAY_BOX = re.compile(rf"[^\w\[]*+(?:\w{{1,9}}[.)]{_SPACE}*+)?{_BOX}")  # In a quotation, or after another marker.
_LEADING_SPACE = re.compile(rf"{_SPACE}*")
_FENCE = re.compile(r"[ \t]*(`{3,}(?!.*`)|~{3,})")
_CHECKS = re.compile(r"(?:[-*+]\s)?checks?(\\*):(.*)", re.IGNORECASE)
_NOTE = re.compile(r"<!-- step \d+[^<>]*-->$")


class Checklist(NamedTuple):
    proposals: list[NewStep]
    ticked: int
    skipped: list[int]  # The numbers of the lines that look like items, and are part of no step.


class _Item(NamedTuple):
    number: int
    line: re.Match[str]
    body: Sequence[str]  # All that is indented beneath it.


def read(text: str, name: str) -> Checklist:
    """The items with a box are the steps. In a file with no box, every item of a list is."""
    lines = [_with_plain_indent(line) for line in re.split(r"\r\n|[\n\r\x85\u2028\u2029]", text)]
    items, others = _items(lines, _BOXED)
    if not items:
        items, others = _items(lines, _PLAIN)
    if not items:
        raise UsageError(f"{name} has no checklist items. Write each step as `- [ ] Title`, outside any code fence.")
    for number, item, _body in items:
        if not (item["title"] or "").strip():
            raise UsageError(f"{name}:{number}: the item has no title. Give it one, or remove it.")
    proposals = [_proposal(item["title"], body) for _number, item, body in items]
    ticked = sum(item["box"] in ("x", "X") for _number, item, _body in items)
    skipped = [number for number in others if _PLAIN.match(lines[number - 1]) or _STRAY_BOX.match(lines[number - 1])]
    return Checklist(proposals, ticked, skipped)


def _with_plain_indent(line: str) -> str:
    """Return the line with ordinary spaces in place of any odd ones in its indentation."""
    text = _LEADING_SPACE.sub("", line, count=1)
    indent = re.sub(f"[{_INVISIBLE}]", "", line[: len(line) - len(text)])
    return re.sub(r"[^\t]", " ", indent) + text


def _items(lines: Sequence[str], pattern: re.Pattern[str]) -> tuple[list[_Item], list[int]]:
    """Return the items, and the numbers of the other lines, except those in a closed code fence or comment."""
    items: list[_Item] = []
    others: list[int] = []
    hidden: list[int] = []  # The lines of the fence or comment that is open.
    at, fence, in_comment = 0, "", False
    while at < len(lines):
        line, at = lines[at], at + 1
        if in_comment or (not fence and line.lstrip().startswith("<!--")):
            in_comment = "-->" not in line
        elif not (fence := _fence_after(line, fence)):
            if item := pattern.match(line):
                first = at
                while at < len(lines) and (not lines[at].strip() or _indent(lines[at]) > _indent(line)):
                    at += 1
                items.append(_Item(first, item, lines[first:at]))
            else:
                others.append(at)
        if fence or in_comment:
            hidden.append(at)
        else:
            hidden.clear()
    return items, others + hidden


def _fence_after(line: str, fence: str) -> str:
    if fence:
        return "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
    return opening[1] if (opening := _FENCE.match(line)) else ""


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def _with_checks_lines(text: str) -> Iterator[tuple[str, re.Match[str] | None]]:
    fence = ""
    for line in text.split("\n"):
        fence = _fence_after(line, fence)
        yield line, None if fence else _CHECKS.fullmatch(line)


def _proposal(title: str, body: Sequence[str]) -> NewStep:
    lines, checks = [], []
    for line, named in _with_checks_lines(textwrap.dedent("\n".join(body))):
        if named and not named[1]:
            checks += [name for part in named[2].split(",") if (name := one_line(part).strip("`"))]
        else:
            lines.append(line.replace("\\:", ":", 1) if named else line)
    return NewStep(_NOTE.sub("", title.strip()), "\n".join(lines), checks)


def write(steps: Sequence[Step]) -> str:
    """Flat, since nested items would be read as a requirement. Dropped and sizing steps are no work to carry over."""
    return "".join(_item(step) for step in steps if step.status != "dropped" and not step.sizes)


def _item(step: Step) -> str:
    names = check_names(step)
    # A requirement's own line that reads like the list of checks is escaped.
    body = [f"Checks: {', '.join(names)}"] * bool(names) + [
        line.replace(":", "\\:", 1) if named else line for line, named in _with_checks_lines(step.requirement)
    ]
    note = f"step {step.id}, {step.status}" + f", part of {step.parent}" * bool(step.parent)
    text = textwrap.indent("\n".join(body).rstrip(), "  ")
    return f"- [{'x' if step.status == 'done' else ' '}] {step.title} <!-- {note} -->\n" + f"{text}\n" * bool(text)
