"""Write GitHub's workflow commands, which show a message beside a line of a pull request."""

import os

from context_mcp.base.locations import checkout_of

_MESSAGE_ESCAPES = {ord("%"): "%25", ord("\r"): "%0D", ord("\n"): "%0A"}
_PROPERTY_ESCAPES = {**_MESSAGE_ESCAPES, ord(":"): "%3A", ord(","): "%2C"}


def annotation(level: str, message: str, **properties: object) -> str:
    """Return one command, such as `::warning file=a.md,line=3::Text`. Nothing in its values can start another."""
    listed = ",".join(f"{name}={str(value).translate(_PROPERTY_ESCAPES)}" for name, value in properties.items())
    return f"::{level} {listed}::{message.translate(_MESSAGE_ESCAPES)}"


def checkout_prefix(root: str) -> str:
    """Return the path from the top of the checkout to the root, since code hosts count paths from the top."""
    path = os.path.relpath(root, checkout_of(root) or root).replace(os.sep, "/")
    return "" if path == "." else f"{path}/"
