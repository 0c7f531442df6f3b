"""Check that the commands, variables and MCP servers which manifests require are present.

- `check`: gathers the requirements, and words what is missing.
- `servers`: reads the servers that the clients' settings declare.
- `probes`: finds out whether a server completes a handshake.
"""
