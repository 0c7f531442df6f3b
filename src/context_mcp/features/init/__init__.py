"""`context-mcp init`: write the files that make agents use context-mcp in a repository.

Other packages import only `api`.

- `initialise`: the whole operation, in order.
- `change`: a planned change to one file, and helpers that make one.
- `entry_file`, `block`: where the marked block goes in AGENTS.md, and what it says.
- `configuration`: the commented `config.toml`.
- `scaffold`: a new expert's first files.
- `git_hook`: the pre-commit check.
"""
