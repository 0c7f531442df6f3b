"""The `semantic` extra: rank by embeddings as well as by words. It is imported only when a model is configured.

`model` loads and runs the model as its `recipe` says, `vectors` caches its output, and `embedder` compares a task with
a tree.
"""
