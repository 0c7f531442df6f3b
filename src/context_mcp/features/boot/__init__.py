"""Build the boot bundle, the reply that each window starts with, and serve what manifests need and require.

- `bundle`: chooses the parts and their order. Start here.
- `parts`: what a part is, and how parts are fitted to a budget.
- `self_test`, `entries`, `routing_table`, `plan`, `memories` and `commands`: each makes some of the parts.
- `deadline`: stops waiting for slow work.
- `needs`: adds to an opened manifest the documents that it `needs`.
- `requirements`: checks the commands, variables and MCP servers that manifests `require`.
"""
