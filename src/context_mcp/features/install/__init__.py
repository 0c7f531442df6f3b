"""Register the server and its hooks with a coding client. Each client's files are described in `base.clients`.

- `installing`: works out and writes the changes for `install` and `uninstall`.
- `entries`: finds, adds and removes our entries in a settings file.
- `settings`: one settings file, edited through `base.jsonc` or `base.toml`.
- `launcher`: the command by which a client starts context-mcp.
- `attached`: reports what is installed, for `status`.
"""
