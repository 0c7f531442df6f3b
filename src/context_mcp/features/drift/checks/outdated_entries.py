"""The `outdated` check: a document changed materially after the index line that describes it last did.

The first half of this module compares an entry with its document. The second half reads earlier versions from git,
which is asked only for objects and never for working files, so that no filter of the repository can run.
"""

import hashlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from context_mcp.base.files import decode
from context_mcp.base.git import git
from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.listing_pages import listing_pages
from context_mcp.features.drift.checks.wording import blocks, overlap, words
from context_mcp.features.drift.finding import Finding, Severity
from context_mcp.features.drift.memo import Memo
from context_mcp.tree import conventions
from context_mcp.tree.formats import DOCUMENT_SUFFIXES
from context_mcp.tree.parsing.document import Document, parse
from context_mcp.tree.parsing.prose import plain
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.resolver import Target

# Shares of a document's wording.
_NOTICEABLE = 0.3  # Changed: less than this is not reported.
_REWRITTEN = 0.5  # Gone: a warning.
_OUTGROWN = 2 / 3  # Changed, even if only by additions: a warning.
_REPLACED = 0.8  # Gone: a warning even if the description in the front matter is the same.
_MOSTLY_KEPT = 0.8  # Of its characters, in lines that are unchanged: not looked at further.
_FEW_DROPPED = 1 / 3  # Of the entry's own words: if no more are gone, it still describes the document.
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
    """One committed version of a document. `blob` is git's id of its content."""

    age: int  # In commits before the newest.
    blob: str


class _Described(NamedTuple):
    """An index entry, and the document that it describes."""

    source: str
    reference: Reference
    target: Target
    entry: str  # The whole item or row, as `_gist` gives it.


def find_outdated(context: CheckContext) -> Iterator[Finding]:
    """Yield a finding for each entry whose document has changed much since the entry was written. Needs git."""
    root = context.tree.root
    versions = committed_versions(context.memo)
    if not versions:
        return
    suspects: dict[str, list[_Described]] = {}
    for index in _indexes(context):
        if entries := _suspects(context, index, versions):
            suspects[index] = entries
    recent = {index: versions[index][:_MOST_INDEX_VERSIONS] for index in suspects}
    index_texts = read_blobs(root, (version.blob for found in recent.values() for version in found))

    blob_described: dict[_Described, str] = {}  # The document as it was when its entry last changed.
    for index, entries in suspects.items():
        ages = _ages({described.entry for described in entries}, recent[index], index_texts)
        # Of several lines about one file, the newest shows when somebody last looked. An uncommitted one is newest.
        oldest_first = sorted(entries, key=lambda described: -ages.get(described.entry, -1))
        newest = {described.target: described for described in oldest_first}
        for target, described in newest.items():
            if described.entry in ages:
                blob = blob_at(versions[target.path], ages[described.entry])
                if not is_blob(context.text(target.path), blob):
                    blob_described[described] = blob

    earlier_texts = read_blobs(root, blob_described.values())
    for described, blob in blob_described.items():
        if blob not in earlier_texts:
            continue
        if finding := _judge(context, described, earlier_texts[blob]):
            yield finding


def _indexes(context: CheckContext) -> list[str]:
    """Return the documents whose entries are checked: guides, manifests and routing files that are not demoted.

    An old version is left as it was, and a translation follows its original, so neither is checked.
    """
    tree = context.tree
    leading = {route.source for route in tree.experts.routes} | {expert.manifest for expert in tree.experts}
    leading |= listing_pages(context).keys()
    guides = (path for path in context.paths if path in leading or conventions.is_guide(path))
    return [path for path in guides if not tree.files[path].demotion_reason and not tree.editions.is_secondary(path)]


