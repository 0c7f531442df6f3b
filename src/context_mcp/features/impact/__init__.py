"""`impact`: name the sections that a change to the code may have made untrue.

`change` reads the change from git, and `assessment` weighs the sections against it. `coverage` says what that answer
could not take in. `baseline` notes where a turn began, so that its own edits can be told from earlier ones.
"""
