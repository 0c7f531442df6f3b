"""Layer 3: one package for each feature."""
