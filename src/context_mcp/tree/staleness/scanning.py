"""Scan a root's documents for stale names. As a program, this is the process that `page` and `route` leave behind.

A name is stale if the code lacks it now, and defined it when the document's line was written. Few names are absent,
so only those cost any work in git, and git's answer about a line is kept for as long as HEAD moves forward.
A document without stale names is not looked at again until it, the code or HEAD changes.
"""

import json
import marshal
import os
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from filelock import FileLock, Timeout

from context_mcp.base.errors import ContextError
from context_mcp.base.files import TOO_RECENT, digest, fingerprint, read_cache, write_cache
from context_mcp.base.git import GitError, git, run_git
from context_mcp.base.redaction import is_secret_file
from context_mcp.tree import conventions
from context_mcp.tree.code_names import key_of
from context_mcp.tree.discovery import discover
from context_mcp.tree.history.paths import git_fingerprint
from context_mcp.tree.listing import Listing, Scope
from context_mcp.tree.reading import read_document
from context_mcp.tree.staleness.mentions import Mention, find_mentions
from context_mcp.tree.staleness.removals import (
    DeletedPaths,
    PathSet,
    commits_of_lines,
    meanings,
    removal_of_name,
    tail_of,
    went_to_dependency,
)
from context_mcp.tree.staleness.results import (
    FORMAT,
    Removal,
    Results,
    StaleName,
    cache_file,
    load_results,
    save_results,
)
from context_mcp.tree.staleness.source import PastSource, example_folder, ignored_by_rules, is_ignored, keys_on_disk

_MEMO_FILE = f"stale-memo-{FORMAT}.bin"
_GIT_SECONDS = 60  # After this, the lines that are left wait for the next scan.
_MOST_BLAMING = 250_000  # Documents times commits. Past this, a sample of commits says which names are worth it.
_SAMPLED_COMMITS = 20


@dataclass
class _Memo:
    """What one scan hands to the next. Each document's part is packed by itself, since most are not needed."""

    head: str = ""
    shallow: str = ""  # The fingerprint of git's list of shallow commits.
    documents: dict[str, tuple[str, bytes]] = field(default_factory=dict)  # Each one's fingerprint and mentions.
    source_state: str = ""  # A digest of the source files' fingerprints.
    is_present: dict[str, bool] = field(default_factory=dict)  # For each key that was sought in those files.
    # By document: a removal or None, for each mention of an absent name.
    verdicts: dict[str, bytes] = field(default_factory=dict)
    clean: set[str] = field(default_factory=set)  # The documents that surely have no stale name.
    clean_state: str = ""  # A digest of all that this rests on, apart from their own text.


def scan(listing: Listing, folder: str) -> dict[str, list[StaleName]]:
    """Return the stale names of each document that has any, and save them. `folder` is that of the index.

    Where git gives no history, there are none.
    """
    root = listing.root
    git_print = git_fingerprint(root)
    if not git_print:
        return {}
    names: dict[str, list[StaleName]] = {}
    memo = _Memo()
    with suppress(OSError):
        os.makedirs(cache_file(folder, ""), mode=0o700, exist_ok=True)
    with suppress(EOFError, ValueError, TypeError):
        memo = _Memo(**marshal.loads(read_cache(cache_file(folder, _MEMO_FILE)) or b""))
    with suppress(GitError):
        names = _Scan(listing, memo).run()
        write_cache(cache_file(folder, _MEMO_FILE), marshal.dumps(vars(memo)))
    sources = {stale.removal.source for found in names.values() for stale in found}
    fingerprints = {path: fingerprint(os.path.join(root, path)) for path in sources}
    save_results(folder, Results(names, git_print, fingerprints, time.time()))
    return names


