"""The `semantic` extra: rank by meaning as well as by words. Nothing imports this unless a model is named."""
