"""Find where a shell command runs `context-mcp`, and with which arguments.

`_Scanner` splits the text into simple commands. `our_runs` then looks through launchers such as `uvx` and through
nested shells. This understands what agents usually write. It is no sandbox: a command can be disguised from it.
"""

import re
from collections.abc import Iterator
from itertools import dropwhile

# Our program, however it is named: `context-mcp.exe`, `-mcontext_mcp`, `context-mcp@1.0`.
_OURS = r"(?i)(?:-m)?context[-_]mcp(?:\.exe|\.__main__|\[.*|[@=].*)?"
_SHELL = r"(?i)(?:(?:ba|z|da|k|fi)?sh|pwsh|powershell|cmd|eval|script)(?:\.exe)?"
# Programs that run another one, named among their arguments. A variable may stand for any of them.
_LAUNCHER = (
    r"(?i)(?:py|python[\d.]*|uvx?|pipx|poetry|pdm|hatch|pipenv|pixi|conda|mamba|env|sudo|doas|exec|command|time|timeout"
    r"|nohup|nice|setsid|stdbuf|xargs|watch|\$.*)(?:\.exe)?"
)
# Assignments and keywords, which may stand before a program's name.
_PREFIX = r"(?s)\w+=.*|[{!]|if|then|elif|else|while|until|do"
# One token outside double quotes, and one inside them. The name of the group that matched is the token's kind.
_TOKEN = r"""(?sx) (?P<space>[ \t\r]+|\\\r?\n) | <<(?!<)-?[ \t]*['"\\]?(?P<heredoc>[\w.-]+)['"]?
    | (?P<input><<<) | (?P<redirect>\d*(?:>>?|<)&?|&>>?) | (?P<inner>\$\(|[`(]) | (?P<end>[;&|\n)])
    | \$?'(?P<single>[^']*)'? | (?P<double>") | \\(?P<escaped>\W) | (?P<plain>[^\s;&|()<>`'"\\$]+|.)"""
_QUOTED = r"""(?s)(?P<inner>\$\(|`)|(?P<double>")|\\(?P<escaped>["\\$`])|(?P<plain>[^"\\$`]+|.)"""
_WITH_VALUE = ("--root", "--summary", "--reason", "--conversation", "--ref", "--folder", "--package")
_DEEPEST = 20  # Of nested shells and substitutions.
_MOST_WORDS = 40  # How far into a command its program is looked for.
# Programs that take their arguments as text. Any other may be a wrapper that runs them.
_TAKES_TEXT = (
    r"(?:rg|[ef]?grep|ag|ack|echo|printf|cat|head|tail|ls|wc|sort|diff|sed|jq|pytest|touch|mkdir|cp|mv|rm"
    r"|git (?:grep|log|show|diff|add|commit|tag))(?:\.exe)? "
)
# A launcher's own arguments: options, assignments, durations and subcommands.
_LAUNCHERS_OWN = r"(?s)-.*|\w+=.*|[\d.]+[smhd]?|run|tool"
_OPTION_WITH_VALUE = r"(?!(?:-[0rim]|--|--foreground|--no-sync|--frozen|--locked)$)-[^=]*"


class _Input(str):
    """A here-document or here-string, which a command reads and does not get as an argument."""


def our_runs(command: str, depth: int = 0) -> Iterator[list[str]]:
    """Yield the arguments of each run of `context-mcp` in `command`. A run that asks for help is left out.

    Options that take a value are removed, so that the value is not mistaken for a subcommand. `depth` counts the
    shells within which `command` was found.
    """
    commands: list[list[str]] = []
    _Scanner(command, commands, depth).scan()
    previous: list[str] = []
    for words in commands:
        yield from _runs_in(_without_prefix(words), previous, depth)
        previous = words


def _runs_in(words: list[str], previous: list[str], depth: int) -> Iterator[list[str]]:
    """Yield our runs in one simple command. `previous` is the command before it, which may pipe a script into it."""
    names = [_program_name(word) for word in words[:_MOST_WORDS]]
    is_launched = bool(names) and re.fullmatch(_LAUNCHER, names[0])
    candidates = names if is_launched else names[:1]
    for at, name in enumerate(candidates):
        rest = words[at + 1 :]
        if re.fullmatch(_OURS, name):
            arguments = _without_values(rest)
            # We have no one-letter options, so this is some other program's argument.
            is_mention = at > 0 and bool(arguments) and re.fullmatch(r"-[a-zA-Z]", arguments[0])
            asks_for_help = any(word == "--help" and not isinstance(word, _Input) for word in arguments)
            if not asks_for_help and not is_mention:
                yield arguments
        elif re.fullmatch(_SHELL, name) and depth < _DEEPEST:
            for script in _scripts_given(name, rest, previous):
                yield from our_runs(script, depth + 1)
            return
        elif re.match(_TAKES_TEXT, " ".join(names[at : at + 2]) + " "):
            may_chain = {";", "&", "&&", "|", "||"}.intersection(rest)  # `watch` hands its words to a shell.
            if not may_chain and _launches_next(words[:at]):
                return


def _without_prefix(words: list[str]) -> list[str]:
    return list(dropwhile(lambda word: re.fullmatch(_PREFIX, word), words))


def _program_name(word: str) -> str:
    return re.split(r"[/\\]", word)[-1]


def _scripts_given(shell: str, arguments: list[str], previous: list[str]) -> list[str]:
    """Return the texts that a shell may run: its arguments, or else those of the command piped into it."""
    if _runs_a_file(shell, arguments):
        return []
    scripts = [word for word in arguments if not re.fullmatch(r"-\S*|/\w", word)] or previous[1:]
    if shell in ("eval", "cmd"):  # These join their arguments into one command.
        return [" ".join(scripts)]
    return scripts


