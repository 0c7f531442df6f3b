"""Write an entry's line after the pattern of a sibling's: a list item, a table row, or a branch of a drawn tree."""

import re

from context_mcp.features.drift.fix.entry_markup import Markup, Sibling, Subject, as_html, locate
from context_mcp.tree.conventions import folder_of, name_of

_CELL_WALL = re.compile(r"(?<!\\)\|(?![^\[\]|]*+\]\])")
_SEPARATOR = r"(?:[:—–→⇒|·]|-{1,2}>|=>|(?<=\s)-{1,2}(?=\s))"
_LEADING = re.compile(rf"(?P<open>(?:<\w+>|[*_\"“])*).*?\w.*?(?P<close>[*_\"”]*\s*{_SEPARATOR}[*_\s]*|[*_\"”]*\s\()")
_TRAILING = re.compile(r"(?P<close>(?:</\w+>|[*_):])*)(?P<gap>\s*(?:[-:—–→⇒|·,(]|=>|(?<=-)>|\s)*)(?P<words>.*)")
_COMMENT = re.compile(r"\s*(?:<!--.*?-->|\{/\*.*?\*/\})")
_ABOUT_COLUMN = re.compile(r"(?i)descri|purpose|about|summary|what|content|cover|when|trigger|task|need|use|scope")
_FILE_COLUMN = re.compile(r"(?i)\W*(?:file|doc|document|page|path|link|read)s?\W*")
_TITLE_COLUMN = re.compile(r"(?i)title|name|topic|subject|decision")


def item_text(markup: Markup, subject: Subject, sibling: Sibling, model: str, *, in_row: bool = False) -> str:
    """What follows a list marker or fills a cell: the mention, with words on whichever side the model has them."""
    model = _COMMENT.sub("", model).strip()
    if (found := locate(model, sibling.reference)) is None:
        return markup.link(subject)
    mention, has_title = markup.mention(subject, sibling, found, in_row=in_row)
    before, after = model[: found.start()], _TRAILING.match(model[found.end() :])
    assert after is not None  # Every group may be empty.
    ending = re.search(r"(?:</\w+>)*$", after["words"])
    tags = ending[0] if ending else ""
    words, closing = after["words"].removesuffix(tags), after["close"]
    has_words = re.search(r"\w", words) is not None
    if leading := _LEADING.fullmatch(before[-400:]):
        said = subject.title if has_words or "**" in leading["open"] else subject.about(beside_title=has_title)
        before = leading["open"] + markup.text(said.removesuffix(".")) + leading["close"]
        has_title = has_title or said == subject.title
    elif re.search(r"\w", re.sub(r"<\w+>", "", before)):  # A sentence about the sibling is no pattern to follow.
        return f"{mention} — {markup.text(subject.about(beside_title=has_title))}"
    if not has_words:
        return before + mention + closing + ("." if words == "." else "") + tags
    about = markup.text(subject.about(beside_title=has_title))
    if "(" in after["gap"]:
        about = about.removesuffix(".") + ")"
    elif words.endswith(".") and about[-1:] not in ".!?…":
        about += "."
    return before + mention + closing + (after["gap"] or " ") + (as_html(about) if tags else about) + tags


def row(markup: Markup, subject: Subject, sibling: Sibling, model: str, header: str, ordinal: int) -> str:
    """Cells that only a person can fill, such as an owner or a status, stay empty."""
    opening, cells, closing = _cells(_COMMENT.sub("", model))
    headings = [*_cells(header)[1], *[""] * len(cells)]
    place = next((at for at, cell in enumerate(cells) if locate(cell, sibling.reference)), 0)
    others = [at for at in range(len(cells)) if at != place]
    titled = next((at for at in others if _TITLE_COLUMN.search(headings[at])), None)
    others = [at for at in others if at != titled]
    wordy = [at for at in others if len(cells[at].split()) > 1 or (len(cells) == 2 and not cells[at].strip().isdigit())]
    longest = max(wordy, key=lambda at: len(cells[at].strip()), default=None)
    about = next((at for at in others if _ABOUT_COLUMN.search(headings[at])), longest)
    texts = {at: str(ordinal) for at in others if headings[at].strip() == "#"}
    texts[place] = item_text(markup, subject, sibling, cells[place], in_row=True)
    if titled is not None:
        texts[titled] = markup.text(subject.title if about is not None or others else subject.about(beside_title=False))
    if about is not None:
        has_title = any(markup.text(subject.title) in text for text in texts.values())
        texts[about] = markup.text(subject.about(beside_title=has_title))
    widths = zip(map(len, cells), map(len, headings), strict=False)
    is_aligned = "  " in model + header and all(ours == theirs for ours, theirs in widths)
    pad = " " if " |" in model or "| " in model else ""
    filled = (f"{pad}{texts.get(at, '')}{pad}".ljust(len(cell) * is_aligned) for at, cell in enumerate(cells))
    line = "|".join(filled)
    return (opening + (line if "|" in opening else line.lstrip()) + closing).rstrip()


def lists_files(header: str) -> bool:
    return "|" in header and any(map(_FILE_COLUMN.fullmatch, _cells(header)[1]))


def first_row(markup: Markup, subject: Subject, header: str) -> str:
    """A row of a table that has only its header to follow."""
    opening, headings, closing = _cells(header)
    place = next(at for at, heading in enumerate(headings) if _FILE_COLUMN.fullmatch(heading))
    about = next((at for at, heading in enumerate(headings) if at != place and _ABOUT_COLUMN.search(heading)), None)
    texts = {place: markup.link(subject), about: markup.text(subject.about(beside_title=True))}
    pad = " " if " |" in header or "| " in header else ""
    line = "|".join(f"{pad}{texts.get(at, '')}{pad}" for at in range(len(headings)))
    return (opening + line + closing).strip()


def branch(markup: Markup, subject: Subject, sibling: Sibling, model: str) -> str:
    """A line of a drawn tree, which is in a code block and so needs no escaping."""
    found = re.search(rf"([\w.@+/-]*{re.escape(name_of(sibling.path))})/?(?:(\s+)([#←<—–/-]*\s*)\S)?", model)
    if found is None:
        return ""
    name = markup.relative(subject.path, folder_of(sibling.path.removesuffix(found[1]) + "x"))
    line = model[: found.start()].replace("└", "├").replace("`--", "|--") + name
    if found[2]:
        line = f"{line} ".ljust(found.end(2)) + ("" if found[3] else " ") + found[3] + subject.about(beside_title=False)
    return markup.encodable(line)


def _cells(line: str) -> tuple[str, list[str], str]:
    """What stands before a row's cells, the cells, and what stands after them."""
    body = line.strip(" \t>") if line.rstrip().endswith("|") else line.lstrip(" \t>").rstrip()
    opening = line[: line.index(body)] + ("|" if body.startswith("|") else "")
    closing = "|" if body.endswith("|") and not body.endswith("\\|") else ""
    return opening, _CELL_WALL.split(body.removeprefix("|").removesuffix(closing)), closing
