"""The dashboard: read-only web pages on spend, the tree, drift, plans, nudges and upkeep.

- `app` holds the routes, and renders `templates/`. `serving` runs it alone on loopback, behind `guard`.
- `conversations`, `tree_page`, `try_route` and `health` have one function for each page. It takes `DashboardData` (from
  `data`) and the URL's query, and returns the variables of the page's template.
- `misses` and `pointers` are the `recent_lists` on routing. `scores` and `hook_preview` are parts of `try_route`.
- `document_page` is where every path and id leads, with `document_text` and `described_code`. `document_list` has the
  lists behind the Tree's figures. Both read the `catalogue`. `names` finds the paths in a sentence.
"""
