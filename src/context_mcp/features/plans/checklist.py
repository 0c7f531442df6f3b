"""Read steps from a Markdown checklist, and write a plan as one."""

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
_CHECKS = re.compile(r"(?:[-*+]\s)?checks?(?P<escape>\\*):(?P<names>.*)", re.IGNORECASE)
_NOTE = re.compile(r"<!-- step \d+[^<>]*-->$")


class Checklist(NamedTuple):
    """The steps that a checklist holds, and how many of them were ticked."""

    new_steps: list[NewStep]
    ticked: int
    skipped: list[int]  # The numbers of the lines that look like items, and are part of no step.


class _Item(NamedTuple):
    """A list item: the number of its line, the match of that line, and its body."""

    number: int
    line: re.Match[str]
    body: Sequence[str]  # All that is indented beneath it.


def read(text: str, name: str) -> Checklist:
    """Parse a checklist. Its items with a box are the steps; if none has a box, all list items are.

    Raises UsageError, naming the file `name`, if there is no item or one has no title.
    """
    lines = [_with_plain_indent(line) for line in re.split(r"\r\n|[\n\r\x85\u2028\u2029]", text)]
    items, others = _items(lines, _BOXED)
    if not items:
        items, others = _items(lines, _PLAIN)
    if not items:
        raise UsageError(f"{name} has no checklist items. Write each step as `- [ ] Title`, outside any code fence.")
    for number, item, _body in items:
        if not (item["title"] or "").strip():
            raise UsageError(f"{name}:{number}: the item has no title. Give it one, or remove it.")
    new_steps = [_new_step(item["title"], body) for _number, item, body in items]
    ticked = sum(item["box"] in ("x", "X") for _number, item, _body in items)
    skipped = [number for number in others if _PLAIN.match(lines[number - 1]) or _STRAY_BOX.match(lines[number - 1])]
    return Checklist(new_steps, ticked, skipped)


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
    fence = ""
    in_comment = False
    at = 0
    while at < len(lines):
        line = lines[at]
        at += 1  # Now the number of this line, and the index of the next.
        if in_comment or (not fence and line.lstrip().startswith("<!--")):
            in_comment = "-->" not in line
        else:
            fence = _fence_after(line, fence)
            if not fence:
                if item := pattern.match(line):
                    body = _indented_beneath(lines, at - 1)
                    items.append(_Item(at, item, body))
                    at += len(body)
                else:
                    others.append(at)
        if fence or in_comment:
            hidden.append(at)
        else:
            hidden.clear()
    return items, others + hidden


def _indented_beneath(lines: Sequence[str], index: int) -> Sequence[str]:
    """Return the blank or further indented lines that follow the line at `index`."""
    indent = _indent(lines[index])
    end = index + 1
    while end < len(lines) and (not lines[end].strip() or _indent(lines[end]) > indent):
        end += 1
    return lines[index + 1 : end]


def _fence_after(line: str, fence: str) -> str:
    """Return the marker of the code fence that is open after `line`, given the one open before it. Empty for none."""
    if fence:
        is_closing = line.strip().startswith(fence) and not line.strip().strip(fence[0])
        return "" if is_closing else fence
    opening = _FENCE.match(line)
    return opening[1] if opening else ""


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].expandtabs(4))


def _with_checks_lines(text: str) -> Iterator[tuple[str, re.Match[str] | None]]:
    """Yield each line, with its match if it is a `Checks:` line outside a code fence."""
    fence = ""
    for line in text.split("\n"):
        fence = _fence_after(line, fence)
        yield line, None if fence else _CHECKS.fullmatch(line)


def _new_step(title: str, body: Sequence[str]) -> NewStep:
    """Make a step of an item. Its body is the requirement, except for the lines that name checks."""
    lines, checks = [], []
    for line, checks_line in _with_checks_lines(textwrap.dedent("\n".join(body))):
        if checks_line is None:
            lines.append(line)
        elif checks_line["escape"]:
            lines.append(line.replace("\\:", ":", 1))
        else:
            names = [one_line(name).strip("`") for name in checks_line["names"].split(",")]
            checks += [name for name in names if name]
    return NewStep(_NOTE.sub("", title.strip()), "\n".join(lines), checks)


def write(steps: Sequence[Step]) -> str:
    """Return the steps as a checklist that `read` accepts, without dropped steps and sizing steps.

    The list is flat, because a nested item would be read as part of a requirement.
    """
    return "".join(_item(step) for step in steps if step.status != "dropped" and not step.splits_step_id)


def _item(step: Step) -> str:
    body = []
    if names := check_names(step):
        body.append(f"Checks: {', '.join(names)}")
    for line, checks_line in _with_checks_lines(step.requirement):
        # A requirement's own line that reads like the list of checks is escaped.
        body.append(line.replace(":", "\\:", 1) if checks_line else line)
    note = f"step {step.id}, {step.status}"
    if step.parent:
        note += f", part of {step.parent}"
    tick = "x" if step.status == "done" else " "
    heading = f"- [{tick}] {step.title} <!-- {note} -->\n"
    text = textwrap.indent("\n".join(body).rstrip(), "  ")
    return f"{heading}{text}\n" if text else heading
