"""Actions: what the configuration asks for at a start, before a tool or a compaction, and at the end of a turn.

`running` chooses and carries out the actions of one event, and `notes` words their results. `turns` tracks what a turn
has done. `ending` decides whether it may end, with `indexes` and `impact` for two of the reasons. Other code imports
`api`, or `events` in a hook on a tool event.
"""
