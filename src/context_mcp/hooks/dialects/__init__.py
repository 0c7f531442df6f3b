"""The former home of the dialects, which are now in `context_mcp.base.clients`."""
