"""The messages that actions produce, and how several are fitted into one reply."""

from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.core.delivery.allowance import NOTHING, SENT_TOKENS, Allowance, Draft, sent_key
from context_mcp.core.delivery.sender import Compose

_FEWEST_CHARACTERS = 40  # A note is left out rather than cut shorter than this.


class Note(NamedTuple):
    """One message for the model. Postponed notes are stored as lists, so the fields keep their order."""

    name: str  # Of the action.
    text: str
    rest: str  # How to get what does not fit.
    once: bool = False  # Whether it is sent only once in a window.
    section: str = ""  # The id of the section that it quotes.
    private: bool = False

    @property
    def key(self) -> str:
        """The key by which a window knows that it has this note."""
        return "action:" + sent_key(self.name, self.text)

    def shown(self, characters: int) -> str:
        """Return the note as the model sees it, with its text cut to `characters`."""
        text = self.text.strip()
        if len(text) > characters:
            text = f"{text[:characters]}… [{len(text) - characters:,} more characters: {self.rest}]"
        return f"context-mcp ({self.name}): {text}\n"


def compose_notes(notes: Sequence[Note]) -> Compose:
    """Return the function that words the notes. The longest are cut first, so none crowds out the others."""

    def compose(allowance: Allowance) -> Draft:
        new = [note for note in notes if not (note.once and allowance.was_sent(note.key))]
        if not new:
            return NOTHING

        def text(count: int, characters: int) -> str:
            more = f"[{len(new) - count} more: raise lifecycle.budget]\n" if count < len(new) else ""
            return "".join(note.shown(characters) for note in new[:count]) + more

        shown = new[: allowance.most(len(new), lambda count: text(count, _FEWEST_CHARACTERS))]
        if not shown:
            return NOTHING if new[0].once else Draft(allowance.clip(new[0].text), {}, private=new[0].private)
        longest = min(max(len(note.text) for note in shown), allowance.most_characters)
        characters = max(_FEWEST_CHARACTERS, allowance.most(longest, lambda characters: text(len(shown), characters)))
        sections = [
            {
                "id": note.section,
                "path": note.section.partition("#")[0],
                SENT_TOKENS: allowance.count(note.shown(characters)),
            }
            for note in shown
            if note.section
        ]
        keys = [note.key for note in shown if note.once]
        private = any(note.private for note in shown)
        return Draft(text(len(shown), characters), {"sections": sections}, keys, private)

    return compose
