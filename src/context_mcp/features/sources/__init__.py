"""Manage sources: what the `source` command does. `core.sources` serves them.

- `changing`: add, update and remove one.
- `typed_locations`: from what a person typed at a shell to the keys of an entry.
- `config_file`: edit the repository's or the user's `config.toml`.
- `states`: each source's version, age, size and problem.
"""
