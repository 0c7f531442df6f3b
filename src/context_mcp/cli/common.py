"""Options and output that commands share."""

import json
import os
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from context_mcp.base.caller import Caller
from context_mcp.base.errors import UsageError
from context_mcp.base.files import decode, inside, write_atomically
from context_mcp.base.hidden_characters import without_hidden
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace

if TYPE_CHECKING:
    from rich.progress import Progress

Root = Annotated[
    str | None, typer.Option("--root", metavar="FOLDER", help="The repository. Default: the one you are in.")
]
Scope = Annotated[
    str,
    typer.Option(
        "--scope", metavar="NAME", help="Set by `install`. With user or plugin, do nothing outside a project."
    ),
]
Repositories = Annotated[
    list[str] | None,
    typer.Option("--repository", metavar="FOLDER", help="Set by `install --local`: a repository in which to act."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Files = Annotated[
    list[str] | None, typer.Option("--files", metavar="PATH...", help="The paths concerned, which need not exist yet.")
]

_QUIET_SECONDS = 1.0
_DOWNLOAD_WAIT_SECONDS = 10
_DOWNLOAD_RETRY_SECONDS = 86_400


def exit_code(error: Exception) -> int:
    """Return 2 for a mistake in how a command was called, and 1 for any other failure."""
    return 2 if isinstance(error, UsageError) else 1


@contextmanager
def opened(root: str | None, *, one_reply: bool = False) -> Iterator[Workspace]:
    """Open the workspace of `root`, or of the working folder, for one command. Slow indexing shows a progress bar.

    `one_reply` is passed on to `Workspace`.
    """
    bar = _IndexingBar()
    workspace = Workspace(Locations(root), progress=bar.advance, one_reply=one_reply)
    try:
        yield workspace
    finally:
        bar.stop()
        workspace.store.close()
    _let_download_finish(workspace)


def shell_caller(workspace: Workspace, conversation: str) -> Caller:
    """Return the caller for a command whose output is read at a shell, so that its hints name commands."""
    return workspace.local_caller("cli", conversation)._replace(uses_commands=True)


def _let_download_finish(workspace: Workspace) -> None:
    """Give a download of the tokenizer's vocabulary a few seconds to finish, since commands end sooner than it does.

    This waits once a day at most, so that a machine without a network is not slow at every command.
    """
    vocabulary = workspace.vocabulary
    marker = f"{vocabulary.path}.tried"
    if vocabulary.is_downloading:
        with suppress(OSError):
            if not os.path.exists(marker) or time.time() - os.path.getmtime(marker) > _DOWNLOAD_RETRY_SECONDS:
                write_atomically(marker, b"")
                sys.stdout.flush()
                vocabulary.wait(_DOWNLOAD_WAIT_SECONDS)


class _IndexingBar:
    """A progress bar that appears on a terminal once indexing has taken a while."""

    def __init__(self) -> None:
        self._started = 0.0
        self._bar: Progress | None = None

    def advance(self, done: int, total: int) -> None:
        if done == 1:
            self._started = time.monotonic()
        if self._bar is None and sys.stderr.isatty() and time.monotonic() - self._started > _QUIET_SECONDS:
            # Imported here, since most commands never show the bar.
            from rich.console import Console
            from rich.progress import MofNCompleteColumn, Progress

            self._bar = Progress(
                *Progress.get_default_columns(),
                MofNCompleteColumn(),
                console=Console(stderr=True),
                redirect_stdout=False,
            )
            self._bar.add_task("Indexing", total=total)
            self._bar.start()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=done)
            if done == total:
                self.stop()

    def stop(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None


def from_here(root: str, files: list[str]) -> list[str]:
    """Resolve typed paths against the working folder if that is beneath `root`. Otherwise return them as they are."""
    here = os.getcwd()
    if not inside(root, here):
        return list(files)
    return [os.path.join(here, file) if file.strip() else file for file in files]


def task_and_files(
    command: str, words: list[str], files: list[str] | None, *, needs_task: bool = True
) -> tuple[str, list[str]]:
    """Separate a command's arguments into its task and its files, or raise `UsageError`.

    `--files` takes one value, so any further paths arrive among `words`, before or after the task. Unless the
    command `needs_task`, the task is empty if all of them are plainly files.
    """
    if files and not needs_task and all(_is_another_file(word, files) for word in words):
        return "", [*files, *words]
    if not words or (len(words) > 1 and not files):
        raise UsageError(f'Pass one TASK, in quotes: {command} "Fix the refund", and any paths after --files.')
    if " " in words[-1] and _looks_like_path(words[0]):
        return words[-1], [*(files or []), *words[:-1]]
    return words[0], [*(files or []), *words[1:]]


def _looks_like_path(word: str) -> bool:
    return word.split() == [word] and ("." in word[:-1] or "/" in word[:-1])


def _is_another_file(word: str, files: list[str]) -> bool:
    """Return whether a word is plainly one more of `files`, and not a one-word task such as "Node.js" or "CI/CD"."""
    suffix = os.path.splitext(word)[1]
    is_like_them = bool(suffix) and ("/" in word or any(file.endswith(suffix) for file in files))
    return _looks_like_path(word) and (is_like_them or os.path.exists(word))


def read_input(file: str) -> str:
    """Return the text of `file`, or of stdin for "-". Raises `UsageError` if it cannot be read."""
    try:
        if file == "-":
            return decode(sys.stdin.buffer.read())
        with open(file, "rb") as stream:
            return decode(stream.read())
    except OSError as error:
        raise UsageError(f"{file} cannot be read: {error.strerror}. Pass a file, or - for stdin.") from None


def print_json(data: Any) -> None:
    """Print `data` as indented JSON."""
    print(json.dumps(data, ensure_ascii=False, indent=2))


def printable(text: str) -> str:
    """Return `text` without the control and invisible characters that could steer a terminal."""
    return without_hidden(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text))


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], *, right: Sequence[str] = ()) -> None:
    """Print aligned plain columns, which can be piped. Those whose titles are in `right` are aligned right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        cells = (
            cell.rjust(width) if name in right else cell.ljust(width)
            for cell, width, name in zip(row, widths, header, strict=True)
        )
        print(printable("  ".join(cells).rstrip()))
