"""Find a Python package in a virtual environment, and list its files. Nothing of it, or of the environment, is run."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

from context_mcp.base.errors import SourceError
from context_mcp.base.files import TOO_RECENT, fingerprint, inside
from context_mcp.base.nested import table_at
from context_mcp.tree.sources.packages_project import Installation, Project, plain_version, read_text

_NAME = r"[A-Za-z0-9_][\w.-]{0,200}"
_ENVIRONMENTS = (".venv", "venv", "env", ".env", ".conda", ".pixi/envs/default")
_VARIABLES = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "CONDA_PREFIX")


def is_name(name: str) -> bool:
    """Return whether a distribution or a module could have this name. Such a name cannot climb out of a folder."""
    return re.fullmatch(_NAME, name, re.ASCII) is not None


def normalised(name: str) -> str:
    """Return the spelling by which installers compare distributions' names."""
    return re.sub(r"[-_.]+", "-", name).lower()


def find(name: str, folders: Iterable[str], project: Project) -> Installation | None:
    """Return the package from the first environment in `folders` that has it, by its own name or its import name.

    An environment that a link leads out of the project is passed over.
    """
    paths = (f"{folder}/{environment}" for folder in folders for environment in _ENVIRONMENTS)
    return _find_in(name, (path for path in paths if os.path.isdir(path) and project.checkout_with(path)))


def find_activated(name: str, project: Project) -> Installation | None:
    """Return the package from an environment that the user's variables name, wherever that lies."""
    named = filter(None, map(project.environ.get, _VARIABLES))
    return _find_in(name, (os.path.join(project.root, path) for path in named))


def _find_in(name: str, environments: Iterable[str]) -> Installation | None:
    for environment in environments if is_name(name) else ():
        for site in _site_folders(os.path.realpath(environment)):
            stamp = fingerprint(site)
            look_up = _metadata_folder.__wrapped__ if stamp == TOO_RECENT else _metadata_folder
            if (found := look_up(site, name, stamp)) and not os.path.islink(found):
                description = os.path.join(found, "METADATA" if found.endswith(".dist-info") else "PKG-INFO")
                watched = description, found, os.path.join(found, "RECORD")
                return Installation("python", _name_of(found), found, description, watched, _editable_folder(found))
    return None


def _site_folders(environment: str) -> list[str]:
    """Return the real paths of an environment's `site-packages` folders, the newest Python's first."""
    versions = sorted(_names_in(f"{environment}/lib"), key=lambda name: (len(name), name), reverse=True)
    paths = [f"lib/{name}/site-packages" for name in versions if name.startswith(("python", "pypy"))]
    found = (inside(environment, path) for path in paths or ["Lib/site-packages"])
    return [os.path.normpath(os.path.join(environment, path)) for path in found if path]


@lru_cache(maxsize=1024)
def _metadata_folder(site: str, name: str, _fingerprint: str) -> str | None:
    """Return the `.dist-info` folder of the distribution that has this name, or that provides this module."""
    names = _names_in(site)
    folders = [os.path.join(site, entry) for entry in names if entry.endswith((".dist-info", ".egg-info"))]
    if named := [folder for folder in folders if _name_of(folder) == normalised(name)]:
        return max(named, key=lambda folder: os.lstat(folder).st_mtime)  # A broken upgrade can leave two.
    if name.partition(".")[0] not in names and f"{name}.py" not in names:
        return None
    module = re.compile(rf"^{re.escape(name.replace('.', '/'))}(?:/|\.py,)", re.MULTILINE)
    owners = [folder for folder in folders if module.search(read_text(os.path.join(folder, "RECORD")))]
    if len(owners) > 1:
        choices = ", ".join(sorted(filter(is_name, map(_name_of, owners))))
        raise SourceError("names several packages", f"Several packages provide {name}. Name one of them: {choices}.")
    return owners[0] if owners else None


