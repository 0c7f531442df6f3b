"""The store on PostgreSQL, which needs the `postgres` extra and is imported only when a database URL is set.

- `engine`: the `Store`, with its pool, locks, migrations and handling of outages.
- `connection`: one connection, and the translation of the store's SQL.
"""
