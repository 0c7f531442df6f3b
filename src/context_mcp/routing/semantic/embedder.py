"""Keep vectors for a tree's sections, and compare a task with them. A reply uses whatever is ready."""

import logging
import os
import threading
from collections.abc import Container
from contextlib import closing
from weakref import WeakValueDictionary

import numpy as np

from context_mcp.base.errors import ContextError
from context_mcp.base.files import digest
from context_mcp.routing.semantic.model import Model, Vector
from context_mcp.routing.semantic.vectors import VectorCache
from context_mcp.tree import inline_images
from context_mcp.tree.conventions import stem_of
from context_mcp.tree.index.catalog import file_of, first_id
from context_mcp.tree.index.records import IndexedFile
from context_mcp.tree.index.vector_file import today
from context_mcp.tree.parsing.document import without_heading
from context_mcp.tree.parsing.prose import plain
from context_mcp.tree.reading import read_text
from context_mcp.tree.snapshot import Tree

log = logging.getLogger(__name__)

_NEAREST = 25
_models: WeakValueDictionary[str, Model] = WeakValueDictionary()
_loading = threading.Lock()

Key = tuple[str, str]  # A file's path and digest: a vector is never used for text that has changed.


class Similarity:
    """How similar one task is to each section that has a vector.

    `cosines` holds an array for each file id, with one value for each section. `pending` says that some are missing.
    """

    def __init__(self, cosines: dict[int, Vector], pending: bool) -> None:
        self._cosines = cosines
        every = np.concatenate(list(cosines.values()))
        self._low = float(np.median(every))
        self._range = float(every.max()) - self._low or 1.0
        self._unknown = 0.6 if pending else 0.0  # A section is not to lose for having been edited a moment ago.

    def nearest(self, file_ids: Container[int]) -> list[int]:
        """Return the ids of the most similar sections of these files."""
        cosines = {file_id: values for file_id, values in self._cosines.items() if file_id in file_ids}
        if not cosines:
            return []
        every = np.concatenate(list(cosines.values()))
        starts = np.cumsum([0, *map(len, cosines.values())])
        files = list(cosines)
        if len(every) < 1000:
            best = np.argsort(-every, kind="stable")[:_NEAREST]
        else:
            best = np.argpartition(-every, _NEAREST)[:_NEAREST]
        owners = np.searchsorted(starts, best, side="right") - 1
        return [first_id(files[owner]) + int(at - starts[owner]) for at, owner in zip(best, owners, strict=True)]

    def of(self, section_id: int) -> float:
        """Return a section's similarity: 0 at the median and below, and 1 for the most similar section."""
        cosines = self._cosines.get(file_of(section_id))
        if cosines is None:
            return self._unknown
        return max(0.0, (float(cosines[section_id - first_id(file_of(section_id))]) - self._low) / self._range)