def _suspects(context: CheckContext, index: str, versions: dict[str, list[Version]]) -> list[_Described]:
    """Return the entries of a committed index that describe a document which has ever changed."""
    if index not in versions:
        return []
    changed = []
    for reference, target in context.links(index):
        is_description = reference.entry and (reference.about or reference.label)
        if is_description and target and target.path != index and _has_changed(context, target.path, versions):
            changed.append((reference, target))
    if not changed:
        return []
    block_at = {line: text for lines, text in blocks(context.text(index)) for line in lines}
    suspects = []
    for reference, target in changed:
        text = block_at.get(reference.line)
        if text and _is_subject(reference, text):
            suspects.append(_Described(index, reference, target, _gist(text)))
    return suspects


def _has_changed(context: CheckContext, path: str, versions: dict[str, list[Version]]) -> bool:
    """Whether a committed, public document has had more than one text, counting the one on disk."""
    files = context.tree.files
    if path not in versions or path not in files or files[path].private:
        return False
    return len(versions[path]) > 1 or not is_blob(context.text(path), versions[path][0].blob)


def _is_subject(reference: Reference, text: str) -> bool:
    """Whether an entry is about the file, and is not an instruction that mentions it in passing."""
    if reference.entry != "item" or reference.routing:
        return True
    name = re.escape(plain(reference.label) or reference.target)
    return (
        re.search(rf"^\W*{name}|^[^.:—–]{{1,80}}(?:[:—–(]| -)\s*@?{name}(?:\W*$|\)?\s*[:—–-])", plain(text)) is not None
    )


