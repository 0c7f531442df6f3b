"""Find and parse the rules of a tree. This is slow, so it runs only when the catalog is out of date."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from context_mcp.base.errors import ContextError
from context_mcp.base.files import digest, fingerprint, unchanged
from context_mcp.features.rules.catalog import Fingerprints, Row, RuleCatalog, may_declare_globs, names_in, unpacked
from context_mcp.features.rules.entry import CachedRule, Copy, Glob, RulePart, weight_of
from context_mcp.tokens.counter import estimate
from context_mcp.tree import conventions, formats, globs, rules
from context_mcp.tree.listing import Listing
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.reading import read_document, read_text

_IMPORTED_AND_IMPORTER = (("agents.md", "claude.md"), ("agents.md", "gemini.md"))
_OVERRIDE = "agents.override.md"
_ENFORCEMENT_KEYS = ("enforced_by", "enforced-by", "enforcedby", "enforcement", "lint", "lints", "test", "tests")
_ENFORCED_BY = re.compile(r"^[ \t>*_-]*(?:enforced by|enforcement)[*_]*:[*_]*[ \t]*(\S.*)", re.I | re.M)
_IMPORT = re.compile(r"(?<!\S)@(?:\./)?(agents\.md)\b", re.I)
_WILD = re.compile(r"\{.*\}|\[.*\]|[*?]")
_COPY_LIKENESS = 0.8  # The share of their lines that two rules must have in common.
_SAMPLE_CHARACTERS = 200_000  # The tokens of a longer rule are extrapolated from its start.


def build(listing: Listing, before: RuleCatalog | None) -> RuleCatalog:
    """Make the catalog of the listed tree. Files that have not changed since `before` are not read again."""
    root = listing.root
    old_files: Fingerprints = {}
    old_folders: Fingerprints = {}
    old_rules: dict[str, CachedRule] = {}
    if before:
        old_files, old_folders = map(unpacked, before.everything)
        for _, _, packed in before.rows:
            old_rule = CachedRule.unpack(packed)
            old_rules[old_rule.place] = old_rule
    files: Fingerprints = {path: (fingerprint(f"{root}/{path}"), "") for path in listing.documents}
    found: list[CachedRule] = []
    for place, path in sorted(_candidates(listing)):
        known, mark = old_files.get(path, ("", ""))
        is_same = path in old_files and unchanged(f"{root}/{path}", known)
        is_still_no_rule = is_same and not mark
        rule = old_rules.get(place)
        if not (is_same and rule and rule.path == path):
            if not _is_rule_by_place(place) and (is_still_no_rule or not may_declare_globs(root, path)):
                continue
            rule = _read(listing, place, path)
        files[path] = files[path][0], "rule"  # Even if it governs nothing yet.
        if rule is not None and not conventions.is_fixture(place):
            found.append(rule._replace(private=path in listing.private, copies=[]))
    found = _without_overridden(found)
    _note_copies(found)
    return RuleCatalog.of(list(map(_row, found)), dict(listing.sources), files, _folders(listing, old_folders))


def _folders(listing: Listing, old_folders: Fingerprints) -> Fingerprints:
    """Pair each folder's fingerprint with a digest of its entries, reusing the digests of unchanged folders."""
    folders: Fingerprints = {}
    for folder, known in listing.folders.items():
        location = f"{listing.root}/{folder}"
        old_known, names = old_folders.get(folder, ("", ""))
        if not names or old_known != known:
            names = names_in(location)
        if not unchanged(location, known):  # The digest may be newer than the listing.
            names = ""
        folders[folder] = known, names
    return folders


def unreadable_rules(listing: Listing) -> list[str]:
    """Return an error message for each file that lies where rules are kept, but cannot be read."""
    paths = {
        path for place, path in _candidates(listing) if _is_rule_by_place(place) and not conventions.is_fixture(place)
    }
    reasons = []
    for path in sorted(paths):
        try:
            read_text(listing.root, path, listing.scope.document_bytes)
        except ContextError as error:
            reasons.append(str(error))
    return reasons


def _candidates(listing: Listing) -> Iterator[tuple[str, str]]:
    """Yield (where it is found, its real path) for each document, and for each link that makes one a rule."""
    yield from ((path, path) for path in listing.documents)
    for link, real in listing.links.items():
        inner = (path for path in listing.documents if conventions.is_within(path, real))
        for path in inner if real in listing.folders else {real} & listing.documents:
            place = link + path[len(real) :]
            if _is_rule_by_place(place):
                yield place, path


def _is_rule_by_place(place: str) -> bool:
    """Whether a document at this path is a rule, whatever its front matter says."""
    return bool(_folder_governed(place)) or (conventions.is_rule(place) and bool(rules.client_and_base(place)[0]))


def _folder_governed(place: str) -> str:
    """Return the folder that a nested manifest governs, or "" for any other file and the root's entry files."""
    if conventions.name_of(place).lower() not in conventions.FOLDER_INSTRUCTIONS or rules.client_and_base(place)[0]:
        return ""
    folder = conventions.folder_of(place)
    is_clients_own = conventions.name_of(folder) in (".claude", ".gemini", ".github")
    return conventions.folder_of(folder) if is_clients_own else folder


