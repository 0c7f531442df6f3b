"""Generate a large git repository by recombining the suites' sections. One seed and size always give one tree.

Its vocabulary is the suites' own, so each word is in more sections than it would be in a real tree of this size.
"""

import json
import random
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.documents import document_paths, parse_documents
from benchmarks.suites import Suite
from context_mcp.base.files import digest

_SEED = 1
_SECTIONS = (4, 16)
_FOLDER_SIZE = (3, 21)
_FOLDERS_PER_AREA = 40
_DEEPEST = 5
_MANIFEST_SHARE = 0.15
_README_SHARE = 0.3


class Piece(NamedTuple):
    heading: str
    body: str


class Source(NamedTuple):
    suffix: str
    summary: str
    pieces: list[Piece]


def generated_tree(suites: Sequence[Suite], documents: int, folder: Path) -> Path:
    """The tree of this size in `folder`, made unless it is there already."""
    sources = [list(_sources(suite)) for suite in suites]
    recipe = digest(repr(sources) + Path(__file__).read_text(encoding="utf-8"))[:8]
    root = folder / f"tree-{documents}-{recipe}"
    if not root.exists():
        # An interrupted run must not leave something that passes for a whole tree.
        partial = root.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        _Writer(partial, sources).write(documents)
        _commit(partial)
        partial.rename(root)
    return root


def _sources(suite: Suite) -> Iterator[Source]:
    for document in parse_documents(suite.tree, document_paths(suite.tree)):
        headed = (one for one in document.sections if one.trail and one.trail[-1].strip())
        pieces = [Piece(" ".join(one.trail[-1].split()), document.body(one).strip("\n")) for one in headed]
        if pieces := [piece for piece in pieces if piece.body.strip()]:
            yield Source(Path(document.path).suffix, " ".join(document.summary.split()), pieces)


class _Writer:
    def __init__(self, root: Path, sources: list[list[Source]]) -> None:
        self._root = root
        self._random = random.Random(_SEED)
        self._seen: set[str] = set()
        # A folder keeps to one suite and a document to one markup, as real ones keep to a subject.
        groups = ([one for one in suite if one.suffix == suffix] for suite in sources for suffix in (".md", ".rst"))
        self._groups = [group for group in groups if group]

    def write(self, documents: int) -> None:
        folders: list[Path] = []
        while documents > 0:
            [group] = self._random.choices(self._groups, [len(group) for group in self._groups])
            parents = [one for one in folders[-_FOLDERS_PER_AREA:] if len(one.relative_to(self._root).parts) < _DEEPEST]
            is_top = not parents or len(folders) % _FOLDERS_PER_AREA == 0
            parent = self._root if is_top else self._random.choice(parents)
            folders.append(_unused(parent, self._random.choice(group).pieces[0].heading, ""))
            size = min(documents, self._random.randint(*_FOLDER_SIZE))
            self._fill(folders[-1], group, size)
            documents -= size

    def _fill(self, folder: Path, group: list[Source], size: int) -> None:
        folder.mkdir(parents=True)
        draw = self._random.random()
        has_guide = size > 1 and draw < _MANIFEST_SHARE + _README_SHARE
        entries = []
        for _ in range(size - has_guide):
            source, pieces = self._recombine(group)
            path = _unused(folder, pieces[0].heading, source.suffix)
            path.write_bytes(_render(pieces, source.suffix).encode())
            entries.append(f"- [{pieces[0].heading}]({path.name}): {source.summary}\n")
        if has_guide:
            is_manifest = draw < _MANIFEST_SHARE
            about = self._random.choice(group).summary
            front = f"---\ndescription: {json.dumps(about, ensure_ascii=False)}\n---\n\n" if is_manifest else ""
            text = f"{front}# {folder.name}\n\n{about}\n\n## Documents\n\n{''.join(entries)}"
            (folder / ("EXPERT.md" if is_manifest else "README.md")).write_bytes(text.encode())

    def _recombine(self, group: list[Source]) -> tuple[Source, list[Piece]]:
        """One document's opening, then runs of neighbouring sections from others."""
        for _ in range(1000):
            source, wanted = self._random.choice(group), self._random.randint(*_SECTIONS)
            pieces = source.pieces[:2]
            while len(pieces) < wanted:
                other = self._random.choice(group)
                start = self._random.randrange(len(other.pieces))
                pieces += other.pieces[start : start + min(3, wanted - len(pieces))]
            if (key := digest(repr(pieces))) not in self._seen:
                self._seen.add(key)
                return source, pieces
        raise SystemExit("The suites hold too little text for this many distinct documents. Lower --documents.")


def _unused(folder: Path, heading: str, suffix: str) -> Path:
    # The ending keeps a heading such as "Build" or "Readme" from naming a skipped folder or a guide.
    stem = "-".join(re.findall(r"[a-z0-9]+", heading.lower()))[:32] or "notes"
    number = 1
    while (path := folder / f"{stem}-{number}{suffix}").exists():
        number += 1
    return path


def _render(pieces: list[Piece], suffix: str) -> str:
    blocks = []
    for position, (heading, body) in enumerate(pieces):
        if suffix == ".rst":
            blocks.append(f"{heading}\n{('-' if position else '=') * max(4, len(heading))}\n\n{body}\n")
        else:
            blocks.append(f"{'##' if position else '#'} {heading}\n\n{body}\n")
    return "\n".join(blocks)


def _commit(root: Path) -> None:
    # Housekeeping in the background would compete with the measures.
    settings = "user.name=Benchmark user.email=benchmark@example.invalid commit.gpgsign=false gc.auto=0"
    options = [word for setting in (*settings.split(), "maintenance.auto=false") for word in ("-c", setting)]
    for arguments in (["init", "-q", "-b", "main"], ["add", "-A"], ["commit", "-q", "-m", "Generate"]):
        subprocess.run(["git", *options, *arguments], cwd=root, check=True)
