"""The boot bundle, and what manifests need and require.

`bundle` composes the reply that a window starts with, and `with_needs` extends an opened manifest. `servers_to_probe`,
`personal_requests` and `ignored_boot_entries` tell `trust` and `status` what the bundle would run or send.
"""

from context_mcp.features.boot.bundle import bundle
from context_mcp.features.boot.entries import ignored_boot_entries
from context_mcp.features.boot.needs import with_needs
from context_mcp.features.boot.personal_requests import PersonalRequest, personal_requests
from context_mcp.features.boot.requirements.check import servers_to_probe
from context_mcp.features.boot.requirements.probes import SIGN_IN, probe_now
from context_mcp.features.boot.requirements.servers import Server

__all__ = [
    "SIGN_IN",
    "PersonalRequest",
    "Server",
    "bundle",
    "ignored_boot_entries",
    "personal_requests",
    "probe_now",
    "servers_to_probe",
    "with_needs",
]
