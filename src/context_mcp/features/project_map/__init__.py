"""The project map: what a project is, and how to verify a change, in under 1,000 tokens.

- `project_files` reads the project. `ecosystems` finds its languages and packages, and `layout` where things are.
- `command_readers` finds the commands that its files declare, and `command_choice` orders them.
- `facts` words and ranks all of that, `rendering` fits it to the budget, and `document` serves and writes it.
"""
