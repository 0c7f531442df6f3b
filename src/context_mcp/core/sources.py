"""The sources of one workspace: which of them a caller may read, and a way to read each that cannot hold a call up.

Every hook imports this module, so the tree is imported only when a source is read.
"""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ConfigError, ContextError, SourceError, StoreError, logger
from context_mcp.base.files import fingerprint, unchanged
from context_mcp.base.locations import CONFIG, Locations, root_for
from context_mcp.config.loading import load_user
from context_mcp.config.sources import SourceEntry, personal_entries, repository_entries
from context_mcp.config.tables import Config, UserConfig
from context_mcp.store.protocols import Store
from context_mcp.store.trust import approved_digests

if TYPE_CHECKING:
    from context_mcp.tree.index.records import Progress
    from context_mcp.tree.live import LiveTree
    from context_mcp.tree.snapshot import Tree
    from context_mcp.tree.sources.copy import Copy

T = TypeVar("T")

SLOW = "is slow to read"
_MOST_WAIT_SECONDS = 3.0  # For the indexing of all sources together. The root may take longer.
_LEAST_WAIT_SECONDS = 1.0  # What each source is given to answer, even after another has used the time up.
_TURN_SECONDS = 0.1  # Sources are read in turn, but one that takes longer than this does not hold up the next.
_MOST_MISSES = 2  # A source that was too slow this often in a row gets only a moment, until it is quick again.
_MOMENT_SECONDS = 0.3


class OpenSource(NamedTuple):
    """A source that was found on this machine."""

    entry: SourceEntry
    copy: "Copy"
    live: "LiveTree"


class Reading(NamedTuple, Generic[T]):
    """What came of reading several sources: a value or an error for each."""

    values: list[tuple[OpenSource, T]]
    errors: list[tuple[SourceEntry, SourceError]]


class _Job(threading.Thread, Generic[T]):
    """The reading of one source, in a thread that can be left behind. A dead network drive never answers."""

    def __init__(self, entry: SourceEntry, work: Callable[[], T], deadline: float, on_time: Callable[[], None]) -> None:
        super().__init__(name=f"source {entry.name}", daemon=True)
        self.deadline = deadline
        self._work = work
        self._on_time = on_time
        self._results: list[T] = []
        self._failure: BaseException | None = None

    def run(self) -> None:
        try:
            self._results.append(self._work())
        except BaseException as error:  # Raised again in the caller's thread.
            self._failure = error
        if time.monotonic() <= self.deadline:
            self._on_time()

    def result(self) -> T:
        """Return the value of a job that has ended, or raise its error."""
        if self._failure is not None:
            raise self._failure
        return self._results[0]


