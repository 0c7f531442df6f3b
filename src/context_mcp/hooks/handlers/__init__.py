"""What is done at an event, one module for each feature. `hooks.dispatch` says when each handler runs."""
