"""Nudges: one-line reminders that point at a policy, sent after some amount of work.

A facet is one configured subject for a nudge. `firing` decides when to send which, and `report` measures how often the
agent then opened the policy. Other code imports `api`, or `events` in a hook on a tool event.
"""
