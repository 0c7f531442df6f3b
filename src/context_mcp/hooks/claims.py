"""Let one installation answer each event, when a client runs the hooks of several.

Reading the client's settings cannot tell which hooks it runs: it skips a project's in a subfolder, or until they are
trusted. So each hook that does run signs a file named after the event, and the first to sign answers.
"""

import json
import os
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress

from context_mcp.base.clients import InstallTarget
from context_mcp.base.files import digest
from context_mcp.base.locations import Locations
from context_mcp.base.scopes import SCOPES

_FOLDER = "claims"
_KEPT_SECONDS = 60  # A client that runs hooks in turn starts the second within the first one's 30 s.
_LARGEST_SETTINGS_BYTES = 1_000_000


def claim(locations: Locations, client: str, payload: Mapping[str, object], installation: str) -> bool:
    """Return whether this hook should answer the event. `installation` is any text that tells it from the others.

    Two events can be alike, as when a prompt is repeated. So signatures are counted: an installation's second is for
    the second such event, which it answers unless another has signed twice already.
    If the file cannot be written, the answer is yes: twice is better than never.
    """
    # A client may stamp the time anew for each hook that it runs.
    name = digest(client + json.dumps({**payload, "timestamp": None}, sort_keys=True))
    folder = os.path.join(locations.state_dir, _FOLDER)
    signer = digest(installation)
    try:
        os.makedirs(locations.state_dir, mode=0o700, exist_ok=True)
        os.makedirs(folder, exist_ok=True)
        earlier = _sign(os.path.join(folder, name), signer)
    except OSError:
        return True
    if name.startswith("0"):  # One event in sixteen tidies up.
        _remove_old(folder)
    return earlier[signer] == max(earlier.values(), default=0)


def _sign(path: str, signer: str) -> Counter[str]:
    """Append a signature, and count each signer's earlier ones. Appending is atomic, so all see the same order."""
    with suppress(FileNotFoundError):
        if _is_old(path):
            os.unlink(path)
    line = f"{signer} {os.urandom(8).hex()}\n".encode()
    with open(path, "a+b", buffering=0) as file:
        file.write(line)
        file.seek(0)
        before = file.read().partition(line)[0]
    return Counter(before.decode("ascii", "replace").split()[::2])


def _is_old(path: str) -> bool:
    return time.time() - os.path.getmtime(path) > _KEPT_SECONDS


def _remove_old(folder: str) -> None:
    with suppress(OSError):
        for name in os.listdir(folder):
            with suppress(OSError):  # Another hook may be tidying too.
                if _is_old(path := os.path.join(folder, name)):
                    os.unlink(path)


def is_overruled(locations: Locations, target: InstallTarget, scope: str, *, is_remote: bool) -> bool:
    """Return whether a narrower installation uses a team's server and this one does not, or the reverse.

    The client takes its server from the narrower one, and hooks must keep to that server's store.
    """
    files = {"local": target.local_hooks_file, "project": target.hooks_file}
    for narrower in SCOPES[: SCOPES.index(scope)]:
        if file := files.get(narrower):
            for root in dict.fromkeys((locations.root, locations.main_root)):
                text = _unquoted_text(os.path.join(root, file))
                if " hook --url " in text:
                    return not is_remote
                if " --scope local" in text:
                    return is_remote
    return False


def _unquoted_text(path: str) -> str:
    """Return a file's text, with any list of words run together as a command line. It is empty if there is no file."""
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            return file.read(_LARGEST_SETTINGS_BYTES).replace('", "', " ")
    return ""
