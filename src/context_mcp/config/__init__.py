"""The repository's optional configuration, `.context-mcp/config.toml`.

- `tables`: `Config` and its tables, with every key's type, default and meaning. It is light enough for a hook.
- `loading`: reads the file, caches its values, and holds back the settings that await trust.
- `sources`: the sources that the repository and the user declare, and the approval that each needs.
- `git_addresses`: which addresses and refs may be given to git, and how credentials in them are hidden.
- `validation`: checks the text with pydantic, and words the errors.
"""
