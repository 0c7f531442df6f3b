"""The commands that a project's own files declare. They are read, and never run."""
