"""Briefs: the text that a subagent is given, and the snippets that it must carry.

`snippets` decides which snippets a brief needs and lacks, and `brief` builds a whole brief. Other code imports `api`,
or `events` in a hook on a tool event.
"""
