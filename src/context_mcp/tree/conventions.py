"""What people's file and folder names mean, and small helpers for paths.

Paths are relative to the root and have forward slashes. The root itself is "". Letter case does not matter unless a
function says so. Nothing here reads the disk.
"""

import re
from functools import lru_cache

from context_mcp.base import clients
from context_mcp.tree import formats

MANIFESTS = ("expert.md", "skill.md", "agents.md", "claude.md")  # In order of precedence.
FOLDER_INSTRUCTIONS = ("agents.md", "agents.override.md", "claude.md", "gemini.md")  # Each governs its folder.
PACKAGED_MANIFESTS = MANIFESTS[:2]  # Their folder is a unit: it owns its data files, and a copy of it is the same.
# In order of precedence: a root's manifest is the first of these that it has.
_LEADING_ENTRY_FILES = ("agents.md", "claude.md", ".claude/claude.md", ".github/agents.md")
ENTRY_FILES = tuple(dict.fromkeys((*_LEADING_ENTRY_FILES, *clients.ENTRY_FILES, "expert.md", "skill.md", "llms.txt")))

NEVER_DOCUMENTS = frozenset(
    ".git .hg .svn .bzr .jj node_modules bower_components site-packages __pycache__ __pypackages__ .venv .tox .nox"
    " .eggs .cache .mypy_cache .pytest_cache .ruff_cache .hypothesis .ipynb_checkpoints .gradle .terraform .next"
    " .nuxt .svelte-kit .turbo .yarn .pnpm-store .docusaurus .dart_tool .build _build _site htmlcov .trash".split()
)
# These also name subjects: `docs/build/` is about building.
_USUALLY_OUTPUT = frozenset({"build", "dist", "out", "target", "vendor", "venv", "pods", "coverage"})
_PROSE_FOLDERS = frozenset("docs doc documentation experts skills guides content handbook wiki rules commands".split())
_CATALOGUES = frozenset({"skills", "experts"})
_FIXTURES = r"_*(?:(?:tests?[-_]?)?fixtures?|test[-_]?data|templates?|mocks|snapshots)_*"
_ARCHIVES = r"[._]*(?:archives?|archived|attic|deprecated|obsolete|old|legacy|superseded|backups?)"
_CHANGELOGS = r"(?:^|/)(?:\.changeset/|(?:change-?logs?|rel(?:ease)?[-_ ]?notes)\b|(?:changes|history|news)\.)"
# A file or a folder such as `refunds-copy.md`, `refunds (2).md`, `Copy of refunds.md` or `docs.bak/`.
_NAMED_AS_COPY = r"(?:^|/)copy of |(?:[-_. ](?:copy|backup|bak|old|orig)[-_ ]?\d*| \(\d+\))(?:/|\.\w+$)"
_BOILERPLATE = r"(?:(?:un)?licen[cs]e|copying|notice|changelog|third.party.\w+)(?:\.(?:md|rst|txt|adoc|org))?|\..*"
_INDEXES = r"(?:\d+[-_ ])?_?(index|entry|readme|summary|toc|contents)\.\w+"
RULE_FOLDER = re.compile(rf"(?:^|/)({'|'.join(map(re.escape, clients.RULE_FOLDERS))})(?:/|$)", re.I)
_SOURCE_CODE = r"(?i)\.(?:[cm]?[jt]sx?|py|rb|go|rs|java|kt|swift|c|h|cc|cpp|cs|php|vue|svelte|s?css|html?|sh|ps1)$"
_WITHHELD = r"""(?im)^["']?disable[-_]model[-_]invocation["']? *: *["']?(?:true|yes|on)\b"""
_ROUTERS = r"(?:\d+[-_ ])?_?(?:resolver|router|routing|routes|dispatch(?:er)?)\.\w+"


def name_of(path: str) -> str:
    """Return the last part of a path."""
    return path.rpartition("/")[2]


def folder_of(path: str) -> str:
    """Return the folder that holds `path`, or "" for the root."""
    return path.rpartition("/")[0]


def stem_of(path: str) -> str:
    """Return the file's name without its last suffix."""
    name = name_of(path)
    return name.rpartition(".")[0] or name


def folders_above(path: str) -> list[str]:
    """Return each folder that holds `path`, nearest first, ending with the root."""
    folders = []
    while path:
        path = folder_of(path)
        folders.append(path)
    return folders


def is_within(path: str, scope: str) -> bool:
    """Return whether `path` is `scope` or lies beneath it."""
    return not scope or path == scope or path.startswith(scope + "/")


def is_document(path: str) -> bool:
    """Return whether the name is that of a document. The `._` files that macOS leaves beside others are not."""
    return formats.format_of(path) is not None and not name_of(path).startswith("._")


def names_document(mention: str) -> bool:
    """Return whether a name in prose means a document. `python.org` is a site, and `notes.txt` may be any file."""
    found = formats.format_of(mention)
    if found is formats.ORG:
        return "/" in mention and "." not in mention.lstrip("./").partition("/")[0]
    return found is not formats.PLAIN_TEXT and is_document(mention)


