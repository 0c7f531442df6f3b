"""Register the server and its hooks with a coding client. Each client's files are described in `base.clients`.

- `installing`: decides what `install` and `uninstall` change, in each scope.
- `client_settings`: the files that hold one installation.
- `entries`: finds, adds and removes our entries in a settings file.
- `settings`: one settings file, edited through `base.jsonc` or `base.toml`.
- `plugin`: the script that stands in for hooks, in a client that has none.
- `saving`: writes the changes, and keeps the receipts by which they are undone exactly.
- `excludes`: keeps a private installation's files out of `git status`.
- `launcher`: the command by which a client starts context-mcp.
- `attached`: reports what is installed, and which clients there are.
"""
