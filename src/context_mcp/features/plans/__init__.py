"""Plans: lists of steps that an agent proposes and claims, and that only the verifier or a person calls done.

api, events      What other code may use. `events` is the light part, for hooks
board            The plan within one transaction
editing          Adding, splitting and overruling steps; `checklist` reads and writes them as Markdown
leases           Taking and releasing steps; `attribution` finds which conversation took one by shell
pinned_settings  The checks and limits that are fixed when a step starts
verifier         Judging a claim, by its checks, its `snapshots` and any `overflow` in its `transcripts`
views, briefing  The plan as data and sentences, and as replies that fit a budget
tool             The `step` tool
running/         `plan run`
"""
