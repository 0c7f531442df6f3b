"""The entry point of the `context-mcp` command.

Hooks and the status line run very often, so they are started here without importing the command line's libraries. See
`context_mcp.hooks` for that boundary.
"""

import gc
import os
import sys


def main() -> None:
    """Run the command that `sys.argv` names."""
    # Imports make many objects and no garbage. At the default threshold, looking for some is a tenth of start-up.
    gc.set_threshold(50_000)
    if sys.argv[1:2] == ["hook"] and {"-h", "--help"}.isdisjoint(sys.argv):
        from context_mcp.hooks import main as hook

        hook.run(sys.argv[2:])
    try:
        try:
            _run_command()
        finally:
            sys.stdout.flush()
            gc.freeze()  # Or Python would search all that was imported for garbage, several times, as it exits.
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits.
        sys.exit(1)


def _run_command() -> None:
    """Run any command but `hook`."""
    if sys.argv[1:] == ["spend", "--status-line"]:  # Redrawn often, so it is spared the command line's imports.
        from context_mcp.base.errors import ContextError
        from context_mcp.reports.status_line import status_line, window_use

        try:
            print(status_line(window_use()))
        except ContextError as error:
            sys.exit(str(error))
        return
    from context_mcp.cli import run

    run()


if __name__ == "__main__":
    main()
