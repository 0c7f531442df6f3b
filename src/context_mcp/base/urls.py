"""The addresses of a team's server, and where a token may be sent."""

from collections.abc import Mapping
from ipaddress import ip_address
from urllib.parse import SplitResult, urlsplit

from context_mcp.base.errors import UsageError

TOKEN_VARIABLE = "CONTEXT_MCP_TOKEN"
_PLAIN_VARIABLE = "CONTEXT_MCP_ALLOW_HTTP"


def is_loopback(host: str) -> bool:
    """Return whether `host`, a name or an IP address, means this machine."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def server_url(given: str, environ: Mapping[str, str]) -> SplitResult:
    """Return the `/mcp` address of the server at `given`.

    Raises UsageError if `given` is malformed, or if a token sent there would cross the network unencrypted.
    """
    try:
        url = urlsplit(given.strip())
        is_well_formed = url.scheme in ("http", "https") and url.port != 0 and not set(url.geturl()) & set(" $@?#")
    except ValueError:
        is_well_formed = False
    if not (is_well_formed and url.hostname and given.isascii() and given.isprintable()):
        raise UsageError(
            f"--url takes an address such as https://context.example/mcp, with no query or password. "
            f"The token goes in {TOKEN_VARIABLE}."
        )
    if url.scheme == "http" and not is_loopback(url.hostname) and environ.get(_PLAIN_VARIABLE) != "1":
        raise UsageError(
            f"The token would reach {url.hostname} unencrypted. Use https, or set {_PLAIN_VARIABLE}=1 on a network "
            "that you trust."
        )
    return url._replace(path=url.path.rstrip("/").removesuffix("/mcp") + "/mcp")
