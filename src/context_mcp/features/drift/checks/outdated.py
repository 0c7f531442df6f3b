"""`outdated`: a file changed materially after the index line that describes it last did."""

import hashlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from context_mcp.base.files import decode
from context_mcp.base.git import git
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.wording import blocks, overlap, words
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.tree import conventions
from context_mcp.tree.conventions import DOCUMENT_SUFFIXES
from context_mcp.tree.parsing.document import Document, parse
from context_mcp.tree.parsing.prose import plain
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.resolver import Target

_NOTICEABLE, _REWRITTEN, _OUTGROWN, _REPLACED = 0.3, 0.5, 2 / 3, 0.8  # Shares of the wording.
_MOSTLY_KEPT = 0.8
_FEWEST_WORDS = 8
_MOST_INDEX_VERSIONS = 50
# Files whose job is to change, so that what an index says of them stays true.
_LIVING = re.compile(
    r"(?:.*[-_ ])?(?:todos?|tasks|progress|status|state|roadmap|backlog|log|journal|memory|inbox|handoff|now"
    r"|active[-_]?context|scratch(?:pad)?)"
)

_MOST_COMMITS = 1000
_BLOBS_PER_CALL = 400  # What a Windows command line holds.
# Along first parents, a merged branch is one change. Finding exact renames reads no content.
_LOG = (
    "log --first-parent --diff-merges=first-parent --root --raw -z --no-abbrev -M100% --relative --format=%h"
    " --no-textconv --no-ext-diff --no-notes --no-color"
).split()
# The one command that prints many blobs, each line labelled, without needing stdin.
_PRINT = (
    "grep --no-textconv --no-color --no-line-number --no-column --no-recurse-submodules --full-name -a -z -G -e ^"
).split()


class Version(NamedTuple):
    age: int  # In commits before the newest.
    blob: str


class _Described(NamedTuple):
    source: str
    reference: Reference
    target: Target
    entry: str  # The whole item or row, as `_gist` gives it.


def find_outdated(context: CheckContext) -> Iterator[Finding]:
    root = context.tree.root
    versions = committed_versions(root)
    if not versions:
        return
    suspects = {index: found for index in _indexes(context) if (found := _suspects(context, index, versions))}
    recent = {index: versions[index][:_MOST_INDEX_VERSIONS] for index in suspects}
    texts = read_blobs(root, (version.blob for found in recent.values() for version in found))
    described_as: dict[_Described, str] = {}
    for index, found in suspects.items():
        ages = _ages({one.entry for one in found}, recent[index], texts)
        # Of several lines about one file, the newest shows when somebody last looked. An uncommitted one is newest.
        newest = {one.target: one for one in sorted(found, key=lambda one: -ages.get(one.entry, -1))}
        for one in newest.values():
            if one.entry in ages:
                blob = blob_at(versions[one.target.path], ages[one.entry])
                if not is_blob(context.text(one.target.path), blob):
                    described_as[one] = blob
    texts = read_blobs(root, described_as.values())
    for one, blob in described_as.items():
        if blob in texts and (finding := _judge(context, one, texts[blob])):
            yield finding


def _indexes(context: CheckContext) -> list[str]:
    tree = context.tree
    leading = {route.source for route in tree.experts.routes} | {expert.manifest for expert in tree.experts}
    guides = (path for path in context.paths if path in leading or conventions.is_guide(path))
    return [path for path in guides if not tree.files[path].standing]


def _suspects(context: CheckContext, index: str, versions: dict[str, list[Version]]) -> list[_Described]:
    """The entries that describe a document which has ever changed."""
    changed = [
        (reference, target)
        for reference, target in (context.links(index) if index in versions else ())
        if reference.entry and (reference.about or reference.label) and target and target.path != index
        if target.path in versions and target.path in context.tree.files and not context.tree.files[target.path].private
        if len(known := versions[target.path]) > 1 or not is_blob(context.text(target.path), known[0].blob)
    ]
    by_line = {line: text for lines, text in blocks(context.text(index)) for line in lines} if changed else {}
    return [
        _Described(index, reference, target, _gist(text))
        for reference, target in changed
        if (text := by_line.get(reference.line)) and _is_subject(reference, text)
    ]


def _is_subject(reference: Reference, text: str) -> bool:
    """Whether an entry is about the file, and is not an instruction that mentions it in passing."""
    if reference.entry != "item" or reference.routing:
        return True
    name = re.escape(plain(reference.label) or reference.target)
    return (
        re.search(rf"^\W*{name}|^[^.:—–]{{1,80}}(?:[:—–(]| -)\s*@?{name}(?:\W*$|\)?\s*[:—–-])", plain(text)) is not None
    )