def _gist(entry: str) -> str:
    """Return an entry's bare words, which stay the same when it is realigned, wrapped or renumbered."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"^\s*\d+[.)]", "", entry)))


def _ages(entries: set[str], versions: list[Version], texts: dict[str, str]) -> dict[str, int]:
    """Return, for each committed entry, how many commits ago it came to read as it does now."""
    ages: dict[str, int] = {}
    for version in versions:
        entries = entries & {_gist(text) for _, text in blocks(texts.get(version.blob, ""))}
        if not entries:
            break
        ages.update(dict.fromkeys(entries, version.age))
    return ages


def _judge(context: CheckContext, described: _Described, earlier: str) -> Finding | None:
    """Return a finding if the document differs enough from `earlier`, the text that the entry described."""
    reference = described.reference
    path, anchor = described.target.path, described.target.anchor
    if not anchor and _keeps_most_lines(earlier, context.text(path)):
        return None
    then = parse(path, earlier, context.tree.listing.scope.front_matter_bytes)
    now = context.document(path)
    before, after = _wording(then, anchor), _wording(now, anchor)
    common = overlap(before, after)
    changed = 1 - common.likeness
    if not before or not after or changed < _NOTICEABLE or max(len(before), len(after)) - common.shared < _FEWEST_WORDS:
        return None
    lost = 1 - common.shared / len(before)
    promised = _stems(words(f"{reference.label} {reference.about}")) & _stems(before)
    dropped = promised - _stems(after)
    is_same_subject = len(promised) > 1 and len(dropped) <= len(promised) * _FEW_DROPPED
    # A line about such a file tells of its role, which no rewrite changes.
    has_fixed_role = path.lower() in (*conventions.ENTRY_FILES, "readme.md")
    is_living = _LIVING.fullmatch(conventions.stem_of(path).lower())
    if is_living or has_fixed_role or context.tree.files[path].demotion_reason:
        is_likely = False
    elif len(dropped) * 2 > len(promised):  # The file has dropped the entry's own words.
        is_likely = True
    elif not reference.about or conventions.is_index(path) or is_same_subject:
        is_likely = False
    elif now.description and now.description == then.description:  # Its author says that its purpose is the same.
        is_likely = lost >= _REPLACED
    else:
        is_likely = lost >= _REWRITTEN or (changed >= _OUTGROWN and len(before) >= _FEWEST_WORDS)
    severity: Severity = "warning" if is_likely else "note"
    place = f"{path}#{anchor}" if anchor else path
    message = f"{changed:.0%} of the wording of {place} has changed since this line last did."
    fix = f"Read {place} again, and reword this line to say what it holds now."
    return Finding("outdated", severity, described.source, reference.line, path, message, fix)


def _keeps_most_lines(earlier: str, text: str) -> bool:
    """Whether most lines are unchanged. This settles most edits without parsing either version."""
    kept = set(earlier.split("\n")).intersection(text.split("\n"))
    return sum(map(len, kept)) >= _MOSTLY_KEPT * max(len(earlier), len(text))


def _wording(document: Document, anchor: str) -> list[str]:
    """Return the words of the section with this anchor. With no anchor, those of the description and the body."""
    if not anchor:
        return words(f"{document.description}\n{document.text[document.front.end :]}")
    for position, section in enumerate(document.sections):
        if section.anchor == anchor.lower():
            return words("".join(map(document.source, document.family(position))))
    return []


def _stems(wording: list[str]) -> set[str]:
    """Return rough stems of the longer words, so that different forms of a word match."""
    return {word.removesuffix("s")[:6] for word in wording if len(word) > 3 or not word.isascii()}


def committed_versions(memo: Memo) -> dict[str, list[Version]]:
    """Return each committed document's versions, newest first, following renames. Empty without git."""
    listed = memo.history("ls-tree", "-r", "-z", "HEAD")
    if not listed:
        return {}
    suffixes = (*DOCUMENT_SUFFIXES, "llms.txt")
    rows = (row.partition("\t") for row in listed.split("\0"))
    earliest = {path: facts.split()[2] for facts, _, path in rows if path.lower().endswith(suffixes)}
    log = memo.history(*_LOG, f"-n{_MOST_COMMITS}", "HEAD", "--", *(f":(icase)*{suffix}" for suffix in suffixes))
    if log is None:
        return {}
    versions: dict[str, list[Version]] = {path: [] for path in earliest}
    names = {path: path for path in earliest}  # From a file's name at the time to its name now.
    fields = iter(log.split("\0"))
    age = -1
    for field in fields:
        if not field.lstrip().startswith(":"):
            age += 1
            continue
        _, _, before, after, status = field.split()
        old_name = next(fields)
        path = names.pop(next(fields), None) if status.startswith("R") else names.get(old_name)
        if path is not None:
            names[old_name] = path
            earliest[path] = before
            if before != after and after.strip("0"):
                versions[path].append(Version(age, after))
    for path, blob in earliest.items():
        if blob.strip("0"):  # It is older than the commits that were read.
            versions[path].append(Version(sys.maxsize, blob))
    return {path: found for path, found in versions.items() if found}


def blob_at(versions: list[Version], age: int) -> str:
    """Return a file's blob as of `age` commits ago, or its first blob if it is younger than that."""
    return next((version.blob for version in versions if version.age >= age), versions[-1].blob)


def is_blob(text: str, blob: str) -> bool:
    """Whether `text` hashes to this blob. Other line ends or another encoding give False, which is harmless."""
    data = text.encode("utf-8", "replace")
    name = "sha1" if len(blob) == 40 else "sha256"
    return hashlib.new(name, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest() == blob


def read_blobs(root: str, blobs: Iterable[str]) -> dict[str, str]:
    """Return the text of each blob, leaving out those that are empty or that git cannot give."""
    wanted = sorted(set(blobs))
    lines: dict[str, list[str]] = defaultdict(list)
    for start in range(0, len(wanted), _BLOBS_PER_CALL):
        printed = git(root, *_PRINT, *wanted[start : start + _BLOBS_PER_CALL], "--") or ""
        for row in printed.split("\n")[:-1]:
            blob, _, line = row.partition("\0")
            lines[blob].append(line)
    return {blob: decode("\n".join(text).encode("utf-8", "surrogateescape")) for blob, text in lines.items()}
