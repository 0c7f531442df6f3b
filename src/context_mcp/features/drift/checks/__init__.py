"""The checks. Each takes a `CheckContext` and yields findings, and `drift/review.py` lists them.

- `missing`, `unlisted`, `unreachable`, `outdated`, `conflicts`, `oversized`, `invalid`, `stale`: one kind of
  finding each.
- `into_sources`: what is missing where a reference leads into a source.
- `superseded`: one more sort of conflict.
- `severity`, `moves`: how serious a broken reference is, and where its file went.
- `known_failures`: an earlier run's verdicts on paths, where they still hold.
- `navigation`, `wording`: helpers that read a docs site's navigation, and compare texts.
"""
