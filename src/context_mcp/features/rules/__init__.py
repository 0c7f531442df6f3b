"""Rules: documents that govern certain files, and the numbered rule index.

`entry` is one rule, and `catalog` the cache of them all, which `building` fills. `governing` finds the rules for some
files, with those that `source_rules` has from sources, and `reply` words them. `rule_index` reads the numbered list.
Other code imports `api`, or `events` in a hook.
"""
