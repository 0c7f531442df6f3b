"""Put a short name in place of each image that a document holds inline, as a `data:` address.

Such an image costs tens of thousands of tokens, and tells a reader nothing. Documents are parsed, indexed and served
with the names, and keep their line numbers. Only a range of lines is served as it was written.
"""

import re
from typing import NamedTuple

from context_mcp.tree.conventions import is_document

# A name is still one address, so the link, tag or definition around it parses as before.
NAME = re.compile(r"data:[\w.+/-]*;\d+(?:KB|B)-not-shown;page-line-(?P<lines>\d+(?:-\d+)?)-for-its-bytes")

_SHORTEST = 200  # Characters. A shorter address costs little more than its name.
_OPENING = re.compile(r"data:([\w.+-]{1,30}/[\w.+-]{1,80})?((?:;[\w=.+-]{1,60}){0,5}),")
_BASE64 = re.compile(r"(?:[\w+/=%-]|\\n)*+", re.A)
_WRAPPED_BASE64 = re.compile(r"""[\w+/=%-]*+(?:[ \t]*+\n[ \t]*+[\w+/=%-]++)++(?=\s*+["')])""", re.A)
# An image that is text, such as SVG, ends with whatever closes the character before its address.
_TEXT = {
    '"': re.compile(r'[^"\n]*+'),
    "'": re.compile(r"[^'\n]*+"),
    "<": re.compile(r"[^>\n]*+"),
    "(": re.compile(r"(?:[^()\n]++|\([^()\n]*+\))*+"),
}
_UNDELIMITED_TEXT = re.compile(r"\S*+")


class InlineImage(NamedTuple):
    """Where an image's address is in the text as written, and what takes its place."""

    start: int
    end: int
    name: str


def find_images(path: str, text: str) -> list[InlineImage]:
    """Return the inline images of a document, in order, and any other file inlined in base64. A data file has none."""
    if "data:" not in text or not is_document(path):
        return []
    images = []
    line, counted_to, position = 1, 0, 0
    while opening := _OPENING.search(text, position):
        start, position = opening.start(), _end_of_address(text, opening)
        if position - start >= _SHORTEST:
            line += text.count("\n", counted_to, start)
            counted_to = start
            breaks = text.count("\n", start, position)
            lines = f"{line}-{line + breaks}" if breaks else str(line)
            size = f"{(position - start) // 1000}KB" if position - start >= 1000 else f"{position - start}B"
            name = f"data:{opening[1] or ''};{size}-not-shown;page-line-{lines}-for-its-bytes"
            images.append(InlineImage(start, position, name + "\n" * breaks))
    return images


def _end_of_address(text: str, opening: re.Match[str]) -> int:
    if opening[2].endswith(";base64"):
        content = _WRAPPED_BASE64.match(text, opening.end()) or _BASE64.match(text, opening.end())
    elif (opening[1] or "").startswith("image/"):
        before = text[max(0, opening.start() - 1) : opening.start()]
        content = _TEXT.get(before, _UNDELIMITED_TEXT).match(text, opening.end())
    else:
        content = None
    return (content or opening).end()


def named(path: str, text: str) -> str:
    """Return the text of the file at `path` with a name for each inline image. The index's offsets count in this."""
    pieces: list[str] = []
    position = 0
    for image in find_images(path, text):
        pieces += (text[position : image.start], image.name)
        position = image.end
    return "".join([*pieces, text[position:]])