def _gist(entry: str) -> str:
    """What stays the same when a table is realigned, or a list is wrapped or renumbered."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"^\s*\d+[.)]", "", entry)))


def _ages(entries: set[str], versions: list[Version], texts: dict[str, str]) -> dict[str, int]:
    """How many commits ago each committed entry came to read as it does now."""
    ages: dict[str, int] = {}
    for version in versions:
        entries = entries & {_gist(text) for _, text in blocks(texts.get(version.blob, ""))}
        if not entries:
            break
        ages.update(dict.fromkeys(entries, version.age))
    return ages


def _judge(context: CheckContext, described: _Described, earlier: str) -> Finding | None:
    reference, (path, anchor, _) = described.reference, described.target
    if not anchor and _keeps_most_lines(earlier, context.text(path)):
        return None
    then, now = parse(path, earlier, context.tree.listing.scope.front_matter_bytes), context.document(path)
    before, after = _wording(then, anchor), _wording(now, anchor)
    common = overlap(before, after)
    changed = 1 - common.likeness
    if not before or not after or changed < _NOTICEABLE or max(len(before), len(after)) - common.shared < _FEWEST_WORDS:
        return None
    lost = 1 - common.shared / len(before)
    promised = _stems(words(f"{reference.label} {reference.about}")) & _stems(before)
    if _LIVING.fullmatch(conventions.stem_of(path).lower()) or context.tree.files[path].standing:
        is_plain = False
    elif len(promised - _stems(after)) * 2 > len(promised):  # The file has dropped the entry's own words.
        is_plain = True
    elif not reference.about or conventions.is_index(path):
        is_plain = False
    elif now.description and now.description == then.description:  # Its author says that its purpose is the same.
        is_plain = lost >= _REPLACED
    else:
        is_plain = lost >= _REWRITTEN or (changed >= _OUTGROWN and len(before) >= _FEWEST_WORDS)
    severity: Severity = "warning" if is_plain else "note"
    place = f"{path}#{anchor}" if anchor else path
    message = f"{changed:.0%} of the wording of {place} has changed since this line last did."
    fix = f"Read {place} again, and reword this line to say what it holds now."
    return Finding("outdated", severity, described.source, reference.line, path, message, fix)


def _keeps_most_lines(earlier: str, text: str) -> bool:
    """Settles most edits without parsing either version."""
    kept = set(earlier.split("\n")).intersection(text.split("\n"))
    return sum(map(len, kept)) >= _MOSTLY_KEPT * max(len(earlier), len(text))


def _wording(document: Document, anchor: str) -> list[str]:
    """Of the section that an entry names, or else of the description and the body."""
    if not anchor:
        return words(f"{document.description}\n{document.text[document.front.end :]}")
    at = next((at for at, section in enumerate(document.sections) if section.anchor == anchor.lower()), None)
    return [] if at is None else words("".join(map(document.source, document.family(at))))


def _stems(wording: list[str]) -> set[str]:
    return {word.removesuffix("s")[:6] for word in wording if len(word) > 3 or not word.isascii()}


def committed_versions(root: str) -> dict[str, list[Version]]:
    """Each committed document's versions, newest first, through renames. Empty without git."""
    listed = git(root, "ls-tree", "-r", "-z", "HEAD")
    if not listed:
        return {}
    suffixes = (*DOCUMENT_SUFFIXES, "llms.txt")
    rows = (row.partition("\t") for row in listed.split("\0"))
    earliest = {path: facts.split()[2] for facts, _, path in rows if path.lower().endswith(suffixes)}
    log = git(root, *_LOG, f"-n{_MOST_COMMITS}", "HEAD", "--", *(f":(icase)*{suffix}" for suffix in suffixes))
    if log is None:
        return {}
    versions: dict[str, list[Version]] = {path: [] for path in earliest}
    names = {path: path for path in earliest}  # From a file's name at the time to its name now.
    fields, age = iter(log.split("\0")), -1
    for field in fields:
        if not field.lstrip().startswith(":"):
            age += 1
            continue
        _, _, before, after, status = field.split()
        old_name = next(fields)
        path = names.pop(next(fields), None) if status.startswith("R") else names.get(old_name)
        if path is not None:
            names[old_name], earliest[path] = path, before
            if before != after and after.strip("0"):
                versions[path].append(Version(age, after))
    for path, blob in earliest.items():
        if blob.strip("0"):  # It is older than the commits that were read.
            versions[path].append(Version(sys.maxsize, blob))
    return {path: found for path, found in versions.items() if found}


def blob_at(versions: list[Version], age: int) -> str:
    """The file as it then was, or as it first appeared if that was later."""
    return next((version.blob for version in versions if version.age >= age), versions[-1].blob)


def is_blob(text: str, blob: str) -> bool:
    """False too where line ends or the encoding differ, which costs only a closer look."""
    data = text.encode("utf-8", "replace")
    name = "sha1" if len(blob) == 40 else "sha256"
    return hashlib.new(name, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() == blob


def read_blobs(root: str, blobs: Iterable[str]) -> dict[str, str]:
    """Without those that are empty, or that git cannot give."""
    wanted = sorted(set(blobs))
    lines: dict[str, list[str]] = defaultdict(list)
    for start in range(0, len(wanted), _BLOBS_PER_CALL):
        for row in (git(root, *_PRINT, *wanted[start : start + _BLOBS_PER_CALL], "--") or "").split("\n")[:-1]:
            blob, _, line = row.partition("\0")
            lines[blob].append(line)
    return {blob: decode("\n".join(text).encode("utf-8", "surrogateescape")) for blob, text in lines.items()}
