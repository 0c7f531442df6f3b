"""A rule as the catalog keeps it. Plain classes over plain data, since every tool hook passes through here."""

import marshal
import re
from typing import Any

Record = dict[str, Any]
# As written; a text that any matching path holds; its regular expression; how specific it is.
Glob = tuple[str, str, str, int]
# Its id, level, start and end in the text, and first and last lines.
Part = tuple[str, int, int, int, int, int]


class CachedRule:
    path: str  # The real file.
    place: str  # Where it was found, which differs for a link or an import.
    client: str  # Whose folder holds it; or, for a nested manifest, its name in lower case.
    base: str  # It governs nothing outside this folder.
    always: bool  # Whether it governs all of `base`.
    at_start: bool  # Whether its own client loads it when a conversation starts.
    globs: list[Glob]
    unwanted: str  # The regular expression of its `!globs`.
    binding: bool
    enforcement: str
    private: bool
    title: str
    tokens: int  # An estimate.
    key: str  # Names this wording of it in a window.
    copies: list[tuple[str, str, str]]  # The key, client and path of each near-identical rule.
    text: str
    start: int  # Where the front matter ends.
    parts: list[Part]

    def __init__(self, packed: bytes) -> None:
        vars(self).update(marshal.loads(packed))

    def match(self, file: str) -> "Match | None":
        if file in (self.path, self.place) or (self.unwanted and re.match(self.unwanted, file)):
            return None
        for glob, literal, expression, weight in self.globs:
            if literal in file and re.match(expression, file):
                return Match(self, file, f"{glob} matches {file}", weight)
        if self.always and self.base:
            return Match(self, file, f"{file} is in {self.base}/", weight_of(f"{self.base}/**"))
        return Match(self, file, "always applies", 0) if self.always else None


class Match:
    """A rule, one file that it governs, and why. The greater the weight, the more specific; 0 is for every file."""

    def __init__(self, rule: CachedRule, file: str, reason: str, weight: int) -> None:
        self.rule, self.file, self.reason, self.weight = rule, file, reason, weight


def weight_of(glob: str) -> int:
    """Of a normalised glob: a file's own name outweighs folders, which outweigh the parts of a name."""
    *folders, name = glob.split("/")
    named = sum("*" not in folder for folder in folders)
    if "*" in name:
        return 100 * named + min(99, len(name.split(",")[0].strip("*.{}")))
    return 100 * (named + 1) + 10_000 * ("." in name[1:])
