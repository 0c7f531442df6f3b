"""Characters that a reader cannot see, and that can steer a terminal or carry instructions to a model."""

import re

_HIDDEN = (
    "[\x00-\x08\x0b-\x1f\x7f-\x9f"  # Control characters, but for the tab and the line feed.
    "\u00ad\u034f\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u2028-\u202e\u2060-\u206f\u3164\ufeff\uffa0\ufff9-\ufffb"
    "\U000e0000-\U000e0fff]"  # Tag characters, which spell ASCII invisibly, and further variation selectors.
    # Persian, the Indic scripts and emoji need one joiner or selector after a letter of their own, never a run.
    "|(?<![^\x00-\x7f])[\u200c\u200d\ufe00-\ufe0e]|(?<![^\x00-\x7f])\ufe0f(?!\u20e3)"
    "|(?<=[\u200c\u200d])[\u200c\u200d\ufe00-\ufe0f]|(?<=[\ufe00-\ufe0f])[\u200c\ufe00-\ufe0f]"
)
# Colours and cursor movements; titles and links, which end at a bell or another escape; and the short sequences.
_TERMINAL_CODES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[ -/]*[0-~])"


def without_terminal_codes(printed: str) -> str:
    """Return a program's output as plain text, without colours or other instructions to a terminal."""
    return without_hidden(re.sub(_TERMINAL_CODES, "", printed))


def without_hidden(text: str) -> str:
    """Return `text` without control and invisible characters. Tabs and line feeds stay."""
    return text if text.isascii() and text.isprintable() else re.sub(_HIDDEN, "", text)


def one_line(text: str) -> str:
    """Return `text` as one line of visible characters, with single spaces between its words."""
    if not text.isprintable() or not text.isascii():
        text = re.sub(_HIDDEN, "", " ".join(text.split()))
    return " ".join(text.split())