def _name_of(metadata_folder: str) -> str:
    stem = os.path.basename(metadata_folder).rpartition(".")[0]
    return normalised(re.split(r"-(?=\d)", stem)[0])


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _editable_folder(metadata_folder: str) -> str:
    """Return the real path of the source code of an editable install, or "" for any other."""
    text = read_text(os.path.join(metadata_folder, "direct_url.json"))
    if "editable" not in text:
        return ""
    from urllib.parse import unquote, urlsplit

    try:
        origin = json.loads(text)
        path = unquote(urlsplit(origin["url"]).path) if origin["dir_info"]["editable"] else ""
        return path and os.path.realpath(path.lstrip("/") if os.name == "nt" else path)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""


def version_of(package: Installation) -> str:
    """Return the package's version, or "" if it gives none."""
    found = re.search(r"^Version: *(\S+)", read_text(package.description), re.MULTILINE)
    return plain_version(found and found[1])


def files_of(package: Installation) -> Iterator[tuple[str, str]]:
    """Yield each file that the package's RECORD lists, as its path from `site-packages` and its absolute path.

    Scripts and data that were installed elsewhere are left out. The caller must check for links.
    """
    import csv

    site = os.path.dirname(package.folder)
    try:
        rows = list(csv.reader(read_text(os.path.join(package.folder, "RECORD")).split("\n")))
    except csv.Error:
        return
    for path in (row[0] for row in rows if row):
        parts = path.split("/")
        is_plain = {"", ".", ".."}.isdisjoint(parts) and not re.search(r"[\\:\0]", path)
        if is_plain and not parts[0].endswith(".dist-info"):
            yield path, os.path.join(site, *parts)


def readme_of(package: Installation) -> tuple[str, bytes]:
    """Return a file name and the content of the README, which a wheel keeps in its metadata."""
    from email.parser import HeaderParser

    metadata = HeaderParser().parsestr(read_text(package.description))
    # Old tools put it in a header, with each line indented.
    text = str(metadata.get_payload()).strip() or re.sub(r"\n {7}[ |]", "\n", str(metadata.get("Description", "")))
    kind = str(metadata.get("Description-Content-Type", "")).lower()
    is_markdown = "markdown" in kind if kind else re.search(r"^(?:#+ |```)", text, re.MULTILINE)
    summary = " ".join(str(metadata.get("Summary", "")).split())
    if text.strip() in ("", "UNKNOWN"):
        text, is_markdown = f"# {package.name}\n\n{summary}", True
    elif summary and not text.startswith("---"):  # Many open with a logo and badges, which describe nothing.
        title, description = (json.dumps(value, ensure_ascii=False) for value in (package.name, summary))
        text = f"---\ntitle: {title}\ndescription: {description}\n---\n{text}"
    return "README.md" if is_markdown else "README.rst", f"{text}\n".encode(errors="replace")


def dependencies_in(folder: str) -> list[str]:
    """Return the names of the direct dependencies that the Python project in `folder` declares."""
    project = _toml(os.path.join(folder, "pyproject.toml"))
    pipfile = _toml(os.path.join(folder, "Pipfile"))
    poetry = table_at(project, "tool", "poetry")
    lists = [
        table_at(project, "project").get("dependencies"),
        *table_at(project, "project", "optional-dependencies").values(),
        *table_at(project, "dependency-groups").values(),
        poetry.get("dependencies"),
        *(table_at(group, "dependencies") for group in table_at(poetry, "group").values()),
        pipfile.get("packages"),
        pipfile.get("dev-packages"),
    ]
    for name in sorted(_names_in(folder)):
        if re.fullmatch(r"requirements.*\.(?:txt|in)", name):
            text = read_text(os.path.join(folder, name))
            if "# via" not in text:  # A compiled file lists indirect dependencies too.
                lists.append(text.split("\n"))
    lines = (line for listed in lists if isinstance(listed, list | dict) for line in listed if isinstance(line, str))
    return [normalised(found[0]) for line in lines if (found := re.match(_NAME, line.strip(), re.ASCII))]


def _toml(path: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError):
        return {}
