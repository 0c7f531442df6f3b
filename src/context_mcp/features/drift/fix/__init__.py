"""Turn the repairs that findings carry into edits."""
