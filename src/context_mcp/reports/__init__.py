"""Reports for people, as plain data that the command line and the dashboard print. None of it goes to a model.

- `spend` reports the ledger, and `status_line` one conversation's window. `figures` formats tokens and cost for both.
- `status` reports the state of the index, configuration, store and clients.
- `tree` lists the experts and documents with their costs.
"""
