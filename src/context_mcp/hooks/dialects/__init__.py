"""Each client's way of writing events and reading answers.

A dialect is a module with `read(payload) -> Event | None`, and `write(event, payload, outcome) -> dict | None`.
`read` returns None for an event that is known to need no answer. It raises `UnknownEventError` or `ForeignEventError`
for one that a person should hear about.
"""
