"""What every operation on one repository shares: its places, store, configuration, exit and live trees.

Every hook passes through here, so the tree and the vocabulary are imported only when they are used.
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
from context_mcp.store.database import open_store
from context_mcp.tokens.counter import TokenCounter

if TYPE_CHECKING:
    from context_mcp.config.schema import Config
    from context_mcp.routing.semantic.embedder import Embedder
    from context_mcp.tokens.vocabulary import Vocabulary
    from context_mcp.tree.index.records import Progress
    from context_mcp.tree.live import LiveTree


class Workspace:
    """Follows the configuration as it changes. While that is invalid, `check` says why, and defaults count tokens."""

    def __init__(
        self,
        locations: Locations,
        wait_seconds: float | None = None,
        progress: "Progress | None" = None,
        *,
        exact_counts: bool = True,
        short_lived: bool = False,
    ) -> None:
        self.locations = locations
        self._exact_counts = exact_counts
        self._short_lived = short_lived
        self.store = open_store(locations)
        self._wait_seconds = wait_seconds
        self._progress = progress or (lambda _done, _total: None)
        self._lock = RLock()
        self._trees: dict[str, LiveTree] = {}
        self._vocabularies: dict[tuple[str, str], Vocabulary] = {}
        self._embedders: dict[tuple[str, str], Embedder] = {}
        self._stamp, self.loaded, self._problem = self._load()
        self.sender = ReplySender(self.store, self.config, self.counter)

    @property
    def config(self) -> "Config":
        return self.loaded.config

    def local_caller(self, surface: str, conversation: str = "") -> Caller:
        return Caller(surface, self.locations.principal, conversation, agent=self.locations.agent)

    def reload_config(self) -> None:
        """Take in any change to the configuration, and raise if it cannot be used."""
        with self._lock:
            known, loaded, problem = self._stamp, self.loaded, self._problem
        # Trust is given or withdrawn, and a folder becomes readable again, without the file changing.
        if problem or loaded.needs_trust or not unchanged(os.path.join(self.locations.root, CONFIG), known):
            known, loaded, problem = self._load()  # Outside the lock, since it may wait for the store.
            with self._lock:
                self._stamp, self.loaded, self._problem = known, loaded, problem
                self.sender.configure(self.config)
        if problem is not None:
            raise ConfigError(str(problem))

    def _load(self) -> tuple[str, LoadedConfig, ConfigError | None]:
        """The file's stamp, the configuration in force, and why the file cannot be used, if it cannot."""
        known = fingerprint(os.path.join(self.locations.root, CONFIG))
        try:
            return known, load(self.locations, self.store), None
        except ConfigError as error:
            return known, fallback(self.locations), error

    @property
    def vocabulary(self) -> "Vocabulary":
        from context_mcp.tokens.vocabulary import Vocabulary

        locations, config = self.locations, self.config
        named = config.vocabulary and os.path.join(locations.root, os.path.expanduser(config.vocabulary))
        key = config.encoding, locations.environ.get("CONTEXT_MCP_VOCABULARY") or named
        with self._lock:
            if key not in self._vocabularies:
                self._vocabularies[key] = Vocabulary(key[0], locations.cache, file=key[1], offline=locations.offline)
            return self._vocabularies[key]

    def counter(self) -> TokenCounter:
        return TokenCounter(self.vocabulary.exact_count() if self._exact_counts else None, self.config.token_scale)

    def root_of(self, caller: Caller) -> str:
        """The worktree that a caller works in. A remote one cannot choose."""
        return root_for(self.locations.root, "" if caller.remote else caller.workdir)

    def live_for(self, caller: Caller) -> "LiveTree":
        return self.live("" if caller.remote else caller.workdir)

    def live(self, workdir: str = "") -> "LiveTree":
        """The tree of the worktree that holds `workdir`, if git lists it for this repository; else the root's."""
        from context_mcp.tree.listing import Scope
        from context_mcp.tree.live import LiveTree

        self.reload_config()
        root, scope = root_for(self.locations.root, workdir), Scope.of(self.config, self.locations.user)
        with self._lock:
            if root not in self._trees or self._trees[root].scope != scope:
                self._trees = {one: tree for one, tree in self._trees.items() if os.path.isdir(one)}
                folder = Locations(root, self.locations.environ).index
                self._trees[root] = LiveTree(root, scope, folder, self._wait_seconds, self._progress)
                if self._short_lived:
                    self._trees[root].resume()
            return self._trees[root]

    @property
    def semantic_model(self) -> str:
        """The name or folder of the embedding model; empty for none."""
        if named := self.locations.environ.get("CONTEXT_MCP_SEMANTIC"):
            return os.path.expanduser(named)
        folder = os.path.join(self.locations.root, os.path.expanduser(self.config.semantic))
        return folder if self.config.semantic and os.path.isdir(folder) else self.config.semantic

    def embedder(self, live: "LiveTree") -> "Embedder | None":
        from importlib.util import find_spec

        if not (model := self.semantic_model):
            return None
        with self._lock:
            if (model, live.root) not in self._embedders:
                if not all(map(find_spec, ("numpy", "onnxruntime", "tokenizers", "huggingface_hub"))):
                    raise ConfigError(f"The model {model} needs the semantic extra: install context-mcp[semantic].")
                from context_mcp.routing.semantic.embedder import Embedder

                self._embedders = {
                    key: one for key, one in self._embedders.items() if key[0] == model and key[1] in self._trees
                }
                is_serving = self._wait_seconds is not None
                embedder = Embedder(model, self.locations.cache, offline=self.locations.offline, background=is_serving)
                self._embedders[model, live.root] = embedder
            return self._embedders[model, live.root]
