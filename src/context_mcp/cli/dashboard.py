"""The command that opens the dashboard."""

import sys
import threading
import webbrowser
from typing import Annotated

import typer

from context_mcp.cli.common import Root, opened


def dashboard(
    port: Annotated[
        int, typer.Option("--port", min=0, max=65535, metavar="N", show_default=False, help="Default: a free one.")
    ] = 0,
    no_open: Annotated[bool, typer.Option("--no-open", help="Only print the URL.")] = False,
    root: Root = None,
) -> None:
    """Open a local, read-only web page on spend, the tree, drift, plans and upkeep."""
    # Imported here, so that `--help` does not load the web server.
    from context_mcp.dashboard.serving import serve

    def announce(url: str) -> None:
        print(url, flush=True)
        print("Anyone on this machine who has that URL can read the dashboard. Ctrl-C stops it.", file=sys.stderr)
        if not no_open:  # A browser in the terminal would not return until it is closed.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with opened(root) as workspace:
        workspace.reload_config()
        serve(workspace, port, announce)
