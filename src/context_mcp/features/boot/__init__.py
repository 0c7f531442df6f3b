"""Build the boot bundle, the reply that each window starts with, and serve what manifests need and require.

- `bundle`: chooses the parts and their order. Start here.
- `parts`: what a part is, and how parts are fitted to a budget.
- `self_test`, `entries`, `routing_table`, `source_part`, `plan`, `memories` and `commands`: each makes some parts.
- `needs`: adds to an opened manifest the documents that it `needs`, which `need_lookup` finds.
- `personal_requests` and `personal_access`: what a repository asks of the user's own sources, and whether it may.
- `requirements`: checks the commands, variables and MCP servers that manifests `require`.
"""
