"""Choose which of an installed package's files are served, and read them."""

import json
import os
import re

from context_mcp.base.errors import ConfigError, SourceError
from context_mcp.base.locations import CONFIG, FOLDER
from context_mcp.base.redaction import is_secret_file
from context_mcp.tree import conventions, globs
from context_mcp.tree.sources import npm, python
from context_mcp.tree.sources.packages_project import Installation, read_bytes
from context_mcp.tree.sources.scope import scope_of

_MOST_BYTES = 300_000_000
_VENDORED = re.compile(r"(?:^|/)(?:node_modules|_*(?:vendor(?:ed)?|third[-_]?party))/")
_TEACHING = re.compile(r"(?:^|/)(?:docs?|skills)/")
_LICENCE = re.compile(r"(?i)(?:(?:un)?licen[cs]es?|copying|notices?|third.?party.\w+)(?:[-_.](?:mit|apache|bsd).*)?")
_SPECIFICATION = re.compile(r"(?i)(?:^|[/.])(?:openapi|swagger)\.(?:json|ya?ml)$")


def documents_of(package: Installation, cache: str) -> dict[str, bytes]:
    """Return what a copy of the package holds, by path: its documents, its skills' files, and a configuration.

    Raises SourceError if they are too large, or if the package's own configuration cannot be read.
    """
    is_npm = package.ecosystem == "npm"
    files = dict(npm.files_of(package) if is_npm else python.files_of(package))
    try:
        scope = scope_of(package.folder, cache).scope
    except ConfigError as error:
        raise SourceError("has a broken configuration", f"In the package {package.name}, {error}") from None
    is_included = globs.matcher(scope.include)
    is_excluded = globs.matcher((*scope.exclude, *(section.partition("#")[0] for section in scope.withheld)))
    manifests = (path for path in files if conventions.name_of(path).lower() in conventions.PACKAGED_MANIFESTS)
    # A skill's scripts and templates are part of it. One at the top of a package would take in all of its code.
    skills = tuple(f"{conventions.folder_of(path)}/" for path in manifests if path.count("/") > (0 if is_npm else 1))

    contents: dict[str, bytes] = {}
    size = 0
    for path, absolute in files.items():
        is_wanted = _is_documentation(path) or path.startswith(skills) or is_included(path)
        if not is_wanted or is_secret_file(path) or is_vendored(path) or path.startswith(f"{FOLDER}/"):
            continue
        if any(map(is_excluded, (path, *conventions.folders_above(path)[:-1]))):
            continue
        if os.path.realpath(absolute) == absolute and (data := read_bytes(absolute)) is not None:
            contents[path] = data
            size += len(data)
        if size > _MOST_BYTES:
            message = f"The package {package.name} has over {_MOST_BYTES // 10**6} MB of documents, and is not served."
            raise SourceError("is too large", message)
    if not is_npm:
        contents.update([python.readme_of(package)])
    contents[CONFIG] = _configuration(contents, scope.include)
    return contents


def is_vendored(path: str) -> bool:
    """Return whether a file belongs to another package that this one carries within it."""
    return bool(_VENDORED.search(path)) and not _TEACHING.search(_VENDORED.split(path)[0] + "/")


def _is_documentation(path: str) -> bool:
    if conventions.is_document(path):
        return not _LICENCE.fullmatch(conventions.stem_of(path)) or bool(_TEACHING.search(path))
    return conventions.name_of(path) == ".gitignore" or bool(_SPECIFICATION.search(path))


def _configuration(contents: dict[str, bytes], include: tuple[str, ...]) -> bytes:
    """Return a configuration under which the walk enters `dist` and the like, where a package keeps what it ships."""
    folders = {folder for path in contents for folder in conventions.folders_above(path)}
    named = [f"{folder}/**/*.md" for folder in sorted(folders) if conventions.is_output_folder(folder)]
    return f"include = {json.dumps([*include, *named], ensure_ascii=False)}\n".encode(errors="replace")
