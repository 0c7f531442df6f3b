"""Find the runs of our own command in a shell command. This reads what agents write; it is no sandbox."""

import re
from collections.abc import Iterator

_OURS = r"(?i)(?:-m)?context[-_]mcp(?:\.exe|\.__main__|\[.*|[@=].*)?"
_SHELL = r"(?i)(?:(?:ba|z|da|k|fi)?sh|pwsh|powershell|cmd|eval|script)(?:\.exe)?"
_LAUNCHER = (
    r"(?i)(?:py|python[\d.]*|uvx?|pipx|poetry|pdm|hatch|pipenv|pixi|conda|mamba|env|sudo|doas|exec|command|time|timeout"
    r"|nohup|nice|setsid|stdbuf|xargs|watch|\$.*)(?:\.exe)?"
)
_PREFIX = r"(?s)\w+=.*|[{!]|if|then|elif|else|while|until|do"
_TOKEN = re.compile(
    r"""(?sx) (?P<space>[ \t\r]+|\\\r?\n) | <<(?!<)-?[ \t]*['"\\]?(?P<heredoc>[\w.-]+)['"]?
    | (?P<input><<<) | (?P<redirect>\d*(?:>>?|<)&?|&>>?) | (?P<inner>\$\(|[`(]) | (?P<end>[;&|\n)])
    | \$?'(?P<single>[^']*)'? | (?P<double>") | \\(?P<escaped>\W) | (?P<plain>[^\s;&|()<>`'"\\$]+|.)"""
)
_QUOTED = re.compile(r"""(?s)(?P<inner>\$\(|`)|(?P<double>")|\\(?P<escaped>["\\$`])|(?P<plain>[^"\\$`]+|.)""")
_WITH_VALUE = ("--root", "--summary", "--reason", "--conversation")
_DEEPEST = 20
# Programs that take their arguments as text. Any other may be a wrapper that runs them.
_TAKES_TEXT = (
    r"(?:rg|[ef]?grep|ag|ack|echo|printf|cat|head|tail|ls|wc|sort|diff|sed|jq|pytest|touch|mkdir|cp|mv|rm"
    r"|git (?:grep|log|show|diff|add|commit|tag))(?:\.exe)? "
)
_LAUNCHERS_OWN = r"(?s)-.*|\w+=.*|[\d.]+[smhd]?|run|tool"
_OPTION_WITH_VALUE = r"(?!(?:-[0rim]|--|--foreground|--no-sync|--frozen|--locked)$)-[^=]*"


class _Input(str):
    """A here-document or here-string, which a command reads and does not get as an argument."""


def our_runs(command: str, depth: int = 0) -> Iterator[list[str]]:
    """The arguments of each run, without the options that take a value. Asking for help is no run."""
    commands: list[list[str]] = []
    _scan(command, 0, "", commands, depth)
    for before, words in zip([[], *commands], commands, strict=False):
        first = next((at for at, word in enumerate(words) if not re.fullmatch(_PREFIX, word)), len(words))
        names = [re.split(r"[/\\]", word)[-1] for word in words[first : first + 40]]
        for at, name in enumerate(names if names and re.fullmatch(_LAUNCHER, names[0]) else names[:1]):
            rest = words[first + at + 1 :]
            if re.fullmatch(_OURS, name):
                arguments = _without_values(rest)
                is_mention = at > 0 and bool(arguments) and re.fullmatch(r"-[a-zA-Z]", arguments[0])  # We have none.
                if "--help" not in arguments and not is_mention:
                    yield arguments
            elif re.fullmatch(_SHELL, name) and depth < _DEEPEST:
                if _runs_a_file(name, rest):
                    break
                scripts = [word for word in rest if not re.fullmatch(r"-\S*|/\w", word)] or before[1:]  # Or a pipe.
                for script in [" ".join(scripts)] if name in ("eval", "cmd") else scripts:
                    yield from our_runs(script, depth + 1)
                break
            elif re.match(_TAKES_TEXT, " ".join(names[at : at + 2]) + " "):
                may_chain = {";", "&", "&&", "|", "||"}.intersection(rest)  # `watch` hands its words to a shell.
                if not may_chain and _launches_next(words[first : first + at]):
                    break


def _launches_next(words: list[str]) -> bool:
    """Whether `words` are only launchers and their options, so that the next word is surely the program."""
    may_be_value = False
    for word in words:
        name = re.split(r"[/\\]", word)[-1]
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
        if re.fullmatch(r"[-+][aeuvxl]*o", word):
            next(words, None)
        elif not re.fullmatch(r"[-+][aefnuvxl]+|--(?:norc|noprofile|posix|login)?", word):
            is_doubtful = re.fullmatch(r"(?s)[-+].*|/(?:dev|proc)/.*|\$[^/]*|", word)
            return not is_doubtful and not isinstance(word, _Input)
    return False


def _without_values(words: list[str]) -> list[str]:
    kept, rest = [], iter(words)
    for word in rest:
        if word in _WITH_VALUE:
            next(rest, None)
        else:
            kept.append(word)
    return kept


def _scan(text: str, at: int, closer: str, commands: list[list[str]], depth: int) -> int:
    """Add each simple command's words, up to `closer`, and give where that ends. A here-document is one word."""
    words: list[str] = []
    heredocs: list[tuple[str, list[str]]] = []
    word: str | None = None
    is_quoted = is_target = is_input = False
    while token := (_QUOTED if is_quoted else _TOKEN).match(text, at):
        kind, at = token.lastgroup or "", token.end()
        is_closed = not is_quoted and token[0] == closer
        if kind == "plain" and word is None and token[0].startswith("#"):
            at = text.find("\n", at) % (len(text) + 1)
        elif kind in ("plain", "single", "escaped"):
            word = (word or "") + token[kind]
        elif kind == "double":
            word, is_quoted = word or "", not is_quoted
        elif kind == "inner" and not is_closed and depth < _DEEPEST:
            start, at = at, _scan(text, at, "`" if token[0] == "`" else ")", commands, depth + 1)
            located = re.fullmatch(r"(?:which|command -v) (\S+)", text[start : at - 1])
            word = (word or "") + (located[1] if located else "$")
        else:
            if word is not None:
                words += [] if is_target else [_Input(word) if is_input else word]
                word, is_target, is_input = None, False, False
            is_input = is_input or kind == "input"
            is_target = is_target or kind == "redirect"
            if kind == "heredoc":
                heredocs.append((token[kind], words))
            elif kind == "end" or is_closed:
                commands += [words] if words else []
                words = []
                if is_closed:
                    return at
                while heredocs and token[0] == "\n":
                    mark, reader = heredocs.pop(0)
                    end = re.compile(rf"(?m)^[ \t]*{re.escape(mark)}\r?$|\Z").search(text, at)
                    assert end is not None
                    reader.append(_Input(text[at : end.start()]))
                    at = end.end()
    commands.append(words if word is None or is_target else [*words, _Input(word) if is_input else word])
    return at
