"""File pointers: the sections that describe a source file, pushed when an agent first touches it.

- `finding` gives a file's pointers, from the links of `routing.code_links`.
- `evidence` decides which links are strong enough to push unasked.
- `known_files` caches which files may be read and pointed to.
- `client_files` says which documents the client loads by itself.
- `reply` words the pointers.
- `plain_text` reads a file without the parsers.
- `shell_edits` asks git which files have changed since some time.

Hooks, and the dashboard's preview of them, use this feature through `events`.
"""
