"""Work out where a project keeps its source, tests, documents, decisions and packages."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable

from context_mcp.features.project_map.ecosystems import Package, is_auxiliary, language_of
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


def layout(files: ProjectFiles, packages: list[Package]) -> dict[str, list[str]]:
    """Return the lines of the map's Layout section: each label with its entries, the most important first."""
    code: dict[str, list[str]] = defaultdict(list)
    tests: list[str] = []
    beside: list[str] = []
    for path in filter(language_of, files.paths):
        if folder := _outermost(_TESTS, path):
            tests.append(folder)
        elif mark := _TEST_FILE.search(name_of(path)):
            if mark[0] == "test_":
                beside.append(f"test_*{posixpath.splitext(path)[1]}")
            else:
                beside.append(f"*{mark[0]}")
        elif "/" in path or not _SETTINGS.search(path):
            code[_top_folder(path)].append(path)
    product = [top for top in code if not is_auxiliary(top) and not _TOOLING.fullmatch(top)]
    product.sort(key=lambda top: (-len(code[top]), top))
    ci = [place for place in _CI if any(path.startswith(place) for path in files.paths)]
    docs = _docs(files, set(product) | set(tests) | {_top_folder(package.source) for package in packages})
    named = {*product, *tests, *docs, *(_top_folder(package.source) for package in packages)}
    others = sorted({_top_folder(path) for path in files.paths if not path.startswith(".")} - named - {""})
    return {
        "Source": [_common_folder(code[top]) for top in product],
        "Tests": [f"{folder}/" for folder in _folded(tests)]
        + [f"{pattern} beside the source" for pattern in _by_frequency(beside)],
        "Docs": [f"{folder}/ ({_roughly(count)})" for folder, count in docs.items()],
        "Decisions": _decisions(files),
        "Packages": _members(packages),
        "Agent guides": _guides(files),
        "CI": ci,
        "Other": [f"{top}/" for top in others],
    }


def _top_folder(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""


def _outermost(kind: re.Pattern[str], path: str) -> str:
    """Return the outermost folder of `path` whose name matches `kind`, or an empty string."""
    parts = path.split("/")[:-1]
    return next(("/".join(parts[: at + 1]) for at, part in enumerate(parts) if kind.fullmatch(part)), "")


def _common_folder(paths: list[str]) -> str:
    """Name the deepest folder that holds all of `paths`, which share their top folder."""
    if "/" not in paths[0]:
        return paths[0] if len(paths) == 1 else "the root"
    return "/".join(posixpath.commonpath([folder_of(path) for path in paths]).split("/")[:6]) + "/"


def _by_frequency(names: Iterable[str]) -> list[str]:
    """Return the distinct names, the most frequent first and those in auxiliary folders last."""
    counts = Counter(names)
    return sorted(counts, key=lambda name: (is_auxiliary(folder_of(name)), -counts[name], name))


def _folded(paths: list[str]) -> list[str]:
    """Replace three or more paths that differ in one folder's name by a pattern, such as `packages/*/tests`."""

    def patterns(path: str) -> list[str]:
        parts = path.split("/")
        return ["/".join([*parts[:at], "*", *parts[at + 1 :]]) for at in reversed(range(len(parts) - 1))]

    shared = Counter(pattern for path in set(paths) for pattern in patterns(path))
    folded = {path: next((pattern for pattern in patterns(path) if shared[pattern] > 2), path) for path in set(paths)}
    return _by_frequency(folded[path] for path in paths)


def _roughly(count: int) -> str:
    """Round a count down, so that one more file seldom makes a committed map stale."""
    unit = 10 ** (len(str(count)) - 1)
    return f"{count // unit * unit:,}+" if count >= 10 else str(count)


def _docs(files: ProjectFiles, code_folders: set[str]) -> dict[str, int]:
    """Count the documents in each folder of documentation. Among code, only folders with names like `docs` count."""
    counts: Counter[str] = Counter()
    for path in files.documents:
        top = _top_folder(path)
        if path.startswith(".") or _TOOLING.fullmatch(top) or _is_incidental(path, code_folders):
            continue
        is_among_code = top in code_folders and not _DOCS.fullmatch(top)
        folder = _outermost(_DOCS, path) if is_among_code else top
        if folder:
            counts[folder] += 1
    ordered = sorted(counts, key=lambda folder: (not _DOCS.fullmatch(folder), -counts[folder], folder))
    return {folder: counts[folder] for folder in ordered}


def _is_incidental(path: str, code_folders: set[str]) -> bool:
    """Whether a document belongs to a test or an example."""
    top = _top_folder(path)
    return top in code_folders and not _DOCS.fullmatch(top) and (is_auxiliary(top) or bool(_outermost(_TESTS, path)))


def _decisions(files: ProjectFiles) -> list[str]:
    """Return the folders, files and file patterns that hold decision records."""
    found = []
    for path in files.documents:
        mark = _DECISION_FILE.search(name_of(path))
        if folder := _outermost(_DECISIONS, path):
            found.append(f"{folder}/")
        elif mark and not path.startswith("."):
            is_series = mark[0][:3].lower() in ("adr", "rfc")
            found.append(posixpath.join(folder_of(path), f"{mark[0]}*") if is_series else path)
    return _by_frequency(found)


def _guides(files: ProjectFiles) -> list[str]:
    """Return the nested manifests, and the folders of clients' rules."""
    nested = [path for path in files.documents if "/" in path]
    manifests = [path for path in nested if conventions.is_manifest(path)]
    matches = (re.match(r"\.\w+/(?:rules|instructions|steering)/", path) for path in nested)
    rules = [match[0] for match in matches if match]
    return _folded(manifests) + _by_frequency(rules)


def _members(packages: list[Package]) -> list[str]:
    """Return an entry for each top folder that holds packages."""
    families: dict[str, list[str]] = defaultdict(list)
    for folder in dict.fromkeys(package.folder for package in packages if package.folder):
        families[_top_folder(folder) or folder].append(folder)
    return [_family(top, folders) for top, folders in families.items()]


def _family(top: str, folders: list[str]) -> str:
    """Word the packages under one top folder: all of them if they are few, or else a count and some names."""
    if len(folders) <= 3:
        return ", ".join(f"{folder}/" for folder in folders)
    members = [folder.removeprefix(f"{top}/") for folder in folders if folder != top]
    names = [] if is_auxiliary(top) else members[:_MOST_MEMBERS]
    while len(", ".join(names).encode()) > _MEMBER_BYTES:
        names.pop()
    if not names:
        return f"{top}/ ({len(folders):,})"
    if len(names) < len(members):
        names.append("…")
    return f"{top}/ ({len(folders):,}: {', '.join(names)})"
