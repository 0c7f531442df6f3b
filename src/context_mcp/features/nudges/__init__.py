"""One-line reminders that point at a policy, at a shared tempo."""
