"""Layer 4: the workspace, and rendering, counting, fitting and recording a reply."""
