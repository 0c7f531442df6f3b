"""Layer 7: errors, paths, files, git and processes. Nothing here knows of documents or replies."""
