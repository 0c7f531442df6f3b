"""The index: a disposable cache of what the files say.

`cache.Index` is the way in. `records` reduces a file to rows, in `workers` if there are many files. `update` writes
them to the `catalog` (SQLite, which holds the rows) and to `search` (tantivy, which finds candidates). `errors` has the
two failures, and `vector_file` holds embeddings. `vocabulary` lists the words that have forms beyond their stems.
`stand_ins` tells hooks which files are old versions or translations. `borrowing` starts a new index from that of
another checkout.
"""
