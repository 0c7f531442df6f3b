"""Upkeep: a scheduled run that reads drift and the ledger, and leaves a few proposed patches for a person to review.

- `run` decides whether a run is due, and expires old records. `proposing` writes the summary and gathers proposals.
- `index_proposals`, `trigger_proposals` (with `misses` and `phrases`) and `duplicates` each make proposals.
- `remedies` says where a trigger belongs without trying it, for the dashboard.
- `run_context` is what those share, including the scratch copy of the tree on which patches are tried.
- `proposal` and `reports` hold the results. `apply` and `delegating` act on them. `schedules` prints timers.
"""
