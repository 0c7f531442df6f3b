"""Run in a new network namespace: serve the scripted model there for as long as one command takes.

Usage: isolated.py CLIENT FOLDER COMMAND...

It reads FOLDER/scripts.json. It writes what the model saw to record.json there, and the raw requests to posts.json.
"""

import json
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

TIMEOUT_SECONDS = 300
_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 1
_INTERFACE = struct.Struct("16sH22x")


def raise_loopback():
    """As `ip link set lo up` does, which not every machine has. Only in a new namespace is loopback down."""
    import fcntl  # Windows has none, and every test imports this module.

    with socket.socket() as control:
        _, flags = _INTERFACE.unpack(fcntl.ioctl(control, _GET_FLAGS, _INTERFACE.pack(b"lo", 0)))
        if flags & _UP or [name for _, name in socket.if_nameindex()] != ["lo"]:
            sys.exit("The client runs only in a new network namespace that has nothing but loopback.")
        fcntl.ioctl(control, _SET_FLAGS, _INTERFACE.pack(b"lo", flags | _UP))


def main(client, folder, *command):
    raise_loopback()
    sys.path.insert(0, str(Path(__file__).parent.parent))  # PYTHONPATH would reach the command too.
    from real_clients import drivers
    from real_clients.scripted_model import ScriptedModel

    model = ScriptedModel(drivers.load(client), json.loads(Path(folder, "scripts.json").read_bytes()))
    threading.Thread(target=model.serve_forever, daemon=True).start()
    try:
        status = subprocess.run(command, timeout=TIMEOUT_SECONDS, check=False).returncode
    except subprocess.TimeoutExpired as error:
        model.faults.append(str(error))
        status = 1
    with model.lock:
        seen = {"conversations": list(model.conversations.values()), "faults": model.faults}
        Path(folder, "record.json").write_text(json.dumps(seen, indent=1), encoding="utf-8")
        Path(folder, "posts.json").write_text(json.dumps(model.posts, indent=1), encoding="utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
