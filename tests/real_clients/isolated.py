"""Run in a new network namespace: serve the scripted model there for as long as one command takes.

Usage: isolated.py SCRIPTS.json RECORD.json COMMAND...
"""

import fcntl
import json
import os
import socket
import struct
import subprocess
import sys
import threading
from pathlib import Path

from scripted_model import ScriptedModel

_GET_FLAGS, _SET_FLAGS, _UP = 0x8913, 0x8914, 1
_INTERFACE = struct.Struct("16sH22x")


def raise_loopback():
    """As `ip link set lo up` does, which not every machine has. Only in a new namespace is loopback down."""
    with socket.socket() as control:
        _, flags = _INTERFACE.unpack(fcntl.ioctl(control, _GET_FLAGS, _INTERFACE.pack(b"lo", 0)))
        if flags & _UP or [name for _, name in socket.if_nameindex()] != ["lo"]:
            sys.exit("The client runs only in a new network namespace that has nothing but loopback.")
        fcntl.ioctl(control, _SET_FLAGS, _INTERFACE.pack(b"lo", flags | _UP))


def main(scripts, record, *command):
    raise_loopback()
    model = ScriptedModel(json.loads(Path(scripts).read_bytes()))
    threading.Thread(target=model.serve_forever, daemon=True).start()
    environment = {**os.environ, "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{model.server_port}"}
    status = subprocess.run(command, env=environment, check=False).returncode
    with model.lock:
        seen = {"conversations": list(model.conversations.values()), "faults": model.faults}
        Path(record).write_text(json.dumps(seen, indent=1), encoding="utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
