"""The dashboard: read-only web pages on spend, the tree, drift, plans, nudges and upkeep.

- `app` holds the routes, and renders `templates/`. `serving` runs it alone on loopback, behind `guard`.
- `conversations`, `tree_page`, `try_route` and `health` have one function for each page. It takes `DashboardData` (from
  `data`) and the URL's query, and returns the variables of the page's template.
"""
