"""Index a tree once in a fresh process, and print the seconds and sections. Start-up and imports are not timed."""

import json
import sys
import time
from pathlib import Path


def with_product(root: Path) -> tuple[float, int]:
    """Everything counts: finding, reading and parsing the files, and writing the index to disk."""
    from context_mcp.base.locations import Locations
    from context_mcp.core.workspace import Workspace

    workspace = Workspace(Locations(root))
    started = time.perf_counter()
    tree = workspace.live().refresh()
    seconds = time.perf_counter() - started
    workspace.store.close()
    return seconds, tree.section_count


def with_bm25s(root: Path) -> tuple[float, int]:
    """It is handed the sections already read and split, and keeps its index in memory."""
    import bm25s
    import Stemmer

    from benchmarks.documents import document_paths, parse_documents

    documents = parse_documents(root, document_paths(root))
    texts = [document.text[one.start : one.end] for document in documents for one in document.sections]
    started = time.perf_counter()
    tokens = bm25s.tokenize(texts, stopwords="en", stemmer=Stemmer.Stemmer("english"), show_progress=False)
    bm25s.BM25().index(tokens, show_progress=False)
    return time.perf_counter() - started, len(texts)


if __name__ == "__main__":
    print(json.dumps({"product": with_product, "bm25s": with_bm25s}[sys.argv[1]](Path(sys.argv[2]))))
