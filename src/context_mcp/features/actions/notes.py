"""What actions have to say, and how that is fitted to a reply."""

from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft, sent_key
from context_mcp.core.delivery.sender import Compose


class Note(NamedTuple):
    name: str
    text: str
    rest: str  # How to get what does not fit.
    once: bool = False  # In a window.
    section: str = ""
    private: bool = False

    @property
    def key(self) -> str:
        return "action:" + sent_key(self.name, self.text)

    def shown(self, characters: int) -> str:
        text = self.text.strip()
        if len(text) > characters:
            text = f"{text[:characters]}… [{len(text) - characters:,} more characters: {self.rest}]"
        return f"context-mcp ({self.name}): {text}\n"


def saying(notes: Sequence[Note]) -> Compose:
    """The longest are shortened first, so that one cannot crowd out the others."""

    def compose(allowance: Allowance) -> Draft:
        new = [note for note in notes if not (note.once and allowance.was_sent(note.key))]
        if not new:
            return NOTHING

        def text(count: int, characters: int) -> str:
            more = f"[{len(new) - count} more: raise lifecycle.budget]\n" if count < len(new) else ""
            return "".join(note.shown(characters) for note in new[:count]) + more

        shown = new[: allowance.most(len(new), lambda count: text(count, 40))]
        if not shown:
            return NOTHING if new[0].once else Draft(allowance.clip(new[0].text), {}, private=new[0].private)
        longest = min(max(len(note.text) for note in shown), allowance.most_characters)
        characters = max(40, allowance.most(longest, lambda characters: text(len(shown), characters)))
        sections = [{"id": note.section, "path": note.section.partition("#")[0]} for note in shown if note.section]
        keys, private = [note.key for note in shown if note.once], any(note.private for note in shown)
        return Draft(text(len(shown), characters), {"sections": sections}, keys, private)

    return compose
