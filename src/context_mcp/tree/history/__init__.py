"""What git's history says about which sections belong with which code. It is a cache, like the index.

- `commits` asks git what each commit changed: its other files, and the sections whose text differs.
- `building` keeps those facts, which all worktrees share, and replays the history of HEAD into one root's `database`.
- `database` answers questions about that history. It is light enough for a hook.
- `paths` says where all this is kept.
- `live` says whether the database has reached HEAD, and starts `building` in the background when it has not.

No author's name is read. Of the files' content, only documents are.
"""
