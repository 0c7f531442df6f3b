"""The MCP server. It is the only package that knows the protocol, and the only one that watches the disk.

- `app` builds the server. `handlers` answers its requests by calling the operations of `repository.py`.
- `tools` and `resources` define what a client sees. `cancellations` undoes the calls that a client gives up on.
- `stdio` and `http` run the server, while `watcher` keeps the root's index fresh and `source_watchers` the sources'.
- `idle` stands in for the server in a folder that is no project.
- HTTP alone uses `options`, `middleware`, `auth`, `operators` (the dashboard's login) and `hook_route`.
- `instrumentation` reports each HTTP call to `logs` and `telemetry`.
"""
