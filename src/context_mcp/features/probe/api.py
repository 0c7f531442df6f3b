"""Start the server and send a hook as each installed client would, and say what is wrong and how to mend it."""

from context_mcp.features.probe.probing import probe_clients
from context_mcp.features.probe.report import Finding, ProbeReport

__all__ = ["Finding", "ProbeReport", "probe_clients"]
