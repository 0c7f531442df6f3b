"""Memories: short items that people and agents ask to have kept for later conversations.

`writing` records, closes and forgets them. `recall` serves them in `route` and `page`, using `matching` to choose those
that bear on a task. `transfer` exports and imports them. Other code imports `api`.
"""
