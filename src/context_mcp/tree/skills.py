"""Tell whom a skill or a prompt in the repository is written for: the coding agent, or a program's own model."""

import re

from context_mcp.base.errors import ContextError
from context_mcp.tree.conventions import folders_above, is_withheld_from_model
from context_mcp.tree.reading import read_text
from context_mcp.tree.snapshot import Tree

_CLIENT_FOLDER = r"(?:^|/)\.[\w-]+/skills/"
_PROMPT_FILE = r"(?:^|/)prompts?/|(?:^|[/._-])(?:system[-_])?prompt\.\w+$"
_PACKAGE_FILES = ("package.json", "pyproject.toml", "Cargo.toml", "go.mod")
_PLUGIN_FOLDERS = (".claude-plugin", ".plugin", ".codex-plugin", ".cursor-plugin")
_CODE_FOLDERS = frozenset(("src", "lib", "app", "apps", "packages", "examples", "internal", "cmd", "assets"))


def is_in_client_folder(skill: str) -> bool:
    """Return whether a skill's folder lies where a coding client looks for skills, such as `.claude/skills`."""
    return re.search(_CLIENT_FOLDER, skill) is not None


def is_for_people_only(tree: Tree, path: str) -> bool:
    """Return whether a file is, or belongs to, a skill that only a person may start."""
    manifests = (f"{folder}/SKILL.md" for folder in folders_above(path))
    skill = next((manifest for manifest in manifests if manifest in tree.listing.documents), None)
    try:
        return bool(skill and is_withheld_from_model(read_text(tree.root, skill, tree.listing.scope.document_bytes)))
    except ContextError:
        return False


def is_plugins_prompt(tree: Tree, path: str) -> bool:
    """Return whether a file is a subagent or a command of a plugin, which the plugin's client lists by itself."""
    found = re.match(r"(|.*?/)(?:agents|commands)/[^/]+$", path)
    return found is not None and any(f"{found[1]}{name}" in tree.listing.folders for name in _PLUGIN_FOLDERS)


def belongs_to_application(tree: Tree, path: str) -> bool:
    """Return whether a file is a prompt or a skill that a program in the repository gives to its own model."""
    listing = tree.listing
    skill = next((folder for folder in folders_above(path) if f"{folder}/SKILL.md" in listing.documents), None)
    if skill is None:
        is_documentation = re.search(r"(?:^|/)(?:docs?|documentation)/", path) is not None
        return not is_documentation and re.search(_PROMPT_FILE, path, re.I) is not None
    if is_in_client_folder(skill):
        return False
    outer = [f"{folder}/" if folder else "" for folder in folders_above(skill)]
    if any(f"{folder}{plugin}" in listing.folders for folder in outer[:-1] or outer for plugin in _PLUGIN_FOLDERS):
        return False
    if any(route.target.startswith(skill) for route in tree.experts.routes):
        return False
    is_in_package = any(f"{folder}{name}" in listing.files for folder in outer[:-1] for name in _PACKAGE_FILES)
    return is_in_package or not _CODE_FOLDERS.isdisjoint(skill.split("/")[:-1])
