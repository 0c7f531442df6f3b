"""Where things are: source, tests, documents, decisions and packages."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from context_mcp.features.project_map.ecosystems import Package, is_aside, language_of
from context_mcp.features.project_map.project_files import ProjectFiles
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, name_of

_TESTS = re.compile(r"(?i:_*tests?_*|specs?|e2e|(?:unit|integration|e2e)[-_]tests?)|\w+Tests?")
_TEST_FILE = re.compile(r"(?:[._](?:test|spec)|Tests?)\.\w+$|^test_")
_DOCS = re.compile(r"(?i)docs?|documentation|wiki|handbook")
_DECISIONS = re.compile(r"(?i)adrs?|rfcs?|decisions?|(?:architecture[-_ ])?decision[-_ ](?:records?|log)|proposals")
_DECISION_FILE = re.compile(r"(?i)(?:^|[-_ ])decisions?(?:[-_ ]log)?\.\w+$|^(?:adr|rfc)[-_]")
_TOOLING = re.compile(r"(?i)scripts?|tools|hack|bin")
_SETTINGS = re.compile(r"(?i)^\.|\.config\.\w+$|^(?:setup|noxfile|conftest|manage|package|build|mix)\.|\.(?:ba)?sh$")
_CI = (
    ".github/workflows/",
    ".gitlab-ci.yml",
    ".circleci/",
    ".buildkite/",
    ".ci/",
    "Jenkinsfile",
    "azure-pipelines.yml",
)
_MOST_MEMBERS = 8
_MEMBER_BYTES = 90


def layout(sources: ProjectFiles, packages: list[Package]) -> dict[str, list[str]]:
    """Each kind of place, with its entries in order of weight."""
    code: dict[str, list[str]] = defaultdict(list)
    tests: list[str] = []
    beside: list[str] = []
    for path in filter(language_of, sources.paths):
        if folder := _outermost(_TESTS, path):
            tests.append(folder)
        elif mark := _TEST_FILE.search(name_of(path)):
            beside.append(f"test_*{posixpath.splitext(path)[1]}" if mark[0] == "test_" else f"*{mark[0]}")
        elif "/" in path or not _SETTINGS.search(path):
            code[_top(path)].append(path)
    product = [top for top in code if not is_aside(top) and not _TOOLING.fullmatch(top)]
    product.sort(key=lambda top: (-len(code[top]), top))
    ci = [place for place in _CI if any(path.startswith(place) for path in sources.paths)]
    docs = _docs(sources, set(product) | set(tests) | {_top(one.source) for one in packages})
    named = {*product, *tests, *docs, *(_top(one.source) for one in packages)}
    others = sorted({_top(path) for path in sources.paths if not path.startswith(".")} - named - {""})
    return {
        "Source": [_common(code[top]) for top in product],
        "Tests": [f"{one}/" for one in _folded(tests)] + [f"{one} beside the source" for one in _by_weight(beside)],
        "Docs": [f"{folder}/ ({_roughly(count)})" for folder, count in docs.items()],
        "Decisions": _decisions(sources),
        "Packages": _members(packages),
        "Agent guides": _guides(sources),
        "CI": ci,
        "Other": [f"{top}/" for top in others],
    }


def _top(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""


def _outermost(kind: re.Pattern[str], path: str) -> str:
    parts = path.split("/")[:-1]
    return next(("/".join(parts[: at + 1]) for at, part in enumerate(parts) if kind.fullmatch(part)), "")


def _common(paths: list[str]) -> str:
    if "/" not in paths[0]:
        return paths[0] if len(paths) == 1 else "the root"
    return "/".join(posixpath.commonpath([folder_of(path) for path in paths]).split("/")[:6]) + "/"


def _by_weight(names: Iterable[str]) -> list[str]:
    counts = Counter(names)
    return sorted(counts, key=lambda name: (is_aside(folder_of(name)), -counts[name], name))


def _folded(paths: list[str]) -> list[str]:
    """Places that differ in one folder's name become one, as in `packages/*/tests`."""

    def patterns(path: str) -> list[str]:
        parts = path.split("/")
        return ["/".join([*parts[:at], "*", *parts[at + 1 :]]) for at in reversed(range(len(parts) - 1))]

    shared = Counter(pattern for path in set(paths) for pattern in patterns(path))
    folded = {path: next((one for one in patterns(path) if shared[one] > 2), path) for path in set(paths)}
    return _by_weight(folded[path] for path in paths)


def _roughly(count: int) -> str:
    """Rounded down, so that one more file seldom makes a committed map stale."""
    unit = 10 ** (len(str(count)) - 1)
    return f"{count // unit * unit:,}+" if count >= 10 else str(count)


def _docs(sources: ProjectFiles, code_folders: set[str]) -> dict[str, int]:
    folders = (
        _outermost(_DOCS, path) if _top(path) in code_folders and not _DOCS.fullmatch(_top(path)) else _top(path)
        for path in sources.documents
        if not (path.startswith(".") or _TOOLING.fullmatch(_top(path)) or _is_incidental(path, code_folders))
    )
    counts = Counter(filter(None, folders))
    return {one: counts[one] for one in sorted(counts, key=lambda one: (not _DOCS.fullmatch(one), -counts[one], one))}


def _is_incidental(path: str, code_folders: set[str]) -> bool:
    """Whether a document belongs to a test or an example."""
    top = _top(path)
    return top in code_folders and not _DOCS.fullmatch(top) and (is_aside(top) or bool(_outermost(_TESTS, path)))


def _decisions(sources: ProjectFiles) -> list[str]:
    locations = []
    for path in sources.documents:
        if folder := _outermost(_DECISIONS, path):
            locations.append(f"{folder}/")
        elif (mark := _DECISION_FILE.search(name_of(path))) and not path.startswith("."):
            is_series = mark[0][:3].lower() in ("adr", "rfc")
            locations.append(posixpath.join(folder_of(path), f"{mark[0]}*") if is_series else path)
    return _by_weight(locations)


def _guides(sources: ProjectFiles) -> list[str]:
    nested = [path for path in sources.documents if "/" in path]
    manifests = [path for path in nested if conventions.is_manifest(path)]
    rules = [found[0] for path in nested if (found := re.match(r"\.\w+/(?:rules|instructions|steering)/", path))]
    return _folded(manifests) + _by_weight(rules)


def _members(packages: list[Package]) -> list[str]:
    families: dict[str, list[str]] = defaultdict(list)
    for folder in dict.fromkeys(one.folder for one in packages if one.folder):
        families[_top(folder) or folder].append(folder)
    return [_family(top, folders) for top, folders in families.items()]


def _family(top: str, folders: list[str]) -> str:
    if len(folders) <= 3:
        return ", ".join(f"{folder}/" for folder in folders)
    names = [] if is_aside(top) else [one.removeprefix(f"{top}/") for one in folders if one != top][:_MOST_MEMBERS]
    while len(", ".join(names).encode()) > _MEMBER_BYTES:
        names.pop()
    listed = f": {', '.join(names)}{', …' * (len(names) < len(folders) - (top in folders))}" if names else ""
    return f"{top}/ ({len(folders):,}{listed})"
