"""Read a tree with the product's parser, so that every measure means the same by a section."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from context_mcp.base.files import decode
from context_mcp.tree.parsing.document import Document, parse

_FRONT_MATTER_BYTES = 65_536


def document_paths(root: Path) -> list[Path]:
    return sorted(path for pattern in ("*.md", "*.rst") for path in root.rglob(pattern) if path.is_file())


def parse_documents(root: Path, paths: Iterable[Path]) -> Iterator[Document]:
    for path in paths:
        yield parse(path.relative_to(root).as_posix(), decode(path.read_bytes()), _FRONT_MATTER_BYTES)
