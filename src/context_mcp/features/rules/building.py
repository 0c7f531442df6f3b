"""Find and read the rules of a tree: the slow way, taken only when the catalog is out of date."""

import marshal
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations

from context_mcp.base.errors import ContextError
from context_mcp.base.files import digest, fingerprint, unchanged
from context_mcp.features.rules.catalog import Row, RuleCatalog
from context_mcp.features.rules.entry import Glob, Record, weight_of
from context_mcp.features.rules.catalog import Stamps, may_declare_globs, names_in, unpacked
from context_mcp.tokens.counter import estimate
from context_mcp.tree import conventions, globs, rules
from context_mcp.tree.listing import Listing
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.reading import read_document, read_text

_MANIFESTS = ("agents.md", "claude.md")
_ENFORCEMENT_KEYS = ("enforced_by", "enforced-by", "enforcedby", "enforcement", "lint", "lints", "test", "tests")
_ENFORCED_BY = re.compile(r"^[ \t>*_-]*(?:enforced by|enforcement)[*_]*:[*_]*[ \t]*(\S.*)", re.I | re.M)
_IMPORT = re.compile(r"(?<!\S)@(?:\./)?(agents\.md)\b", re.I)
_WILD = re.compile(r"\{.*\}|\[.*\]|[*?]")
_COPY_LIKENESS = 0.8


def build(listing: Listing, before: RuleCatalog | None) -> RuleCatalog:
    """What has not changed since `before` is not read again."""
    root = listing.root
    old_files, old_folders = map(unpacked, before.everything) if before else ({}, {})
    kept = {record["place"]: record for row in (before.rows if before else ()) for record in [marshal.loads(row[2])]}
    files: Stamps = {path: (fingerprint(f"{root}/{path}"), "") for path in listing.documents}
    records: list[Record] = []
    for place, path in sorted(_locations(listing)):
        is_same = path in old_files and unchanged(f"{root}/{path}", old_files[path][0])
        if is_same and kept.get(place, {}).get("path") == path:
            record: Record | None = kept[place]
        elif _is_rule_by_place(place) or (not (is_same and not old_files[path][1]) and may_declare_globs(root, path)):
            record = _read(listing, place, path)
        else:
            continue
        files[path] = files[path][0], "rule"  # Even one that governs nothing yet.
        if record is not None and not conventions.is_fixture(place):
            records.append(record | {"private": path in listing.private})
    _note_copies(records)
    folders: Stamps = {}
    for folder, known in listing.folders.items():
        old = old_folders.get(folder, ("", ""))
        names = old[1] if old[1] and old[0] == known else names_in(f"{root}/{folder}")
        folders[folder] = known, names if unchanged(f"{root}/{folder}", known) else ""
    return RuleCatalog.of(list(map(_row, records)), dict(listing.sources), files, folders)


def unreadable_rules(listing: Listing) -> list[str]:
    """Why each file that lies where rules do cannot be read. What it would govern is unknown."""
    paths = {
        path for place, path in _locations(listing) if _is_rule_by_place(place) and not conventions.is_fixture(place)
    }
    reasons = []
    for path in sorted(paths):
        try:
            read_text(listing.root, path, listing.scope.document_bytes)
        except ContextError as error:
            reasons.append(str(error))
    return reasons


def _locations(listing: Listing) -> Iterator[tuple[str, str]]:
    """Each document, and each link by which a client would take one for a rule."""
    yield from ((path, path) for path in listing.documents)
    for link, real in listing.links.items():
        inner = (path for path in listing.documents if conventions.is_within(path, real))
        for path in inner if real in listing.folders else {real} & listing.documents:
            if _is_rule_by_place(place := link + path[len(real) :]):
                yield place, path


def _is_rule_by_place(place: str) -> bool:
    return bool(_folder_governed(place)) or (conventions.is_rule(place) and bool(rules.place_of(place)[0]))


def _folder_governed(place: str) -> str:
    """By a nested manifest. The root's own are entry files."""
    if conventions.name_of(place).lower() not in _MANIFESTS or rules.place_of(place)[0]:
        return ""
    folder = conventions.folder_of(place)
    return conventions.folder_of(folder) if conventions.name_of(folder) in (".claude", ".github") else folder


