"""The tree: which files the root has, what they say, who its experts are, and the index that keeps up with it.

Start at `live.LiveTree`, which hands out a `snapshot.Tree`. Routing and the features are functions over that.

- Finding files: `discovery` walks the root into a `listing`, with `ignores` and `globs`. `last_walk` saves it,
  and `rediscovery` brings it up to date.
  `unread` finds what a person may expect there, and is not.
- What names mean: `formats`, `conventions`, `paths`. Where content decides: `sniffing`, `specifications`.
- Reading: `reading`, `parsing/` and the `outline` that it makes, and `inline_images`.
- Words: `analyzer` makes search terms, in one of the `languages`.
- What documents declare: `resolver`, `experts`, `manifest_coverage`, `rules`, `requirements`, `demotion`.
- The inputs of tests: `fixtures`.
- Docs sites and their addresses: `sites/`.
- Versions and translations of a page: `editions/`, and `identities` for pairing pages whose names are translated.
- What to tell an agent about: `main_folders`, `skills`, and `preloaded` for what its client has shown it already.
- Data files: `data_files`, `secret_values`, `tables`.
- The search cache: `index/`, with `indexer` to build it in the background and `reclaim` to delete unused ones.
- Code and documents: `code_names`, git's `history/`, and `staleness/` for names that the code no longer has.
- Further trees, such as a handbook or a package's documents: `sources/`.
- Changing a person's file: `editing`.
"""
