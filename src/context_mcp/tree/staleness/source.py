"""Say which names the code holds: on disk now, or at a commit.

Names are compared by their keys, since a flag `--cache-dir` is often defined by a field `cache_dir`.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.git import GitError, read_blobs, run_git
from context_mcp.base.redaction import is_secret_file
from context_mcp.tree import conventions
from context_mcp.tree.code_names import key_of
from context_mcp.tree.listing import Listing
from context_mcp.tree.reading import read_bytes

_LARGEST_FILE_BYTES = 4_000_000
LARGEST_DEFINING_BYTES = 1_000_000
_WORD_BYTES = bytes(byte if byte < 128 and chr(byte).isalnum() else 32 for byte in range(256)).lower()
_NOT_OURS = re.compile(
    r"(?:^|/)(?:vendor|vendored|third[-_]party|node_modules|dist|generated)/|\.min\.js$|\.d\.ts$|[.-]lock\.|\.gen\."
)
_OTHER_CODE = re.compile(r"\.(?:scala|exs?|erl|hs|ml|lua|dart|zig|m|mm|hpp|pl|r|jl|clj|proto|bash|pyi)$", re.I)
_MODIFIERS = r"(?:(?:pub(?:\(\w+\))?|public|protected|private|export|static|readonly|async|abstract|final|get)\s+)"
# Each is the text before and after a name, on a line that defines it.
_DEFINITIONS = (
    (r"\b(?:def|fn|func|function\*?|class|struct|enum|trait|interface|record|define)\s+(?:\([^()]*\)\s*)?", r"\b"),
    (rf"^{_MODIFIERS}*(?:const|let|static|var|val|type)\s+", r"\b"),
    (rf"^\s*{_MODIFIERS}+(?:[\w<>\[\]]+\s+)?", r"\s*[:=(<?]"),
    (r"^", r"\s*[:=]"),
    (r"^\s+", r"(?:<.*>)?\(.*\)(?::.*)? \{$"),  # A method.
    (r"^\s+", r"\??: [\w\[\]<>|. ]+(?:;| = .*)$"),  # A field with a type.
    (r"""\b(?:name|long|alias|env)\s*[:=]\s*["']""", r"""["']"""),
)
_VARIABLE = (r"""(?:env\w*[.(\[]|environ\.get\(|env::var(?:_os)?\(|Getenv\()["']?""", r"\b")
_FLAG = (r"""(?:option|argument|arg|flag|case|===?|includes|startsWith)\w*[\s(]*(?:["']-\w["'], )?["'](?:-\w, )?""", "")


class Definition(NamedTuple):
    """Where the code defines a name."""

    path: str
    spelling: str  # As the code writes it.
    line: str


def _words(content: bytes, joiners: bytes = b"_-") -> list[bytes]:
    """Return the key of every word in a file. Lines repeat often, and each is split only once."""
    return b" ".join(set(content.split(b"\n"))).translate(_WORD_BYTES, joiners).split()


def example_folder(path: str) -> str:
    """Return the folder of examples that holds a path, or ""."""
    found = re.match(r"(?:.*/)?(?:examples?|demos?|samples?|playground|snippets|docs?[-_](?:src|code))(?=/)", path)
    return found[0] if found else ""


def is_ignored(listing: Listing, path: str) -> bool:
    """Whether the walk found that git ignores a path, or a folder above it."""
    return not listing.ignored.isdisjoint((path, *conventions.folders_above(path)))


def keys_on_disk(root: str, paths: Iterable[str], wanted: set[str]) -> set[str]:
    """Return the keys among `wanted` that some of these files hold."""
    missing = {key.encode() for key in wanted}
    for path in paths:
        if not missing:
            break
        with suppress(ContextError):
            content = read_bytes(root, path, _LARGEST_FILE_BYTES)
            missing.difference_update(_words(content), _words(content, b"_"))  # A hyphen may also be a minus.
    return wanted - {key.decode() for key in missing}


def ignored_by_rules(root: str, paths: Iterable[str]) -> set[str]:
    """Return the paths that git's rules now ignore, whether or not the files exist."""
    listed = "".join(f"./{path}\0" for path in paths)
    try:
        output = run_git(root, "check-ignore", "--no-index", "-z", "--stdin", stdin=listed) if listed else ""
    except GitError:  # It also fails when it matches nothing.
        return set()
    return {path.removeprefix("./") for path in output.split("\0") if path}


