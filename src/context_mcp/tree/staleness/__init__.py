"""Find the names in documents that git shows were removed from the code, or renamed.

`check` reports them as the kind `stale`, and `page` and `route` mark the sections that hold them.

- `mentions` finds the paths, identifiers, flags and settings that a document presents as current.
- `source` says which of them the code holds, on disk or at a commit.
- `removals` asks git when each absent one went, and what it became.
- `scanning` runs those three over a root, and remembers what need not be asked again.
- `results` keeps the outcome, gives it out without waiting, and starts `scanning` in the background.

Only the history of HEAD is used. No ignored or secret file is read, and no author's name is kept.
"""
