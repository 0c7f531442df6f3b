"""`impact`: name the sections that a change to the code may have made untrue.

`change` reads the change from git, and `assessment` weighs the sections against it.
"""