def _without_overridden(found: list[CachedRule]) -> list[CachedRule]:
    """Leave out each AGENTS.md that an AGENTS.override.md beside it replaces, unless it is binding."""
    overridden = {rule.base for rule in found if rule.client == _OVERRIDE and rule.always and not rule.private}
    return [rule for rule in found if rule.client != "agents.md" or rule.base not in overridden or rule.binding]


def _read(listing: Listing, place: str, path: str) -> CachedRule | None:
    """Parse one document as a rule. Returns None if it is unreadable, empty, archived or governs nothing."""
    try:
        document = read_document(listing.root, path, listing.scope)
    except ContextError:  # `status` and `rules` name it.
        return None
    front = document.front
    binding = re.match(r"(?:true|yes|on)\b", front.text("binding"), re.I) is not None
    # A skill's `paths` say when its client may offer it. Its text is a procedure, to be followed only once chosen.
    is_skill = conventions.name_of(place).lower() == "skill.md" and not _is_rule_by_place(place)
    if conventions.is_withheld_from_model(document.text) or (is_skill and not binding):
        return None
    rule = rules.read_rule(place, front)
    if folder := _folder_governed(place):
        rule = rule._replace(client=conventions.name_of(place).lower(), base=folder, always=not rule.globs)
    elif conventions.is_archived(place[len(rule.base) :]) or front.text("inclusion", "trigger").lower() == "manual":
        return None
    body = document.text[front.end :]
    if not (rule.globs or rule.always) or not body.strip():
        return None
    wanted: list[Glob] = []
    unwanted: list[str] = []
    for glob in rule.globs:
        if glob.startswith("!"):
            unwanted += [spelling[1:] for spelling in rules.from_root(rule, glob)]
        else:
            wanted.append(_glob(rule, glob))
    client = rule.client
    if not client and rules.is_rule_file(place):  # Its suffix shows that it was written for some client.
        client = "other"
    is_unscoped = rule.always or (rule.client == "claude" and not front.items("paths"))
    return CachedRule(
        path=path,
        place=place,
        client=client,
        base=rule.base,
        always=rule.always or not wanted,
        at_start=is_unscoped and not rule.base and formats.syntax_of(place) == "markdown",  # It loads no other format.
        globs=sorted(wanted, key=lambda glob: -glob.weight),
        unwanted=globs.expression(unwanted) if unwanted else "",
        binding=binding,
        enforcement=_enforcement(document),
        private=path in listing.private,
        title=shorten(" ".join((document.description or document.title).split()), 70),
        tokens=estimate(body[:_SAMPLE_CHARACTERS]) * max(len(body), _SAMPLE_CHARACTERS) // _SAMPLE_CHARACTERS,
        key=f"rule:{digest(path + document.text)}",
        copies=[],
        text=document.text,
        start=front.end,
        parts=list(_parts(document)),
    )


def _parts(document: Document) -> Iterator[RulePart]:
    """Yield the sections that have text after the front matter."""
    for section in document.sections:
        if document.text[max(section.start, document.front.end) : section.end].strip():
            level = section.level if section.part == 1 else 0
            yield RulePart(
                document.id(section), level, section.start, section.end, section.first_line, section.last_line
            )


def _glob(rule: rules.Rule, glob: str) -> Glob:
    """Prepare one of a rule's patterns for matching."""
    spellings = rules.from_root(rule, glob)
    normal = globs.normalise(glob)
    literal = max((piece.strip("/") for piece in _WILD.split(normal)), key=len)
    weight = weight_of(normal if normal.startswith(f"{rule.base}/") else globs.normalise(spellings[-1]))
    if rules.matches_everything(glob):  # `*.*` is meant for a Makefile too.
        return Glob(glob, "", "", weight_of(f"{rule.base}/**") if rule.base else 0)
    return Glob(glob, literal, globs.expression(spellings), max(1, weight))


def _enforcement(document: Document) -> str:
    """Return, on one line, what the rule says that it is enforced by."""
    named = document.front.items(*_ENFORCEMENT_KEYS) + _ENFORCED_BY.findall(document.text, document.front.end)
    return shorten(" ".join("; ".join(dict.fromkeys(named)).split()), 200)


def _note_copies(found: list[CachedRule]) -> None:
    """Fill in `copies`: people keep a rule in several clients' folders, or have CLAUDE.md import AGENTS.md."""
    by_base = defaultdict(list)
    for rule in found:
        lines = {" ".join(line.split()) for line in rule.text[rule.start :].split("\n")} - {""}
        by_base[rule.base].append((rule, lines))
    for neighbours in by_base.values():
        for (rule, lines), (other, other_lines) in combinations(neighbours, 2):
            if rule.client == other.client:
                continue
            if len(lines & other_lines) >= _COPY_LIKENESS * max(len(lines), len(other_lines)):
                rule.copies.append(Copy(other.key, other.client, other.path))
                other.copies.append(Copy(rule.key, rule.client, rule.path))
            elif (rule.client, other.client) in _IMPORTED_AND_IMPORTER and _IMPORT.search(other.text):
                is_only_import = not _IMPORT.sub("", other.text).strip()
                rule.copies.append(Copy(other.key if is_only_import else rule.key, other.client, other.path))


def _row(rule: CachedRule) -> Row:
    """Pack a rule, beside what lets a hook rule out most paths without unpacking it."""
    literals = [""] if rule.always else [glob.literal for glob in rule.globs]
    prefix = f"{rule.base}/" if rule.base else ""
    return prefix, literals, rule.pack()
