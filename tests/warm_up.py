"""What the fork server of warm.py does once, so that no command has to."""

import gc
import os

import context_mcp.cli
import context_mcp.config.validation
import context_mcp.features.drift.review
import context_mcp.tokens.quick_start
from context_mcp.tokens.vocabulary import Vocabulary

if file := os.environ.get("CONTEXT_MCP_VOCABULARY"):
    Vocabulary("o200k_base", "", file=file).exact_count()
context_mcp.cli.build()
gc.freeze()
