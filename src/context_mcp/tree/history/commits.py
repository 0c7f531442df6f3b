"""Ask git what some commits changed. Git is asked only for objects, so none of the repository's programs can run."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from context_mcp.base.errors import UnreadableError
from context_mcp.base.files import decode
from context_mcp.base.git import ignored_among, read_blobs, run_git
from context_mcp.base.hidden_characters import one_line
from context_mcp.base.redaction import is_secret_file, redact
from context_mcp.tree import conventions
from context_mcp.tree.formats import is_editable, syntax_of
from context_mcp.tree.parsing.document import parse
from context_mcp.tree.parsing.prose import plain
from context_mcp.tree.parsing.sections import slug
from context_mcp.tree.reading import as_served

# A commit that changes more than this is a sweep, such as a reformatting, and says nothing of what belongs together.
MOST_FILES = 40
MOST_SECTIONS = 10
_MOST_DOCUMENTS_COMPARED = 40  # A reorganisation up to this size is still searched for sections that moved.
_MOST_RENAMES = 10_000  # Of one commit, which bounds what is kept of it.
_LARGEST_DOCUMENT_BYTES = 200_000  # Anything larger is generated.
_LATEST_TIME = 2**62  # Git accepts dates that SQLite cannot hold.

_LOG = (
    "log --stdin --no-walk=unsorted --raw -z --no-abbrev --no-renames --relative --no-notes --no-color --no-ext-diff"
    " --no-textconv --encoding=UTF-8 --format=%x01%H%x20%ct%x20%s"
).split()
_MARKDOWN_MARK = re.compile(r"\n(?: {0,3}(`{3,}|~{3,})(.*)|#{1,6}[ \t]+(.*)|(?:==+|--+)[ \t]*(?=\n))")
_FRONT_MATTER = re.compile(r"\n(---|\+\+\+)[ \t]*\n.*?\n\1[ \t]*(?=\n)", re.S)
_UNDERLINED = re.compile(r"\n(\S.*)\n([-=~^*#+\"'`])\2{2,}[ \t]*(?=\n)")
_EXPLICIT_ID = re.compile(r"\{:?\s*#([^\s{}]+)[^{}]*\}\s*$")

SectionName = tuple[str, str]  # A document's path, and an anchor.


class Commit(NamedTuple):
    """What one commit did. All of it is plain data, since it is cached with `marshal`."""

    time: int
    subject: str
    files: list[str]  # Those that are not documents. Empty for a sweep.
    sections: list[SectionName]  # Those that it wrote or changed. Empty for a sweep.
    renames: list[tuple[str, str]]
    section_moves: list[tuple[SectionName, SectionName]]


class _Change(NamedTuple):
    path: str
    old_blob: str  # Empty for a new file.
    new_blob: str  # Empty for a deleted one.


def read_commits(root: str, ids: Sequence[str]) -> dict[str, Commit]:
    """Return what each of these commits changed under `root`. Raises GitError.

    A document that git now ignores is not read. It may have been committed once, by mistake.
    """
    logged = _log(root, ids)
    paths = {change.path for *_, changes in logged for change in changes}
    documents = set(filter(conventions.is_document, paths))
    secret = set(filter(is_secret_file, paths))
    readable = {path for path in documents - secret if not conventions.is_changelog(path)}
    readable -= ignored_among(root, readable)
    compared = {commit_id: _documents_to_compare(changes, readable) for commit_id, _, _, changes in logged}
    outlines = _outlines(root, (change for changes in compared.values() for change in changes))
    found = {}
    for commit_id, time, subject, changes in logged:
        renames = _renames([change for change in changes if change.path not in secret])[:_MOST_RENAMES]
        sections, moves = _compare(compared[commit_id], dict(renames), outlines)
        written = (change.path for change in changes if change.new_blob)
        files = [path for path in written if path not in documents and path not in secret]
        is_sweep = len(files) > MOST_FILES
        if is_sweep or len(sections) > MOST_SECTIONS:
            sections = []
        subject = one_line(redact(subject[:300])) if sections else ""
        found[commit_id] = Commit(time, subject, [] if is_sweep else files, sections, renames, moves)
    return found


def _log(root: str, ids: Sequence[str]) -> list[tuple[str, int, str, list[_Change]]]:
    """Return each commit's id, time, subject and changes."""
    fields = iter(run_git(root, *_LOG, stdin="\n".join(ids) + "\n").split("\0"))
    logged = []
    changes: list[_Change] = []
    for field in fields:
        if field.startswith("\x01"):
            commit_id, time, subject = field[1:].split(" ", 2)
            changes = []
            logged.append((commit_id, min(int(time or 0), _LATEST_TIME), subject, changes))
        elif field.strip():
            _, _, old_blob, new_blob, kind = field.split()
            path = next(fields)
            if path.isprintable():
                changes.append(_Change(path, "" if kind == "A" else old_blob, "" if kind == "D" else new_blob))
    return logged


