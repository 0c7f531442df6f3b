"""What every call on one root shares: its locations, configuration, store, sender and tree.

Every hook imports this module, so the tree, the vocabulary and the embedder are imported only when they are used.
"""

import os
from threading import RLock
from typing import TYPE_CHECKING

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ConfigError
from context_mcp.base.files import fingerprint, unchanged
from context_mcp.base.locations import CONFIG, Locations, root_for
from context_mcp.config.loading import LoadedConfig, fallback, load
from context_mcp.core.delivery.sender import ReplySender
from context_mcp.core.sources import Sources
from context_mcp.store.database import open_store
from context_mcp.tokens.counter import TokenCounter

if TYPE_CHECKING:
    from context_mcp.config.tables import Config
    from context_mcp.routing.semantic.embedder import Embedder
    from context_mcp.tokens.vocabulary import Vocabulary
    from context_mcp.tree.history.live import LiveHistory
    from context_mcp.tree.index.records import Progress
    from context_mcp.tree.live import LiveTree
    from context_mcp.tree.staleness.results import LiveStaleness


class Workspace:
    """The long-lived state of one root. A server has one for its whole life; a command or a hook, for one run.

    Operations and features take a workspace and a `Caller`, and reach everything else through it. Several threads may
    use it at once. It follows the configuration file as that changes. While the file is invalid, the defaults are in
    force and `reload_config` raises.

    Args:
        locations: The root, and the folders of its index and store.
        wait_seconds: How long a call waits for indexing before it answers from a partial index. With None, each call
            finishes the indexing itself.
        progress: Is told how many files have been indexed, and of how many.
        exact_counts: Whether to load the vocabulary. Without it, token counts are estimates.
        one_reply: Whether this process sends one reply and ends, as a reading command does. It then starts from the
            last saved walk, and counts tokens in the way that starts soonest.
        short_lived: Whether this process ends within seconds, as a hook does. It then starts from the last walk that
            another process saved, and hands a long indexing job to a background process.
    """

    def __init__(
        self,
        locations: Locations,
        wait_seconds: float | None = None,
        progress: "Progress | None" = None,
        *,
        exact_counts: bool = True,
        one_reply: bool = False,
        short_lived: bool = False,
    ) -> None:
        self.locations = locations
        self._exact_counts = exact_counts
        self._one_reply = one_reply
        self._short_lived = short_lived
        self.store = open_store(locations)
        self._wait_seconds = wait_seconds
        self._progress = progress or (lambda _done, _total: None)
        self._lock = RLock()
        self._trees: dict[str, LiveTree] = {}
        self._histories: dict[str, LiveHistory] = {}
        self._staleness: dict[str, LiveStaleness] = {}
        self._vocabularies: dict[tuple[str, str], Vocabulary] = {}
        self._embedders: dict[tuple[str, str], Embedder] = {}
        self._config_fingerprint, self.loaded, self._problem = self._load()
        self.sender = ReplySender(self.store, self.config, self.counter)
        self.sources = Sources(
            locations, self.store, lambda: self.config, wait_seconds, self._progress, short_lived=short_lived
        )

    @property
    def config(self) -> "Config":
        """The configuration in force, as of the last `reload_config`."""
        return self.loaded.config

    def local_caller(self, surface: str, conversation: str = "") -> Caller:
        """Return the caller for this machine's user, on a surface such as "cli"."""
        return Caller(surface, self.locations.principal, conversation, agent=self.locations.agent)

    def reload_config(self) -> None:
        """Take in any change to the configuration, and raise if it cannot be used."""
        with self._lock:
            known, loaded, problem = self._config_fingerprint, self.loaded, self._problem
        # Trust is given or withdrawn, and a folder becomes readable again, without the file changing.
        if problem or loaded.needs_trust or not unchanged(os.path.join(self.locations.root, CONFIG), known):
            known, loaded, problem = self._load()  # Outside the lock, since it may wait for the store.
            with self._lock:
                self._config_fingerprint, self.loaded, self._problem = known, loaded, problem
                self.sender.configure(self.config)
        if problem is not None:
            raise ConfigError(str(problem))

    def _load(self) -> tuple[str, LoadedConfig, ConfigError | None]:
        """Return the file's fingerprint, the configuration in force, and why the file cannot be used, if it cannot."""
        known = fingerprint(os.path.join(self.locations.root, CONFIG))
        try:
            return known, load(self.locations, self.store), None
        except ConfigError as error:
            return known, fallback(self.locations), error

    @property
    def vocabulary(self) -> "Vocabulary":
        """The tokenizer's vocabulary that the environment or the configuration chooses."""
        from context_mcp.tokens.vocabulary import Vocabulary

        locations, config = self.locations, self.config
        file = locations.environ.get("CONTEXT_MCP_VOCABULARY", "")
        if not file and config.vocabulary:
            file = os.path.join(locations.root, os.path.expanduser(config.vocabulary))
        key = config.encoding, file
        with self._lock:
            if key not in self._vocabularies:
                self._vocabularies[key] = Vocabulary(
                    config.encoding, locations.cache, file=file, offline=locations.offline, quick_start=self._one_reply
                )
            return self._vocabularies[key]

    def counter(self) -> TokenCounter:
        """Return a counter of tokens: an exact one if the vocabulary is at hand, else one that estimates."""
        return TokenCounter(self.vocabulary.exact_count() if self._exact_counts else None, self.config.token_scale)

    def root_of(self, caller: Caller) -> str:
        """Return the root of the worktree that a caller works in. A remote caller cannot choose one."""
        return root_for(self.locations.root, "" if caller.remote else caller.workdir)

    def live_for(self, caller: Caller) -> "LiveTree":
        """Return the tree of the worktree that a caller works in."""
        return self.live("" if caller.remote else caller.workdir)

    def live(self, workdir: str = "") -> "LiveTree":
        """Return the tree of the worktree that holds `workdir`, if it is one of ours; else that of the root."""
        from context_mcp.tree.listing import Scope
        from context_mcp.tree.live import LiveTree

        self.reload_config()
        root = root_for(self.locations.root, workdir)
        scope = Scope.of(self.config, self.locations.user)
        with self._lock:
            if root not in self._trees or self._trees[root].scope != scope:
                self._trees = {known: tree for known, tree in self._trees.items() if os.path.isdir(known)}
                folder = Locations(root, self.locations.environ).index
                self._trees[root] = LiveTree(root, scope, folder, self._wait_seconds, self._progress)
                if self._short_lived or self._one_reply:
                    self._trees[root].resume()
            return self._trees[root]

    def history(self, root: str) -> "LiveHistory":
        """Return git's history for the worktree whose root is `root`."""
        from context_mcp.tree.history.live import LiveHistory
        from context_mcp.tree.history.paths import HistoryPaths

        with self._lock:
            if root not in self._histories:
                paths = HistoryPaths.of(Locations(root, self.locations.environ))
                is_serving = self._wait_seconds is not None and not self._short_lived
                self._histories[root] = LiveHistory(paths, in_thread=is_serving)
            return self._histories[root]

    def staleness(self, live: "LiveTree") -> "LiveStaleness":
        """Return the source of a tree's stale names."""
        from context_mcp.tree.staleness.results import LiveStaleness

        with self._lock:
            return self._staleness.setdefault(live.index.folder, LiveStaleness(live.root, live.index.folder))

    @property
    def semantic_model(self) -> str:
        """The name or folder of the embedding model; empty for none."""
        if named := self.locations.environ.get("CONTEXT_MCP_SEMANTIC"):
            return os.path.expanduser(named)
        folder = os.path.join(self.locations.root, os.path.expanduser(self.config.semantic))
        return folder if self.config.semantic and os.path.isdir(folder) else self.config.semantic

    def embedder(self, live: "LiveTree") -> "Embedder | None":
        """Return the embedder for a tree, or None if no model is configured."""
        model = self.semantic_model
        if not model:
            return None
        with self._lock:
            if (model, live.root) not in self._embedders:
                from importlib.util import find_spec

                if not all(map(find_spec, ("numpy", "onnxruntime", "tokenizers", "huggingface_hub"))):
                    raise ConfigError(f"The model {model} needs the semantic extra: install context-mcp[semantic].")
                from context_mcp.routing.semantic.embedder import Embedder

                self._embedders = {
                    (name, root): embedder
                    for (name, root), embedder in self._embedders.items()
                    if name == model and os.path.isdir(root)
                }
                is_serving = self._wait_seconds is not None
                embedder = Embedder(model, self.locations.cache, offline=self.locations.offline, background=is_serving)
                self._embedders[model, live.root] = embedder
            return self._embedders[model, live.root]
