"""Write a trigger where a document's routes are declared, in the style that is there."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from context_mcp.tree.conventions import is_guide
from context_mcp.tree.editing import TextFile
from context_mcp.tree.parsing import front_matter, list_items
from context_mcp.tree.parsing.prose import plain
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.snapshot import Tree

_KEY = re.compile(r"(\s*(?:triggers|trigger_phrases)\s*[:=]\s*)(.*?)(\s+#.*|\s*)$")
_ITEM = re.compile(r"(\s*-\s+)([\"']?)")
_ARROW = re.compile(r"\s*(?:→|⇒|⟶|➜|➔|-{1,2}>|=>)")
_LAST_QUOTED = re.compile(r".*([\"“「«])[^\"“”「」«»]+([\"”」»])")
_MOST_ENTRIES = 2


class Spot(NamedTuple):
    path: str
    entry: Reference | None = None  # None for front matter.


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
