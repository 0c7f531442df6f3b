"""Set a repository up: a commented configuration, the project map, a block in AGENTS.md, an expert, a git hook.

This module loads pydantic, so hooks must not import it.
"""

from context_mcp.features.init.change import InitChange
from context_mcp.features.init.initialise import InitResult, initialise
from context_mcp.features.init.suggestions import suggested_sources

__all__ = ["InitChange", "InitResult", "initialise", "suggested_sources"]