def _launches_next(words: list[str]) -> bool:
    """Whether `words` are only launchers and their options, so that the next word is surely the program."""
    may_be_value = False
    for word in words:
        name = _program_name(word)
        is_launcher = re.fullmatch(_LAUNCHER, name) and not name.startswith("$")
        if not (may_be_value or is_launcher or re.fullmatch(_LAUNCHERS_OWN, word)):
            return False
        may_be_value = re.fullmatch(_OPTION_WITH_VALUE, word) is not None
    return not may_be_value


def _runs_a_file(shell: str, arguments: list[str]) -> bool:
    """Whether a shell is plainly given a script's file, so that the later arguments are that script's data."""
    if re.match(r"(?i)pwsh|powershell", shell):
        return bool(arguments) and arguments[0].lower() == "-file" and arguments[1:2] != ["-"]
    if not re.fullmatch(r"(?i)(?:ba|z|da|k|fi)?sh(?:\.exe)?", shell):
        return False
    words = iter(arguments)
    for word in words:
        if re.fullmatch(r"[-+][aeuvxl]*o", word):  # As in `-o pipefail`, which takes a value.
            next(words, None)
        elif not re.fullmatch(r"[-+][aefnuvxl]+|--(?:norc|noprofile|posix|login)?", word):
            is_doubtful = re.fullmatch(r"(?s)[-+].*|/(?:dev|proc)/.*|\$[^/]*|", word)
            return not is_doubtful and not isinstance(word, _Input)
    return False


def _without_values(words: list[str]) -> list[str]:
    """Return the words without those of our options that take a value, and without their values."""
    kept = []
    rest = iter(words)
    for word in rest:
        if word in _WITH_VALUE:
            next(rest, None)
        else:
            kept.append(word)
    return kept


class _Scanner:
    """Split shell text into simple commands, each a list of words without their quotes.

    The commands are appended to `commands`. A substitution or subshell gets a scanner of its own, so its commands come
    before the one that contains it. The target of a redirection is dropped, and a here-document is one `_Input` word.
    """

    def __init__(self, text: str, commands: list[list[str]], depth: int, start: int = 0, closer: str = "") -> None:
        self._text = text
        self._commands = commands
        self._depth = depth
        self._at = start
        self._closer = closer  # The `)` or backtick that ends a nested scan.
        self._words: list[str] = []  # Of the command being read.
        self._word: str | None = None  # None between words, since `""` is a word too.
        self._is_quoted = False  # Inside double quotes.
        self._is_target = False  # The word follows `>` or `<`, and so names a file.
        self._is_input = False  # The word follows `<<<`.
        self._heredocs: list[tuple[str, list[str]]] = []  # The end mark of each, and the command that reads it.

    def scan(self) -> int:
        """Read up to the closer or the end of the text, and return the position after it."""
        while token := self._next_token():
            kind = token.lastgroup or ""
            if not self._is_quoted and token[0] == self._closer:
                self._end_command()
                return self._at
            if kind == "plain" and self._word is None and token[0].startswith("#"):
                self._skip_comment()
            elif kind in ("plain", "single", "escaped"):
                self._extend_word(token[kind])
            elif kind == "double":
                self._extend_word("")
                self._is_quoted = not self._is_quoted
            elif kind == "inner" and self._depth < _DEEPEST:
                self._read_nested(token[0])
            else:
                self._read_separator(kind, token)
        self._end_command()
        return self._at

    def _next_token(self) -> re.Match[str] | None:
        pattern = re.compile(_QUOTED if self._is_quoted else _TOKEN)
        token = pattern.match(self._text, self._at)
        if token:
            self._at = token.end()
        return token

    def _skip_comment(self) -> None:
        line_end = self._text.find("\n", self._at)
        self._at = len(self._text) if line_end < 0 else line_end

    def _extend_word(self, text: str) -> None:
        self._word = (self._word or "") + text

    def _read_nested(self, opener: str) -> None:
        """Scan a substitution or subshell. Its output is unknown and stands as `$`, unless it only finds a program."""
        start = self._at
        closer = "`" if opener == "`" else ")"
        self._at = _Scanner(self._text, self._commands, self._depth + 1, start, closer).scan()
        located = re.fullmatch(r"(?:which|command -v) (\S+)", self._text[start : self._at - 1])
        self._extend_word(located[1] if located else "$")

    def _read_separator(self, kind: str, token: re.Match[str]) -> None:
        """Handle a token that ends a word: a space, a redirection, or the end of a command."""
        self._end_word()
        if kind == "input":
            self._is_input = True
        elif kind == "redirect":
            self._is_target = True
        elif kind == "heredoc":
            self._heredocs.append((token[kind], self._words))
        elif kind == "end":
            self._end_command()
            if token[0] == "\n":
                self._read_heredocs()

    def _end_word(self) -> None:
        if self._word is None:
            return
        if not self._is_target:
            self._words.append(_Input(self._word) if self._is_input else self._word)
        self._word = None
        self._is_target = self._is_input = False

    def _end_command(self) -> None:
        self._end_word()
        if self._words:
            self._commands.append(self._words)
        self._words = []

    def _read_heredocs(self) -> None:
        """Give each here-document that the last line opened to the command that reads it."""
        for mark, reader in self._heredocs:
            end = re.compile(rf"(?m)^[ \t]*{re.escape(mark)}\r?$|\Z").search(self._text, self._at)
            assert end is not None  # `\Z` always matches.
            reader.append(_Input(self._text[self._at : end.start()]))
            self._at = end.end()
        self._heredocs.clear()
