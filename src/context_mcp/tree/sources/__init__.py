"""Where a source's documents lie on this machine, and which of them are served.

- `finding`: from a source's entry to its `copy`, whatever its kind. It never uses the network.
- `scope`: what a source's own configuration includes and excludes.
"""
