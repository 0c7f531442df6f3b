"""The script that runs our hook, in a client that loads plugins instead of running commands."""

import json
import re
from contextlib import suppress
from importlib.resources import files

from context_mcp.base.errors import RefusedError
from context_mcp.features.install.settings import EditedFile

_COMMAND = re.compile(r"^const COMMAND = (\[.*\]);?$", re.MULTILINE)


def script_text(script: str, command: list[str]) -> str:
    """Return the text of a script in `base.clients`, with `command` as the words that run our hook."""
    original = files("context_mcp.base.clients").joinpath(script).read_text(encoding="utf-8")
    return _COMMAND.sub(lambda _: f"const COMMAND = {json.dumps(command)};", original, count=1)


class PluginFile(EditedFile):
    """A copy of one of our scripts. The whole file is ours, and only its command differs from the original."""

    @property
    def command(self) -> list[str]:
        """The words of the hook's command. There are none if the file is absent, or is not our script."""
        if found := _COMMAND.search(self.text):
            with suppress(ValueError, RecursionError):
                words = json.loads(found[1])
                if "hook" in words[1:] and all(isinstance(word, str) for word in words):
                    return list(words)
        return []

    def fill(self, script: str, command: list[str]) -> None:
        """Make it a copy of `script` that runs `command`. Raises RefusedError if it is someone else's file."""
        if self.text.strip() and not self.command:
            raise RefusedError(f"{self.path} was not written by `install`. No file was changed. Rename it first.")
        self.text = script_text(script, command)

    def clear(self) -> None:
        """Empty it, if it is ours."""
        if self.command:
            self.text = ""