class Embedder:
    """Keeps a vector for each public section of the latest tree, and compares tasks with them.

    With `background` on, a thread makes missing vectors. With it off, as in a short command, only cached vectors are
    used. `problem` says why the model failed, if it did.
    """

    def __init__(self, model_name: str, cache: str, *, offline: bool, background: bool) -> None:
        self.problem = ""
        self._name = model_name
        self._cache = cache
        self._background = background
        self._offline = offline or not background
        self._model: Model | None = None
        self._vectors: dict[Key, Vector] = {}
        self._lock = threading.Lock()
        self._wanted: Tree | None = None
        self._finished: Tree | None = None
        self._working = False
        self._marked_day = 0  # When the vectors in memory were last marked as used in the cache.

    def is_pending(self, tree: Tree) -> bool:
        """Say whether some of the tree's sections are still waiting for vectors."""
        if self.problem or self._finished is tree:
            return False
        return any((entry.path, entry.digest) not in self._vectors for entry in _files_to_embed(tree))

    def follow(self, tree: Tree) -> None:
        """Start getting vectors for this tree, in place of any earlier tree."""
        with self._lock:
            is_new = tree is not self._wanted
            self._wanted = tree
            if not (is_new or self._marked_day != today()) or self._working or self.problem:
                return
            self._working = True
        if self._background:
            threading.Thread(target=self._work, name="embedding", daemon=True).start()
        else:
            self._work()

    def compare(self, tree: Tree, task: str) -> tuple[Similarity | None, bool]:
        """Return the task's similarity to the sections (None if no vector is ready), and whether any were missing."""
        self.follow(tree)
        pending = self.is_pending(tree)  # Asked first, since vectors go on arriving.
        vectors = self._vectors
        ready = []
        for entry in _files_to_embed(tree):
            matrix = vectors.get((entry.path, entry.digest))
            if matrix is not None:
                ready.append((entry.id, matrix))
        if self._model is None or not ready or not task.strip():
            return None, pending
        asked = self._model.embed_task(task)
        return Similarity({file_id: matrix.dot(asked) for file_id, matrix in ready}, pending), pending

    def _work(self) -> None:
        """Load the model, and embed trees until the latest one is done."""
        try:
            model = self._model = self._model or _shared_model(self._name, self._offline)
            with closing(VectorCache(os.path.join(self._cache, "vectors", f"{model.key}.sqlite3"))) as cache:
                while tree := self._wanted:
                    self._embed_tree(tree, model, cache)
                    with self._lock:
                        if tree is self._wanted:
                            self._working = False
                            return
        except Exception as error:  # Whatever a model or its download does, routing goes on by words.
            self.problem = str(error) or type(error).__name__
            log.warning("Ranking by words only: %s", self.problem)

    def _embed_tree(self, tree: Tree, model: Model, cache: VectorCache) -> None:
        """Load or make the vectors of each file. It stops early if a newer tree arrives."""
        entries = {(entry.path, entry.digest): entry for entry in _files_to_embed(tree)}
        self._vectors = {key: matrix for key, matrix in self._vectors.items() if key in entries}
        day = today()
        for key, entry in entries.items():
            if self._wanted is not tree:
                return
            if key in self._vectors and self._marked_day == day:
                continue
            texts = _texts(tree, entry)
            if not texts:
                continue
            names = [digest(text) for text in texts]
            known = cache.get(names)
            for name, text in zip(names, texts, strict=True):
                if name not in known and self._background:
                    known[name] = cache.put(name, model.embed_section(text))
            if known.keys() == set(names):
                self._vectors[key] = np.stack([known[name] for name in names])
        self._marked_day = day
        self._finished = tree if self._background else None


def _shared_model(name: str, offline: bool) -> Model:
    """Load a model, unless the embedder of another tree has it."""
    with _loading:
        model = _models.get(name) or Model(name, offline=offline)
        _models[name] = model
        return model


def _files_to_embed(tree: Tree) -> list[IndexedFile]:
    return [entry for entry in tree.by_id.values() if entry.sections and not entry.private and not entry.is_data]


def _texts(tree: Tree, entry: IndexedFile) -> list[str]:
    """What the model reads for each section; nothing if the file has changed, since another tree will follow."""
    try:
        text = read_text(tree.root, entry.path, tree.listing.scope.document_bytes)
    except ContextError:
        return []
    sections = tree.view.catalog.sections(range(first_id(entry.id), first_id(entry.id) + entry.sections))
    if digest(text) != entry.digest or len(sections) != entry.sections:
        return []
    text = inline_images.named(entry.path, text)
    texts = []
    for _, section in sorted(sections.items()):
        source = text[section.start : min(section.end, section.start + 3000)]
        if section.trail and "~" not in section.anchor:
            source = without_heading(source)
        title = section.trail or stem_of(entry.path)
        summary = entry.summary if section.about else ""
        texts.append(f"{title}. {summary} {plain(source)}"[:1600])
    return texts
