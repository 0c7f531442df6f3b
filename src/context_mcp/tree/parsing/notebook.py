"""Write a Jupyter notebook as Markdown, and scan that. The notebook's JSON itself is never indexed or served."""

import json
import re
from typing import Any

from context_mcp.tree.outline import Outline
from context_mcp.tree.parsing import markdown

_FENCE = re.compile(r"^ {0,3}(`{3,}(?=[^`\n]*$)|~{3,})(.*)$", re.M)


def as_markdown(text: str) -> str:
    """Return a notebook's cells in order, with a blank line between them: Markdown as it is, and code in fences.

    Outputs, attachments and empty cells are left out. Raises ValueError, with the cause, if `text` is no notebook.
    """
    notebook = _load(text)
    language = _language(notebook)
    written = []
    for number, cell in enumerate(_cells(notebook), 1):
        source = _source(cell, number)
        if not source.strip():
            continue
        kind = cell.get("cell_type")
        if kind == "markdown":
            written.append(_with_fence_closed(source))
        elif kind == "heading":  # Before version 4 of the format.
            level = cell["level"] if cell.get("level") in range(1, 7) else 1
            written.append(f"{'#' * int(level)} {source}")
        elif kind == "raw" and not written and source.startswith("---\n"):  # Front matter, as Quarto keeps it.
            written.append(source)
        else:
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`{3,}", source))])
            written.append(f"{fence}{language if kind == 'code' else 'raw'}\n{source}\n{fence}")
    return "\n\n".join(written) + "\n"


def scan(text: str, body_start: int) -> Outline:
    """Return the outline of a text from `as_markdown`, whose body starts at the offset `body_start`."""
    outline = markdown.scan(text, body_start)
    for heading in outline.headings:  # Jupyter's own anchors keep letter case and punctuation.
        outline.anchors.setdefault(heading.title.replace(" ", "-"), heading.line)
    return outline


def _load(text: str) -> dict[str, Any]:
    if not text.strip():
        raise ValueError("the file is empty")
    try:
        notebook = json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        if text.startswith("version https://git-lfs"):
            raise ValueError("it is a Git LFS pointer, which `git lfs pull` replaces") from None
        if text.startswith("<<<<<<<", error.pos):
            raise ValueError(f"it has a merge conflict at line {error.lineno}") from None
        raise ValueError(f"its JSON breaks at line {error.lineno} ({error.msg.removesuffix(' at')})") from None
    except RecursionError:
        raise ValueError("its JSON is nested too deeply") from None
    return notebook if isinstance(notebook, dict) else {}


def _cells(notebook: dict[str, Any]) -> list[Any]:
    sheets = notebook.get("worksheets")  # Before version 4 of the format.
    holder = sheets[0] if isinstance(sheets, list) and sheets and isinstance(sheets[0], dict) else notebook
    cells = holder.get("cells")
    if not isinstance(cells, list):
        raise ValueError("it has no list of `cells`")
    return cells


def _source(cell: Any, number: int) -> str:
    """Return a cell's text, which the format keeps as one string or as a list of lines."""
    source = (cell.get("source") or cell.get("input") or "") if isinstance(cell, dict) else None
    if isinstance(source, list) and all(isinstance(line, str) for line in source):
        source = "".join(source)
    if not isinstance(source, str):
        raise ValueError(f"the `source` of cell {number} is not text")
    return re.sub(r"\r\n?", "\n", source).rstrip().lstrip("\n")


def _language(notebook: dict[str, Any]) -> str:
    metadata = notebook.get("metadata")
    for table, key in (("language_info", "name"), ("kernelspec", "language")):
        values = metadata.get(table) if isinstance(metadata, dict) else None
        name = values.get(key) if isinstance(values, dict) else None
        if isinstance(name, str) and re.fullmatch(r"[\w+#-]{1,30}", name):
            return name.lower()
    return "python"


def _with_fence_closed(source: str) -> str:
    """Return a cell with its last code block closed. In a notebook, an open one ends with its cell."""
    open_marks = ""
    for marks, rest in _FENCE.findall(source):
        if not open_marks:
            open_marks = marks
        elif marks.startswith(open_marks) and not rest.strip():
            open_marks = ""
    return f"{source}\n{open_marks}" if open_marks else source
