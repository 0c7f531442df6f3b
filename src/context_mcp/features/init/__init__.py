"""Take a repository from nothing to a working context tree."""