def _read(listing: Listing, place: str, path: str) -> Record | None:
    try:
        document = read_document(listing.root, path, listing.scope)
    except ContextError:  # `status` and `rules` name it.
        return None
    front, rule = document.front, rules.read_rule(place, document.front)
    if folder := _folder_governed(place):
        rule = rule._replace(client=conventions.name_of(place).lower(), base=folder, always=not rule.globs)
    elif conventions.is_archived(place[len(rule.base) :]) or front.text("inclusion", "trigger").lower() == "manual":
        return None
    body = document.text[front.end :]
    if not (rule.globs or rule.always) or not body.strip():
        return None
    wanted = [_glob(rule, glob) for glob in rule.globs if not glob.startswith("!")]
    unwanted = [one[1:] for glob in rule.globs if glob.startswith("!") for one in rules.from_root(rule, glob)]
    is_unscoped = rule.always or (rule.client == "claude" and not front.items("paths"))
    return {
        "path": path,
        "place": place,
        # Outside a client's folder, a suffix still tells whom a rule was written for.
        "client": rule.client or "other" * rules.is_rule_file(place),
        "base": rule.base,
        "always": rule.always or not wanted,
        "at_start": is_unscoped and not rule.base,
        "globs": sorted(wanted, key=lambda glob: -glob[3]),
        "unwanted": globs.expression(unwanted) if unwanted else "",
        "binding": re.match(r"(?:true|yes|on)\b", front.text("binding"), re.I) is not None,
        "enforcement": _enforcement(document),
        "title": shorten(" ".join((document.description or document.title).split()), 70),
        "tokens": estimate(body[:200_000]) * max(len(body), 200_000) // 200_000,
        "key": f"rule:{digest(path + document.text)}",
        "text": document.text,
        "start": front.end,
        "parts": [
            (document.id(one), one.level * (one.part == 1), one.start, one.end, one.first_line, one.last_line)
            for one in document.sections
            if document.text[max(one.start, front.end) : one.end].strip()
        ],
    }


def _glob(rule: rules.Rule, glob: str) -> Glob:
    spellings = rules.from_root(rule, glob)
    normal = globs.normalise(glob)
    literal = max((piece.strip("/") for piece in _WILD.split(normal)), key=len)
    weight = weight_of(normal if normal.startswith(f"{rule.base}/") else globs.normalise(spellings[-1]))
    if rules.matches_everything(glob):  # `*.*` is meant for a Makefile too.
        return glob, "", "", weight_of(f"{rule.base}/**") if rule.base else 0
    return glob, literal, globs.expression(spellings), max(1, weight)


def _enforcement(document: Document) -> str:
    named = document.front.items(*_ENFORCEMENT_KEYS) + _ENFORCED_BY.findall(document.text, document.front.end)
    return shorten(" ".join("; ".join(dict.fromkeys(named)).split()), 200)


def _note_copies(records: list[Record]) -> None:
    """People keep one rule in several clients' folders, or have CLAUDE.md import the AGENTS.md beside it."""
    projects = defaultdict(list)
    for record in records:
        body = record["text"][record["start"] :]
        record["copies"] = []
        projects[record["base"]].append((record, {" ".join(line.split()) for line in body.split("\n")} - {""}))
    for project in projects.values():
        for (one, lines), (other, its_lines) in combinations(project, 2):
            if one["client"] == other["client"]:
                continue
            if len(lines & its_lines) >= _COPY_LIKENESS * max(len(lines), len(its_lines)):
                one["copies"].append((other["key"], other["client"], other["path"]))
                other["copies"].append((one["key"], one["client"], one["path"]))
            elif (one["client"], other["client"]) == _MANIFESTS and _IMPORT.search(other["text"]):
                is_only_import = not _IMPORT.sub("", other["text"]).strip()
                one["copies"].append((other["key"] if is_only_import else one["key"], other["client"], other["path"]))


def _row(record: Record) -> Row:
    literals = [""] if record["always"] else [glob[1] for glob in record["globs"]]
    return record["base"] and f"{record['base']}/", literals, marshal.dumps(record)
