"""Drift: where what the indexes say and what the tree holds have come apart."""