def _renames(changes: list[_Change]) -> list[tuple[str, str]]:
    """Pair deleted files with new ones: by the same content, or else by the longest end of their paths that is unique.

    Git's own search for similar content would have to read the source code, and takes several times as long.
    """
    gone = [change for change in changes if not change.new_blob]
    came = [change for change in changes if not change.old_blob] if gone else []
    keys: list[Callable[[_Change], object]] = [
        lambda change: change.old_blob or change.new_blob,
        lambda change: tuple(change.path.split("/")[-3:]),
        lambda change: tuple(change.path.split("/")[-2:]),
        lambda change: conventions.name_of(change.path),
        lambda change: (conventions.folder_of(change.path), change.path.rpartition(".")[2]),
    ]
    renames = []
    for key in keys if came else ():
        groups: dict[object, tuple[list[_Change], list[_Change]]] = defaultdict(lambda: ([], []))
        for change in gone:
            groups[key(change)][0].append(change)
        for change in came:
            groups[key(change)][1].append(change)
        gone, came = [], []
        for old, new in groups.values():
            if len(old) == len(new) == 1:
                renames.append((old[0].path, new[0].path))
            else:
                gone += old
                came += new
    return renames


def _documents_to_compare(changes: list[_Change], readable: set[str]) -> list[_Change]:
    documents = [change for change in changes if change.path in readable]
    return documents if len(documents) <= _MOST_DOCUMENTS_COMPARED else []


def _outlines(root: str, changes: Iterable[_Change]) -> dict[str, dict[str, int]]:
    """Return, for each version of a document, a hash of each section's text by its anchor. Large ones are left out."""
    paths = {blob: change.path for change in changes for blob in (change.old_blob, change.new_blob) if blob}
    blobs = read_blobs(root, list(paths), _LARGEST_DOCUMENT_BYTES)
    return {
        blob: _section_hashes(paths[blob], decode(data))
        if is_editable(paths[blob])
        else _parsed_hashes(paths[blob], data)
        for blob, data in blobs
    }


def _parsed_hashes(path: str, data: bytes) -> dict[str, int]:
    """Do as `_section_hashes` does for a format other than Markdown and reStructuredText, with its own scanner."""
    try:
        document = parse(path, decode(as_served(path, data)), _LARGEST_DOCUMENT_BYTES)
    except UnreadableError:  # This version of a notebook is broken.
        return {}
    bodies: dict[str, str] = {}
    for section in document.sections:
        anchor = section.anchor.partition("~")[0]
        bodies[anchor] = bodies.get(anchor, "") + "".join(document.body(section).split())
    return {anchor: hash(body) if body else 0 for anchor, body in bodies.items()}


def _section_hashes(path: str, text: str) -> dict[str, int]:
    """Return a hash of each section's text, by its anchor. Reflowing a paragraph does not change it.

    The real parser would take ten times as long over thousands of versions, so this only looks for headings.
    """
    text = f"\n{text}\n"
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    hashes: dict[str, int] = {}
    anchor, start = "", 0
    for heading_start, heading_end, title in (*_headings(path, text), (len(text), len(text), "")):
        body = text[start:heading_start].replace("\n", "").replace(" ", "")
        unique, number = anchor, 0
        while unique in hashes and number < 50:
            number += 1
            unique = f"{anchor}-{number}"
        hashes[unique] = hash(body) if body else 0
        anchor, start = _anchor(title), heading_end
    return hashes


def _headings(path: str, text: str) -> Iterator[tuple[int, int, str]]:
    """Yield each heading's start, end and title."""
    if syntax_of(path) != "markdown":
        yield from ((*match.span(), match[1]) for match in _UNDERLINED.finditer(text))
        return
    front_matter = _FRONT_MATTER.match(text)
    fence = ""
    for match in _MARKDOWN_MARK.finditer(text, front_matter.end() if front_matter else 0):
        marks, after_marks, title = match.groups()
        if fence:
            if marks and marks.startswith(fence) and not after_marks.strip():
                fence = ""
        elif marks:
            fence = "" if "`" in after_marks else marks  # With more backticks on its line, it is a code span.
        elif title is not None:
            yield *match.span(), title
        else:  # An underline, unless the line above it is blank or is not plain text.
            start = text.rfind("\n", 0, match.start())
            title = text[start + 1 : match.start()] if start >= 0 else ""
            if title[:1].strip() and not title.startswith(("#", "- ", "* ", ">", "|", "<", "``", "~~", "--", "==")):
                yield start, match.end(), title


@lru_cache(maxsize=20_000)  # Most headings are the same in every version.
def _anchor(title: str) -> str:
    explicit = _EXPLICIT_ID.search(title[-300:])
    return explicit[1] if explicit else slug(plain(f"_{title[:300]}")[1:].rstrip("# "))


def _compare(
    documents: list[_Change], renames: dict[str, str], outlines: dict[str, dict[str, int]]
) -> tuple[list[SectionName], list[tuple[SectionName, SectionName]]]:
    """Return the sections that a commit wrote or changed, and those that it moved or gave another heading."""
    before: dict[SectionName, int] = {}
    after: dict[SectionName, int] = {}
    for change in documents:
        if all(blob in outlines for blob in (change.old_blob, change.new_blob) if blob):
            path = renames.get(change.path, change.path)
            before |= {(path, anchor): text for anchor, text in outlines.get(change.old_blob, {}).items()}
            after |= {(path, anchor): text for anchor, text in outlines.get(change.new_blob, {}).items()}
    came = [name for name in after if name not in before]
    by_text = {after[name]: name for name in came if after[name]}
    by_anchor = {name[1]: name for name in came if name[1]}
    moves = []
    for old in [name for name in before if name not in after]:
        new = by_text.get(before[old]) or by_anchor.get(old[1])
        if new and new not in before:
            moves.append((old, new))
            before[new] = before[old]
    return [name for name, text in after.items() if text and text != before.get(name)], moves
