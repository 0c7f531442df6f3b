"""Turn the repairs that findings carry into edits of files.

- `fixing`: the entry point, which opens, edits and saves each file.
- `forecast`: which findings the edits would mend.
- `relinking`: change a reference's target.
- `entries`: choose where a new index entry goes.
- `entry_markup`: write that entry in the style of its siblings.
"""
