"""The rules that say which values of a data file are secret. `secret_values` is the way to use them."""

import re

from context_mcp.base.redaction import redact
from context_mcp.tree import tables

MASK = "\ufffc"  # The object replacement character, which is in no word.

_SECRET_NAME = (
    r"(?:pass(?:w(?:or)?d|phrase|code)|(?<![a-z])(?:pass|pwd|pw|pin|auth|salt|dsn|otp|cvv)|secrets?|token|credentials?"
    r"|authorization|cookie|mnemonic|connection[_ -]?string|webhook(?:[_ -]?url)?"
    r"|(?:api|access|secret|private|account|signing|encryption|master|licen[cs]e|app|client|auth|ssh)[_ -]?key)"
    r"(?:[_ -]?(?:hash|value|base|prod|live|\d{1,2}))?"
)
_CLUE = re.compile("pass|pw|pin|auth|salt|dsn|otp|cvv|secret|token|credential|cookie|mnemonic|connection|webhook|key")
_ENDS_WITH_SECRET_NAME = rf"(?i){_SECRET_NAME}\s*$"
_SECRET_KEY = re.compile(rf"""{_SECRET_NAME}["']?[ \t]*(?:[:=]|>(?=[^<]*</))[ \t]*""", re.I)
# Lists of environment variables give the name on one line and the value on the next.
_SECRET_VARIABLE = rf"""(?i)\b(?:name|key)["']?[ \t]*[:=][ \t]*["']?[\w.-]{{0,80}}{_SECRET_NAME}\b"""
_VALUE_KEY = re.compile(r"""\bvalue["']?[ \t]*[:=][ \t]*""", re.I)
_VALUE = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|\[[^\]]*\]|[^<]+(?=</)|.+""")
_NO_SECRET = r"""(?i)["']?(?:true|false|null|none|~|\$\{?\{? ?[\w.]+ ?\}?\}?)?["']?,?\s*"""
_OPENS_BLOCK = re.compile(r"""(?:[|>][+-]?|[\[{]|\"\"\"|''')?\s*""")
_LONG_RUN = r"[A-Za-z0-9+_=-]{24,}"
_KIND_CHANGE = r"(?=[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z])"


def mask(path: str, text: str) -> str:
    """Return a data file's text with `MASK` for each character of a secret value."""
    return mask_by_look(_mask_columns(text) if tables.is_table(path) else _mask_keyed_values(text))


def mask_by_look(text: str) -> str:
    """Mask what looks like a secret wherever it stands: the ledger's patterns, and long random strings."""
    return re.sub(_LONG_RUN, _mask_if_random, redact(text, masked))


def mask_secret_keys(line: str) -> str:
    """Mask the value of each key in one line that has a secret's name."""
    return mask_after(_SECRET_KEY, line)[0]


def may_name_secret(line: str) -> bool:
    """Return False for most lines that hold no secret's name. It is much quicker than the exact tests."""
    return _CLUE.search(line.lower()) is not None


def is_secret_name(name: str) -> bool:
    """Return whether a key or a column with this name holds a secret."""
    return re.search(_ENDS_WITH_SECRET_NAME, name[-80:]) is not None


def names_secret_variable(line: str) -> bool:
    """Return whether a line gives a secret's name as a value, as in `name: API_KEY`."""
    return re.search(_SECRET_VARIABLE, line) is not None


def masked(secret: str) -> str:
    """Return `MASK` for each character of `secret`, apart from line breaks."""
    return "\n".join(MASK * len(line) for line in secret.split("\n"))


def _mask_columns(text: str) -> str:
    """Mask a table's columns that have a secret's name, and the value in each row that starts with such a name."""
    table = tables.read_table(text)
    if table is None:
        return text
    columns = [at for at, name in enumerate(table.header.cells) if is_secret_name(name)]
    lines = text.split("\n")
    read_to = table.header.last_line
    for row in tables.rows(text, table.delimiter):
        if row.first_line <= table.header.last_line:
            continue
        read_to = row.last_line
        secrets = [row.cells[at] for at in columns if at < len(row.cells)]
        if is_secret_name(row.cells[0]):  # A table of settings: a name, then its value.
            secrets += row.cells[1:2]
        if secrets:
            source = "\n".join(lines[row.first_line - 1 : row.last_line])
            for secret in sorted(secrets, key=len, reverse=True):
                written = secret if secret in source else secret.replace('"', '""')
                source = source.replace(written, masked(written)) if written in source else masked(source)
            lines[row.first_line - 1 : row.last_line] = source.split("\n")
    if columns:  # Whatever the parser could not read may hold a secret column too.
        lines[read_to:] = map(masked, lines[read_to:])
    return "\n".join(lines)


def _mask_keyed_values(text: str) -> str:
    """Mask the values of secret keys in YAML, JSON, TOML, XML and the like, also those that span lines."""
    lines = []
    block_indent: int | None = None  # Of the secret key whose value goes on below it.
    closing_quotes = ""
    follows_secret_name = False
    for line in text.split("\n"):
        indent = len(line) - len(line.lstrip())
        is_in_block = block_indent is not None and (
            indent > block_indent or not line.strip() or (indent == block_indent and line.lstrip().startswith("- "))
        )
        if closing_quotes or is_in_block:
            if closing_quotes in line:
                closing_quotes = ""
            lines.append(line[:indent] + masked(line[indent:]))
            continue
        names_secret = names_secret_variable(line)
        if names_secret or follows_secret_name:
            line, _ = mask_after(_VALUE_KEY, line)
        follows_secret_name = names_secret
        line, opener = mask_after(_SECRET_KEY, line)
        closing_quotes = opener if opener in ('"""', "'''") else ""
        block_indent = None if opener is None else len(line) - len(line.lstrip(" \t-"))
        lines.append(line)
    return "\n".join(lines)


def mask_after(key: re.Pattern[str], line: str) -> tuple[str, str | None]:
    """Mask the value after each match of `key`. Also returns the mark that opens a block, if the line ends in one."""
    kept = []
    position = 0
    while found := key.search(line, position):
        kept.append(line[position : found.end()])
        position = found.end()
        if _OPENS_BLOCK.fullmatch(line, position):
            return "".join(kept) + line[position:], line[position:].strip()
        if value := _VALUE.match(line, position):
            kept.append(value[0] if re.fullmatch(_NO_SECRET, value[0]) else masked(value[0]))
            position = value.end()
    return "".join(kept) + line[position:], None


def _mask_if_random(run: re.Match[str]) -> str:
    """Mask a run that looks like a random key: it switches between letter cases and digits more than names do."""
    text = run[0]
    is_uuid = len(text) == 36 and text.count("-") == 4
    is_random = len(re.findall(_KIND_CHANGE, text)) * 4 >= len(text) and any(map(str.isdigit, text))
    return masked(text) if is_random and not is_uuid else text