def is_source_code(path: str) -> bool:
    """Return whether the file's suffix is that of a common programming language."""
    return re.search(_SOURCE_CODE, path) is not None


def is_test(path: str) -> bool:
    """Return whether a file is a test, or lies in a folder of tests."""
    folders = r"(?:^|/)_*(?:tests?|specs?|e2e|testdata|snapshots|[a-z]+[-_]tests?)_*/"
    return (
        re.search(
            rf"{folders}|(?:^|/)(?:test_|conftest\.|tests?\.)[^/]*$|(?:[._-](?:test|spec)s?|[a-z]Tests?)\.\w+$", path
        )
        is not None
    )


def is_manifest(path: str) -> bool:
    """Return whether the file is named like a manifest, such as `EXPERT.md`."""
    return name_of(path).lower() in MANIFESTS


def is_withheld_from_model(text: str) -> bool:
    """Return whether a document's front matter says that only a person may start it, as a skill's can."""
    block = text[3:].partition("\n---")[0] if text.startswith("---") else ""
    return re.search(_WITHHELD, block) is not None


def is_index(path: str) -> bool:
    """Return whether the file is named like a list of its folder, such as `INDEX.md` or `README.md`."""
    return re.fullmatch(_INDEXES, name_of(path).lower()) is not None


def is_strict_index(path: str) -> bool:
    """Whether the file's name promises a list of its whole folder. A lower-case `index.md` may be a landing page."""
    return name_of(path).lower() == "expert.md" or (stem_of(path) == "INDEX" and is_document(path))


def is_router(path: str) -> bool:
    """Return whether the file is an entry file, or is named like a routing table, such as `ROUTER.md`."""
    return path.lower() in ENTRY_FILES or re.fullmatch(_ROUTERS, name_of(path).lower()) is not None


@lru_cache(maxsize=250_000)  # Asked of every path at each change to the tree.
def is_guide(path: str) -> bool:
    """Whether the file's job is to point at others, so that every path in it is meant."""
    return is_manifest(path) or is_index(path) or is_router(path)


def is_rule(path: str) -> bool:
    """Whether the file lies where some client keeps its rules."""
    is_placed = RULE_FOLDER.search(folder_of(path)) is not None or path.lower().endswith((".mdc", ".clinerules"))
    return is_placed and not name_of(path).lower().startswith("readme.")


def is_others_prompt(path: str) -> bool:
    """Whether the file lies where clients keep the prompts of subagents, commands and bots. Letter case matters."""
    folders = r"(?:^|/)\.[\w-]+/(?:agents?|commands?|prompts?|chatmodes|workflows|ISSUE_TEMPLATE)/"
    return re.search(folders, path) is not None


def guide_rank(path: str) -> tuple[int, str]:
    """Return a sort key for one folder's guides: manifests by precedence, an index file, a README, then others."""
    name = name_of(path).lower()
    if name in MANIFESTS:
        return MANIFESTS.index(name), path
    rank = len(MANIFESTS)
    if not is_index(path):
        rank += 2
    if name.startswith("readme"):
        rank += 1
    return rank, path


def is_output_folder(path: str) -> bool:
    """Whether the name alone says that a folder holds dependencies or build output."""
    *above, name = path.lower().split("/")
    return name in _USUALLY_OUTPUT and _PROSE_FOLDERS.isdisjoint(above)


def is_fixture(path: str) -> bool:
    """Whether a file lies under test fixtures or templates, where it declares and governs nothing."""
    return _lies_under(_FIXTURES, path)


def is_archived(path: str) -> bool:
    """Return whether a file lies under a folder such as `archive/` or `old/`."""
    return _lies_under(_ARCHIVES, path)


def is_changelog(path: str) -> bool:
    """Return whether a file is a changelog or a release note."""
    return re.search(_CHANGELOGS, path.lower()) is not None


def is_boilerplate(path: str) -> bool:
    """Whether a file is of a kind that any package has, and that no index need list."""
    return re.fullmatch(_BOILERPLATE, name_of(path).lower()) is not None


def _lies_under(kind: str, path: str) -> bool:
    """Return whether the name of any folder above `path` matches `kind`."""
    *folders, name = path.lower().split("/")
    if name in PACKAGED_MANIFESTS and len(folders) > 1 and folders[-2] in _CATALOGUES:
        folders.pop()  # `skills/templates/SKILL.md` is a skill about templates.
    return _any_matches(kind, tuple(folders))


@lru_cache(maxsize=4096)  # Files come folder by folder.
def _any_matches(kind: str, folders: tuple[str, ...]) -> bool:
    return any(re.fullmatch(kind, folder) for folder in folders)


def copy_rank(path: str) -> tuple[bool, bool, bool, bool, int, str]:
    """Return a sort key for identical copies of a file. The first is the one to index."""
    hidden = path.startswith(".") or "/." in path
    is_stray = re.search(_NAMED_AS_COPY, path.lower()) is not None
    return is_fixture(path) or is_archived(path), is_stray, not is_guide(path), hidden, path.count("/"), path


def natural_order(path: str) -> list[str]:
    """Return a sort key that orders numbers by value, so that `100_` comes after `90_`."""
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", path.lower())]
