"""One rule as the catalog stores it, and how it is matched against a file."""

import marshal
import re
from typing import NamedTuple


class Glob(NamedTuple):
    """One of a rule's file patterns, ready to be matched."""

    written: str
    literal: str  # A text that every matching path contains.
    expression: str  # The pattern as a regular expression.
    weight: int  # How specific it is; see `weight_of`.


class RulePart(NamedTuple):
    """One section of a rule's document, or one part of a long section."""

    id: str
    level: int  # Of its heading. 0 if it does not start with one.
    start: int  # Offsets in the rule's text.
    end: int
    first_line: int
    last_line: int


class Copy(NamedTuple):
    """A near-identical rule that is kept for another client."""

    key: str
    client: str
    path: str


class CachedRule(NamedTuple):
    """All that is needed to match a rule and to send it, without reading or parsing its file."""

    path: str  # The real file.
    place: str  # The path at which it was found, which differs for a link.
    client: str  # Whose folder holds it; or, for a nested manifest, its name in lower case.
    base: str  # It governs nothing outside this folder.
    always: bool  # Whether it governs all of `base`.
    at_start: bool  # Whether its own client loads it when a conversation starts.
    globs: list[Glob]  # Most specific first.
    unwanted: str  # The regular expression of its `!globs`.
    binding: bool
    enforcement: str
    private: bool
    title: str
    tokens: int  # An estimate.
    key: str  # Identifies this wording of the rule in a window.
    copies: list[Copy]
    text: str
    start: int  # Where the front matter ends.
    parts: list[RulePart]
    source: str = ""  # The name of its source, which then also starts its paths and ids. Empty for the root.

    def pack(self) -> bytes:
        """Serialise the rule. marshal takes only plain tuples, so the nested ones lose their names."""
        fields = self._asdict()
        for name in ("globs", "copies", "parts"):
            fields[name] = [tuple(item) for item in fields[name]]
        return marshal.dumps(fields)

    @classmethod
    def unpack(cls, packed: bytes) -> "CachedRule":
        """Restore a rule from what `pack` returned."""
        fields = marshal.loads(packed)
        globs = [Glob(*glob) for glob in fields.pop("globs")]
        copies = [Copy(*copy) for copy in fields.pop("copies")]
        parts = [RulePart(*part) for part in fields.pop("parts")]
        return cls(globs=globs, copies=copies, parts=parts, **fields)

    def match(self, file: str) -> "Match | None":
        """Say why the rule governs `file`, a path within `base`. Returns None if it does not."""
        if file in (self.path, self.place) or (self.unwanted and re.match(self.unwanted, file)):
            return None
        for glob in self.globs:
            if glob.literal in file and re.match(glob.expression, file):
                return Match(self, file, f"{glob.written} matches {file}", glob.weight)
        if not self.always:
            return None
        if self.base:
            return Match(self, file, f"{file} is in {self.base}/", weight_of(f"{self.base}/**"))
        return Match(self, file, "always applies", 0)


class Match:
    """A rule, one file that it governs, and why. A greater weight is more specific; 0 is a rule for every file."""

    def __init__(self, rule: CachedRule, file: str, reason: str, weight: int) -> None:
        self.rule = rule
        self.file = file
        self.reason = reason
        self.weight = weight


def weight_of(glob: str) -> int:
    """Score how specific a normalised glob is. A file's own name outweighs folders, which outweigh part of a name."""
    *folders, name = glob.split("/")
    named_folders = sum("*" not in folder for folder in folders)
    if "*" in name:
        return 100 * named_folders + min(99, len(name.split(",")[0].strip("*.{}")))
    weight = 100 * (named_folders + 1)
    if "." in name[1:]:  # With a suffix it names a file, not a folder.
        weight += 10_000
    return weight
