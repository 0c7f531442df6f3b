"""Where a source's documents lie on this machine, and which of them are served.

- `finding`: from a source's entry to its `copy`, whatever its kind. It never uses the network.
- `git_copies`: the cache's copies of git repositories. `git_fetching` runs git to make one, and only for a command.
- `packages`: an installed package, found by `npm` or `python` in a `packages_project`. `packages_documents` chooses its
  files, `packages_cache` copies them, and `packages_suggested` finds dependencies that are worth adding.
- `scope`: what a source's own configuration includes and excludes.
"""
