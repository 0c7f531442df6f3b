"""Find things in a tree: the search behind `route`, `open_manifest` and `page`.

This package reads a `Tree` and returns plain data. `core` turns that data into replies.

- `route`: `query` reads the task (with `common_words`, `function_words` and `word_forms`), `ranking` scores sections,
  and `answer` reads the winners. `passage_ranking` then orders the passages within them.
- Versions and translations: `edition_choice` decides which a request wants, with `task_language`.
- Ranking's parts: `weights`, `matching`, `exact`, `inbound_links`, `file_affinity`, `selection`, `rank_experts`,
  `confidence`, `semantic`.
- Several trees in one ranking: `sources/`.
- `open_manifest`: `browse` finds the expert or folder, and lists what it holds.
- `page`: `locate` turns an argument into a span of text.
- `context-mcp eval`: `evaluation` runs a repository's routing tests.
"""
