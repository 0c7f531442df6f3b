"""The rules that govern some files."""