class Sources:
    """The declared sources, and a `LiveTree` for each that has been read. Several threads may use it at once.

    `config` returns the repository's configuration in force. The other arguments are those of `Workspace`.
    """

    def __init__(
        self,
        locations: Locations,
        store: Store,
        config: Callable[[], Config],
        wait_seconds: float | None,
        progress: "Progress",
        *,
        short_lived: bool,
    ) -> None:
        self._locations = locations
        self._store = store
        self._config = config
        self._wait_seconds = None if wait_seconds is None else min(wait_seconds, _MOST_WAIT_SECONDS)
        self._progress = progress
        self._short_lived = short_lived
        self._user: tuple[str, UserConfig, str] = ("", UserConfig(), "")  # With its fingerprint and its problem.
        self._lock = threading.Lock()
        # By folder and top, with the fingerprints of their configurations.
        self._trees: dict[tuple[str, str], tuple[list[str], LiveTree]] = {}
        self._last_opened: dict[str, LiveTree] = {}  # By name.
        self._overdue: dict[SourceEntry, threading.Thread] = {}  # The last job that a call gave up on.
        self._misses: Counter[SourceEntry] = Counter()
        self._approved: set[str] = set()

    # Who may read what

    @property
    def user_config(self) -> UserConfig:
        """The user's own configuration. It is empty while the file cannot be used: see `user_problem`."""
        return self._load_user()[0]

    @property
    def user_problem(self) -> str:
        """Why the user's own configuration cannot be used, or ""."""
        return self._load_user()[1]

    def _load_user(self) -> tuple[UserConfig, str]:
        known, config, problem = self._user
        if problem or not unchanged(self._locations.user_config, known):
            known = fingerprint(self._locations.user_config)
            try:
                config, problem = load_user(self._locations), ""
            except ConfigError as error:
                config, problem = UserConfig(), str(error)
            self._user = known, config, problem
        return config, problem

    def of_repository(self) -> list[SourceEntry]:
        """Return the repository's sources, trusted or not, and whether or not the user has one of the same name."""
        config = self._config()
        if not config.sources:
            return []
        try:
            approved = self._approved = approved_digests(self._store)
        except StoreError:  # An outage withdraws no approval.
            approved = self._approved
        return repository_entries(config, self._locations, approved)

    def folders_in_root(self) -> list[str]:
        """Return the path from the root of each of the repository's sources that is a folder inside it."""
        entries = repository_entries(self._config(), self._locations, ())
        tops = (os.path.join(entry.written_folder, entry.table.folder) for entry in entries if entry.kind == "folder")
        root = os.path.join(self._locations.main_root, "")
        inner = [top for top in map(os.path.normpath, tops) if top.startswith(root)]
        return [top.removeprefix(root).replace(os.sep, "/") for top in inner]

    def of_user(self) -> list[SourceEntry]:
        """Return the user's own sources."""
        return personal_entries(self.user_config, self._locations)

    def visible_to(self, caller: Caller) -> list[SourceEntry]:
        """Return the sources that a caller may read. The user's own take the place of any others of the same name."""
        personal = self.of_user() if caller.sees_private_files else []
        taken = {entry.name for entry in personal}
        return [*(entry for entry in self.of_repository() if entry.name not in taken), *personal]

    def searched_for(self, caller: Caller) -> list[SourceEntry]:
        """Return the sources that a search covers. One that the agent did not ask for covers only those that push."""
        entries = [entry for entry in self.visible_to(caller) if entry.table.push or not caller.unasked]
        # A source of the user's applies in every repository, and so also in the one that it is.
        roots = self._locations.root, self._locations.main_root
        return [entry for entry in entries if not (entry.table.path and entry.written_folder in roots)]

    def named_in(self, caller: Caller, argument: str) -> tuple[SourceEntry, str] | None:
        """Split an argument such as `handbook:leave.md` into its source and the rest. None if it names no source."""
        name, colon, rest = argument.partition(":")
        entries = self.visible_to(caller) if colon else []
        return next(((entry, rest.strip()) for entry in entries if entry.name == name), None)

    # Reading

    def open(self, entry: SourceEntry, caller: Caller) -> OpenSource:
        """Find a source on this machine, however long that takes. Raises SourceError if it cannot be served."""
        from context_mcp.tree.sources.finding import find_copy

        root = root_for(self._locations.root, "" if caller.remote else caller.workdir)
        copy = find_copy(entry, root, self._locations.cache)
        try:
            live = self._last_opened[entry.name] = self._tree_in(copy)
        except ConfigError as error:
            raise SourceError("has a broken configuration", f"In the source {entry.name}, {error}") from None
        return OpenSource(entry, copy, live)

    def latest_tree(self, name: str) -> "Tree | None":
        """Return the tree that the source of this name had when it was last read, without looking at the disk."""
        return self._last_opened[name].latest if name in self._last_opened else None

    def read(self, entry: SourceEntry, caller: Caller, reader: Callable[[OpenSource], T]) -> T:
        """Return what `reader` makes of one source. Raises its errors, or SourceError if it is missing or too slow."""
        try:
            return self._begin(entry, lambda: reader(self.open(entry, caller)), self._deadline())()
        except ContextError as error:
            if isinstance(error, SourceError) and caller.remote:  # The message names paths on the server.
                raise SourceError(error.brief, f"The source {entry.name} {error.brief}.") from None
            error.is_private = entry.is_personal
            raise

    def read_each(
        self, entries: Iterable[SourceEntry], caller: Caller, reader: Callable[[OpenSource], T]
    ) -> Reading[T]:
        """Call `reader` on each source. One that is missing, slow or broken does not stop the others.

        The calls may overlap, in threads, and one that is slow may still be running when this returns.
        """

        def read(entry: SourceEntry) -> tuple[OpenSource, T]:
            source = self.open(entry, caller)
            return source, reader(source)

        reading: Reading[T] = Reading([], [])
        deadline = self._deadline()
        begun = [(entry, self._begin(entry, partial(read, entry), deadline)) for entry in entries]
        for entry, finish in begun:
            try:
                reading.values.append(finish())
            except SourceError as error:
                reading.errors.append((entry, error))
            except Exception as error:
                if not isinstance(error, ContextError | OSError):
                    logger(__name__).exception("The source %s cannot be read.", entry.name)
                message = f"The source {entry.name} cannot be read: {error}"
                reading.errors.append((entry, SourceError("cannot be read", message)))
        return reading

    def _deadline(self) -> float | None:
        return None if self._wait_seconds is None else time.monotonic() + self._wait_seconds

    def _begin(self, entry: SourceEntry, work: Callable[[], T], deadline: float | None) -> Callable[[], T]:
        """Start on `work`. Returns a function that gives its result, or gives up soon after `deadline`."""
        if deadline is None:
            return work
        slow = SourceError(SLOW, f"The source {entry.name} {SLOW}, or is still being indexed. Try again in a moment.")

        def refuse() -> T:
            raise slow

        if entry in self._overdue and self._overdue[entry].is_alive():
            return refuse
        now = time.monotonic()
        job = _Job(entry, work, max(deadline, now) + _LEAST_WAIT_SECONDS, partial(self._forgive, entry))
        until = now + _MOMENT_SECONDS if self._misses[entry] >= _MOST_MISSES else job.deadline
        job.start()
        job.join(_TURN_SECONDS)

        def finish() -> T:
            job.join(max(0.0, until - time.monotonic()))
            if not job.is_alive():
                return job.result()
            with self._lock:
                if not (entry in self._overdue and self._overdue[entry].is_alive()):  # Calls at once miss only once.
                    self._misses[entry] += 1
                    self._overdue[entry] = job
            raise slow

        return finish

    def _forgive(self, entry: SourceEntry) -> None:
        with self._lock:
            self._misses.pop(entry, None)

    def _tree_in(self, copy: "Copy") -> "LiveTree":
        """Return the tree of a source's copy, which is a new one if its scope has changed."""
        from context_mcp.tree.live import LiveTree
        from context_mcp.tree.sources.scope import scope_of

        key = copy.folder, copy.top
        files = [os.path.join(folder, CONFIG) for folder in key if folder]
        known, live = self._trees.get(key, ([], None))
        if live is not None and all(map(unchanged, files, known)):
            return live
        known = list(map(fingerprint, files))
        scope, index = scope_of(copy.folder, self._locations.cache, copy.top)
        # An update or an upgrade leaves the old copy's tree behind. Only the cache is sure to answer at once.
        cached = [other for other in list(self._trees) if other[0].startswith(self._locations.cache)]
        gone = [other for other in cached if not os.path.isdir(other[0])]
        with self._lock:
            live = self._trees.get(key, ([], None))[1]
            if live is None or live.scope != scope:
                live = LiveTree(copy.folder, scope, index, self._wait_seconds, self._progress, waits_once=True)
                if self._short_lived:
                    live.resume()
            self._trees = {other: tree for other, tree in self._trees.items() if other not in gone}
            self._trees[key] = known, live
        return live
