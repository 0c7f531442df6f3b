"""The project map: what a project is, and how to verify a change, in under 1,000 tokens."""