class PastSource:
    """The project's own code at any commit, searched for a fixed set of keys. Each version of a file is read once.

    Tests are left out, since a document rarely means a name that only a test had. The methods raise GitError.
    """

    def __init__(self, listing: Listing, keys: Iterable[str]) -> None:
        self._listing = listing
        self._keys = {key.encode() for key in keys}
        self._is_source: dict[str, bool] = {}
        self._lines: dict[str, dict[str, list[tuple[str, str]]]] = {}  # By blob and key: each spelling and its line.
        self._holders: dict[str, list[tuple[str, str]]] = {}  # By commit: each path and blob that has any key.

    def uses(self, commit: str, name: str) -> list[Definition]:
        """Return the lines that held a name at a commit, whether they define it or not."""
        if commit not in self._holders:
            self._holders[commit] = self._read(commit)
        return [
            Definition(path, spelling, line)
            for path, blob in self._holders[commit]
            for spelling, line in self._lines[blob].get(key_of(name), ())
        ]

    def definition(self, commit: str, name: str) -> Definition | None:
        """Return where a name was defined at a commit. None if the code only used it, as it would a library's."""
        definitions = (use for use in self.uses(commit, name) if _defines(use, name))
        return min(definitions, key=lambda found: bool(example_folder(found.path)), default=None)

    def _read(self, commit: str) -> list[tuple[str, str]]:
        root = self._listing.root
        entries = (entry.partition("\t") for entry in run_git(root, "ls-tree", "-r", "-z", commit).split("\0"))
        blobs = {path: about.rpartition(" ")[2] for about, _, path in entries if about.startswith("100")}
        unseen = blobs.keys() - self._is_source.keys()
        own = {path for path in unseen if _is_own_code(path) and not is_ignored(self._listing, path)}
        own -= ignored_by_rules(root, own)
        self._is_source.update((path, path in own) for path in unseen)
        blobs = {path: blob for path, blob in blobs.items() if self._is_source[path]}
        unread = list(set(blobs.values()) - self._lines.keys())
        self._lines.update((blob, {}) for blob in unread)
        for blob, content in read_blobs(root, unread, LARGEST_DEFINING_BYTES):
            if keys := self._keys.intersection(_words(content)):
                self._lines[blob] = _lines_with(content, keys)
        return [(path, blob) for path, blob in blobs.items() if self._lines[blob]]


def _is_own_code(path: str) -> bool:
    if not (conventions.is_source_code(path) or _OTHER_CODE.search(path)) or path.endswith((".css", ".html")):
        return False
    return not (is_secret_file(path) or conventions.is_test(path) or _NOT_OURS.search(path))


def _lines_with(content: bytes, keys: set[bytes]) -> dict[str, list[tuple[str, str]]]:
    """Return, for each key, the first lines that hold it, each with the spelling there."""
    lines = content.split(b"\n")
    folded = content.translate(None, b"_-").lower()
    found: dict[str, list[tuple[str, str]]] = {}
    for key in keys:
        uses = found[key.decode()] = []
        number = position = 0
        for match in re.finditer(re.escape(key) + rb".*", folded):
            number += folded.count(b"\n", position, match.start())
            position = match.start()
            line = lines[number][:300].decode("utf-8", "replace").rstrip()
            uses += ((word, line) for word in re.findall(r"[\w-]+", line) if key_of(word) == key.decode())
    return found


def _defines(use: Definition, name: str) -> bool:
    """Whether a line defines the name, in a spelling that the document's could stand for."""
    if re.match(r"\s*(?://|/?\*|# |import\b|from\b|use\b)", use.line):
        return False
    is_setting = "-" in name and not use.spelling.isupper()
    if use.spelling != name and not is_setting:
        return False
    shapes = list(_DEFINITIONS)
    if name.isupper():
        shapes.append(_VARIABLE)
    elif name.startswith("--"):
        shapes.append(_FLAG)
    spelling = re.escape(use.spelling)
    return any(re.search(before + spelling + after, use.line) for before, after in shapes)
