"""The state that outlives a process: one database for each repository, shared by servers, hooks and commands.

Callers get a `Store` from `database.open_store`, open a transaction, and pass its connection to the queries here.

- Engines: `protocols` says what one offers, `sqlite` and `postgres` implement that, and `migrations` has the schema.
- Recording replies: `ledger`, `windows` and `daily_usage`.
- Reading the ledger back: `usage` and `calls` by way of the sums in `rollups` and `days`; `spend` and `pointer_use`
  from chosen rows. `shares` divides a row among its documents, and `bulk` writes the sums.
  `stretches` chooses a bounded number of them.
- The tables of features: `contexts`, `credentials`, `memories`, `nudges`, `steps`, `trust`, `turns` and `upkeep`.
- `last_calls`: when each client last called, kept in files beside the store.
- Maintenance: `transfer` exports and imports. `origin`, `recovery` and `adoption` follow a repository that has moved.
"""
