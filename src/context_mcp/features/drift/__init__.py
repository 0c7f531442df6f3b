"""The drift check: find where the documents no longer match the tree, and mend what can be mended.

Other packages import only `api`.

- `run_check`: one whole run of `context-mcp check`.
- `review`: run every check, and drop the findings that are silenced, accepted or outside the commit.
- `finding`, `check_context`: what a check returns, and what it is given.
- `checks/`: the checks. `fix/`: the edits of `check --fix`.
- `silencing`, `baseline`: the two ways to hide a finding.
- `marks`: the stale names that `page` and `route` point out.
- `memo`: what one run of `check` hands to the next.
- `cached_counts`: the last run's totals, for the bundle's self-test.
"""
