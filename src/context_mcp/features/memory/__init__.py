"""What people and agents ask to have remembered."""