class _Scan:
    """One scan, which brings `memo` up to date. It raises GitError if there is no commit."""

    def __init__(self, listing: Listing, memo: _Memo) -> None:
        self._listing = listing
        self._root = root = listing.root
        self._memo = memo
        shallow_file, self._head = run_git(root, "rev-parse", "--git-path", "shallow", "--verify", "HEAD").splitlines()
        shallow = fingerprint(os.path.join(root, shallow_file))
        is_extended = memo.head == self._head or git(root, "merge-base", "--is-ancestor", memo.head, self._head) == ""
        if not is_extended or shallow != memo.shallow:
            memo.verdicts = {}
        memo.head, memo.shallow = self._head, shallow

        # Git's list also has the files that the configuration excludes, and those that a sparse checkout leaves out.
        entries = run_git(root, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard").split("\0")
        sparse = {entry[2:] for entry in entries if entry.startswith("S ")}
        self._is_sparse = bool(sparse)
        files = sorted({entry[2:] for entry in entries if entry and os.path.lexists(f"{root}/{entry[2:]}")})
        self._code = [
            path
            for path in files
            if not (conventions.is_document(path) or is_secret_file(path) or is_ignored(listing, path))
        ]
        self._present = PathSet([*files, *sparse])
        self._deleted = DeletedPaths(root, self._head, self._present)
        self._blames: dict[str, dict[str, str]] = {}

    def run(self) -> dict[str, list[StaleName]]:
        self._forget_what_changed()
        documents = self._listing.documents - self._listing.private
        mentions = self._mentions(documents)
        examined = self._memo.documents.keys() - self._memo.clean
        present = self._present_keys({key for _, mention in mentions for key in _keys_of(mention)})
        absent = [
            (path, mention)
            for path, mention in mentions
            if (self._lacks_path(path, mention.name) if mention.is_path else present.isdisjoint(_keys_of(mention)))
        ]
        source = PastSource(self._listing, {key_of(mention.name) for _, mention in absent if not mention.is_path})
        packed = self._memo.verdicts
        known: dict[str, Any] = {}
        for path in examined & packed.keys():
            known.update(marshal.loads(packed[path]))
        verdicts: dict[str, dict[str, Any]] = {}
        in_doubt = set()
        unjudged = [(path, mention) for path, mention in absent if _verdict_key(path, mention) not in known]
        with suppress(GitError):
            known.update(dict.fromkeys(self._never_defined(unjudged, source)))
        deadline = time.monotonic() + _GIT_SECONDS
        names: dict[str, list[StaleName]] = {}
        for path, mention in absent:
            key = _verdict_key(path, mention)
            removal = Removal(*known[key]) if known.get(key) else None
            is_final = key in known and self._still_holds(mention, removal)
            if not is_final and time.monotonic() < deadline:
                with suppress(GitError):  # A partial clone may lack what is needed.
                    removal, is_final = self._judge(path, mention, source)
            if is_final:
                verdicts.setdefault(path, {})[key] = known[key] = tuple(removal) if removal else None
            if removal or not is_final:
                in_doubt.add(path)
            if removal and (removal.commit or not self._is_sparse):
                names.setdefault(path, []).append(StaleName(*mention, removal))
        self._memo.verdicts = {path: packed[path] for path in self._memo.clean & packed.keys()}
        self._memo.verdicts.update((path, marshal.dumps(found)) for path, found in verdicts.items())
        self._memo.clean |= examined - in_doubt
        return names

    def _forget_what_changed(self) -> None:
        """Drop from the memo what a change to the code, to HEAD or to the files' names may have made untrue."""
        memo, listing = self._memo, self._listing
        fingerprints = [fingerprint(f"{self._root}/{path}") for path in self._code]
        source_state = digest(repr((self._code, fingerprints)))
        if source_state != memo.source_state:
            memo.is_present = {}
        names = [sorted(paths) for paths in (self._present.paths, listing.folders, listing.ignored, listing.left_out)]
        clean_state = digest(repr((source_state, memo.head, memo.shallow, names)))
        if clean_state != memo.clean_state:
            memo.clean = set()
        is_settled = TOO_RECENT not in fingerprints
        memo.source_state, memo.clean_state = (source_state, clean_state) if is_settled else ("", "")

    def _mentions(self, documents: set[str]) -> list[tuple[str, Mention]]:
        """Return the mentions of those documents that are not known to be clean. Only changed ones are parsed."""
        memo = self._memo
        known, memo.documents = memo.documents, {}
        memo.clean &= documents
        mentions = []
        for path in sorted(documents):
            current = fingerprint(f"{self._root}/{path}")
            last, packed = known.get(path, (TOO_RECENT, b""))
            if current != last or current == TOO_RECENT:
                memo.clean.discard(path)
                try:
                    found = find_mentions(read_document(self._root, path, self._listing.scope))
                except ContextError:
                    continue
                packed = marshal.dumps(list(map(tuple, found)))
            memo.documents[path] = current, packed
            if path not in memo.clean:
                mentions += [(path, Mention(*row)) for row in marshal.loads(packed)]
        return mentions

    def _present_keys(self, wanted: set[str]) -> set[str]:
        """Return those of the keys that any file but a document holds."""
        is_present = self._memo.is_present
        unsought = wanted - is_present.keys()
        found = keys_on_disk(self._root, self._code, unsought)
        is_present.update((key, key in found) for key in unsought)
        return {key for key in wanted if is_present[key]}

    def _lacks_path(self, document: str, written: str) -> bool:
        """Whether nothing is there that the path could mean. An import may write `x` or `x.js` for `x.ts`."""
        if any(os.path.lexists(f"{self._root}/{path}") for path in meanings(document, written)):
            return False
        tail = tail_of(written)
        stem = tail.removesuffix(".js")
        return not any(map(self._present.ending_with, (tail, f"{stem}.ts", f"{stem}.tsx", f"{stem}.js")))

    def _never_defined(self, mentions: list[tuple[str, Mention]], source: PastSource) -> list[str]:
        """Return the verdict keys of the names that no sampled commit defines, if judging them all would be slow.

        Most absent names belong to examples or to other projects. The sample is denser among recent commits.
        """
        named = [(path, mention) for path, mention in mentions if not mention.is_path]
        commits = run_git(self._root, "rev-list", self._head, "--").split() if named else []
        if len({path for path, _ in named}) * len(commits) <= _MOST_BLAMING:
            return []
        steps = range(_SAMPLED_COMMITS)
        sample = [commits[len(commits) * step**2 // _SAMPLED_COMMITS**2] for step in steps]
        return [
            _verdict_key(path, mention)
            for path, mention in named
            if not any(source.definition(commit, mention.name) for commit in sample)
        ]

    def _still_holds(self, mention: Mention, removal: Removal | None) -> bool:
        """Whether an earlier verdict can be used. A file that was renamed may have moved again."""
        return not (mention.is_path and removal and removal.new_name) or removal.new_name in self._present.paths

    def _judge(self, path: str, mention: Mention, source: PastSource) -> tuple[Removal | None, bool]:
        """Return how an absent name went, or None if it is not stale; and whether later commits leave that so."""
        if mention.is_path:
            removal = self._removal_of_path(path, mention)
        elif written := self._commit_of(path, mention):
            removal = removal_of_name(self._root, self._head, source, written, mention.name)
            # Other documents' snippets borrow the names of an example's code, and define them afresh.
            if removal and example_folder(removal.source) not in ("", example_folder(path)):
                removal = None
            if removal and went_to_dependency(self._root, removal, path):
                removal = None
        else:
            return None, False
        return removal, removal is None or bool(removal.commit)

    def _removal_of_path(self, document: str, mention: Mention) -> Removal | None:
        deleted = self._deleted.meant_by(document, mention.name)
        meant = deleted or (mention.name if self._is_plainly_ours(mention) else None)
        if meant is None or is_secret_file(meant) or ignored_by_rules(self._root, [meant, f"{meant}/"]):
            return None
        if deleted is None:
            return Removal("", meant, "", is_recorded=False)
        # A tutorial's `app/main.py` is the reader's file, even if a sample program once had a path that ends so.
        if meant not in meanings(document, mention.name) and example_folder(meant) not in (
            "",
            example_folder(document),
        ):
            return None
        # A short path, such as `src/app.ts`, may be an example that happens to match a file of long ago.
        if tail_of(mention.name).count("/") < 2 or meant not in meanings(document, mention.name):
            written = self._commit_of(document, mention)
            if not (written and self._deleted.existed_at(written, meant)):
                return None
        return self._deleted.removal(meant)

    def _is_plainly_ours(self, mention: Mention) -> bool:
        """Whether a code span gives a source file's whole path, in a folder that is two deep in this repository."""
        *folders, _ = mention.name.split("/")
        is_deep = len(folders) > 2 and "/".join(folders[:2]) in self._present.paths
        return is_deep and conventions.is_source_code(mention.name) and f"`{mention.name}`" in mention.line_text

    def _commit_of(self, path: str, mention: Mention) -> str:
        """Return the commit that wrote a mention's line, or "" if it is not committed."""
        if path not in self._blames:
            self._blames[path] = {}
            with suppress(GitError):
                self._blames[path] = commits_of_lines(self._root, self._head, path)
        return self._blames[path].get(mention.line_text.strip(), "")


def _verdict_key(path: str, mention: Mention) -> str:
    return digest(repr((path, mention.name, mention.line_text)))


def _keys_of(mention: Mention) -> list[str]:
    """Return the keys under which the code may hold a name. Parsers add `--no-` to flags, and a prefix to variables."""
    if mention.is_path:
        return []
    name = mention.name
    shorter = name.partition("_")[2] if name.isupper() and name.count("_") > 1 else name.removeprefix("--no-")
    return [key_of(name), key_of(shorter)]


def _scan_in_background(root: str, folder: str, scope_json: str) -> bool:
    """Scan unless another process is doing so. Returns False if the results could not be saved."""
    values: list[Any] = [tuple(value) if isinstance(value, list) else value for value in json.loads(scope_json)]
    scope = Scope(*values)
    lock = cache_file(folder, "stale.lock")
    os.makedirs(os.path.dirname(lock), mode=0o700, exist_ok=True)
    with suppress(Timeout), FileLock(lock, timeout=0):
        started = time.time()
        scan(discover(root, scope), folder)
        return load_results(folder).time >= started
    return True


if __name__ == "__main__":
    sys.exit(not _scan_in_background(*sys.argv[1:]))
