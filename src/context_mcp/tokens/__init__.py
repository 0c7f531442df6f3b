"""Counting tokens: exactly with a tiktoken vocabulary, and by estimate until there is one.

- `counter`: `TokenCounter`, which replies are counted with, and the estimate. It is light enough for a hook.
- `vocabulary`: finds, downloads and loads the vocabulary that makes counts exact.
- `quick_start`: counts exactly without tiktoken's encoder, for a command that sends one reply.
"""
