"""Rank several trees as one: the root, and its sources.

Each tree is ranked by itself, so that adding a source never changes the order within another. The lists are then
merged by how well each tree's best sections fit the task, measured in one unit for all.

- `fit`: that measure, and the quick sample that spares ranking every one of many trees.
- `mentions`: whether a task names a source.
- `qualifying`: put a source's name before the ids and paths of what was found in it.
- `merging`: make one answer of several.
"""
