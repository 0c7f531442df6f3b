"""Find the paths and ids in a sentence, so that a page can link them."""

import re
from collections.abc import Iterator

from context_mcp.base.source_ids import NAME

# Without a folder before it, only these endings tell a file from `example.com` or `os.path`.
_ENDINGS = "mdx?|mdc|markdown|rst|adoc|asciidoc|org|ipynb|txt|ya?ml|jsonl?|toml|[ct]sv|py|tsx?|go|rs|rb|java|sh|sql"
_PART = r"[\w.@+%-]{1,200}"
_NAME = re.compile(
    rf"""(?<![\w.@+%/:\\~-])  # Not the middle of a word, of a URL or of an absolute path.
    (?:{NAME}:)?
    (?: (?: (?:{_PART}/){{1,40}}{_PART}\.[a-z][a-z0-9]{{0,7}} | {_PART}\.(?:{_ENDINGS}) ) (?![\w/-]|\.\w)
        (?: \#(?:[\w~-]|[.:/](?=\w))* | :\d+(?:-\d+)? )?
      | (?:{_PART}/){{1,40}} (?![\w.@+%*<{{/-]) )""",
    re.VERBOSE,
)


def names_in(text: object) -> Iterator[tuple[str, bool]]:
    """Cut `text` into pieces that add up to it, each with whether it looks like a path or an id."""
    whole = str(text)
    end = 0
    for found in _NAME.finditer(whole):
        yield whole[end : found.start()], False
        yield found[0], True
        end = found.end()
    yield whole[end:], False
