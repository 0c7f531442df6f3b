"""What a source's `git` and `ref` may hold. Either can come from someone else's configuration, and both go to git."""

import re

_HIDDEN = "***"
_SCHEMES = ("https", "http", "ssh", "git", "file")
_URL = r"(?s)(?P<scheme>[A-Za-z][\w+.-]*)://(?P<rest>.*)"
_SCP_LIKE = r"(?s)(?![A-Za-z]:[/\\])[^/\\]+?:.*"  # Such as git@host:path, and not a Windows drive.
_HOST = r"(?:\w[\w.+@-]*@)?(?:\w[\w.-]*|\[[0-9A-Fa-f:.]+\])"  # With any user's name. Neither starts with a dash.
# Over HTTP a token can stand in the place of the user's name, or in the query, so those count as credentials too.
_CREDENTIALS = (
    r"(?i)(?P<before>\bhttps?://)[^/\s]*(?P<after>@)",
    r"(?P<before>://)[^/:\[]*:(?!\d+/).*(?P<after>@)",
    r"(?P<before>^)[^/\s:@]+:[^/\s]+(?P<after>@[^/\s]+[:/])",
    r"(?i)(?P<before>\bhttps?://[^\s?#]*[?#])[^\s']+(?P<after>)",
)


def without_credentials(text: str) -> str:
    """Return an address, or a message that quotes one, with asterisks for whatever could be a password or a token."""
    for pattern in _CREDENTIALS:
        text = re.sub(pattern, rf"\g<before>{_HIDDEN}\g<after>", text)
    return text


def is_path(address: str) -> bool:
    """Return whether git would take an address for a plain path."""
    return not re.fullmatch(_SCP_LIKE, address)


def path_on_disk(address: str) -> str:
    """Return the path that a plain path or a `file://` address names, or "" for any other address."""
    if address.startswith("file:///"):
        from urllib.parse import unquote  # Every hook imports this module.

        return unquote(address.removeprefix("file://"))
    return address if is_path(address) else ""


def address_problem(address: str) -> str:
    """Return why an address may not be given to git, or "" if it may. The answer never quotes the address."""
    if address.startswith("-"):
        return "its address starts with a dash, which git would take for an option"
    if is_path(address):
        return ""
    if _HIDDEN in without_credentials(address):
        return (
            "its address holds a password, a token or a name that could be one. Write the address without that: "
            "git's credential helper or your SSH key signs you in"
        )
    if url := re.fullmatch(_URL, address):
        is_allowed = url["scheme"] in _SCHEMES
        host = "" if url["scheme"] == "file" else rf"{_HOST}(?::\d+)?"
        is_well_formed = re.fullmatch(rf"{host}/[^-].*", url["rest"])
    else:
        is_allowed = not re.match(r"[^/\[]*::", address)  # `NAME::` makes git run the program git-remote-NAME.
        is_well_formed = re.fullmatch(rf"{_HOST}:[^-].*", address)
    if not is_allowed:
        return f"its address must be a path, user@host:path, or a URL of one of these kinds: {', '.join(_SCHEMES)}"
    return "" if is_well_formed else "its address lacks a host or a path, or has one that git could take for an option"


def ref_problem(ref: str) -> str:
    """Return why a ref may not be given to git, or "" if it may. An empty ref means the default branch."""
    if re.search(r"^[-+/]|[\s:~^?*\[\\]|\.\.|@\{|/$", ref):
        return "its ref is not the plain name of a branch, a tag or a commit"
    return ""
