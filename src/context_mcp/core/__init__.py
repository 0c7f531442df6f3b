"""Layer 4: what every call on a repository goes through.

- `workspace`: the locations, configuration, store, sender and tree that all calls on one root share.
- `sources`: the further trees that a caller may read. `source_search` ranks them with the root, and
  `source_listing` describes them. `source_files` tells which of them holds a file.
- `lookup`: find the answer to a task, or the text of a section, without sending anything.
- `document_use`: what the ledger's counts mean for a document and its identical copies.
- `delivery`: write a reply, fit it to its budget, count it and record it.

Features and operations stand above this package. It uses `routing`, `tree`, `config`, `store` and `tokens` below it.
"""
