"""Create the first files of a new expert, EXPERT.md and INDEX.md."""

import json
import posixpath
import re
from collections import Counter
from urllib.parse import quote

import yaml

from context_mcp.base.errors import RefusedError, UsageError
from context_mcp.features.init.change import InitChange, created
from context_mcp.tree.conventions import folder_of, is_guide, is_manifest, name_of, natural_order
from context_mcp.tree.experts import Expert
from context_mcp.tree.snapshot import Tree

_NAME = re.compile(r"[^\W_](?:[\w.-]{0,62}\w)?")


def scaffold(tree: Tree, name: str) -> tuple[Expert, list[InitChange]]:
    """Return the expert named `name`, and the changes that create whichever of its two files is missing.

    Raises UsageError if the name cannot name a folder, and RefusedError if another sort of manifest declares it.
    """
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"--expert {name!r} cannot name a folder. Use up to 64 letters, digits and hyphens, such as tax-law."
        )
    folder = _folder_for(tree, name)
    present = {name_of(path).lower(): path for path in tree.by_folder.get(folder, ())}
    manifest = present.get("expert.md", f"{folder}/EXPERT.md")
    index = present.get("index.md", f"{folder}/INDEX.md")
    expert = Expert(name, folder, manifest, f"What we know about {name}.")
    return expert, [
        created(tree.root, manifest, _manifest(expert, name_of(index)), f"the manifest of {name}"),
        created(tree.root, index, _index(tree, expert), f"the index of {name}"),
    ]


def _folder_for(tree: Tree, name: str) -> str:
    """Return the expert's folder: the one that it has, or else a new one beside most of the other experts."""
    for expert in tree.experts.named(name):
        if _has_expert_file(expert):
            return expert.scope
        if is_manifest(expert.manifest):
            raise RefusedError(f"{expert.manifest} already declares an expert named {name}. Choose another name.")
    top = (other for other in tree.experts if _has_expert_file(other) and tree.experts.parent(other) is None)
    homes = Counter(folder_of(other.scope) for other in top)
    return posixpath.join(max(homes, key=homes.__getitem__, default="experts"), name)


def _has_expert_file(expert: Expert) -> bool:
    return name_of(expert.manifest).lower() == "expert.md"


def _manifest(expert: Expert, index: str) -> list[str]:
    return [
        "---",
        f"name: {_scalar(expert.name)}",
        f"description: {expert.summary}",
        "triggers: []",
        "---",
        "",
        f"# {expert.name}",
        "",
        "<!-- Say in the description what this expert covers, and list as triggers the phrases that should lead here.",
        "     Keep below only what is always true. Details go in documents beside this file. -->",
        "",
        f"The [index]({quote(index)}) lists the documents.",
    ]


def _scalar(name: str) -> str:
    """Return a name as YAML, quoted if it would otherwise be read as a number, a date or a truth value."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, name, (True, False))  # type: ignore[no-untyped-call]
    return name if tag.endswith(":str") else json.dumps(name, ensure_ascii=False)


def _index(tree: Tree, expert: Expert) -> list[str]:
    """Return the lines of an index that lists the public files already in the expert's folder."""
    lines = [f"# {expert.name} index", "", "| File | What it answers |", "|---|---|"]
    for path in sorted(tree.by_folder.get(expert.scope, ()), key=natural_order):
        entry = tree.files[path]
        if not is_guide(path) and not entry.private:
            name = name_of(path)
            lines.append(f"| [{_cell(name)}]({quote(name)}) | {_cell(entry.summary or entry.title)} |")
    return lines


def _cell(text: str) -> str:
    """Escape text for a table's cell."""
    return re.sub(r"[\\|<>\[\]`]", r"\\\g<0>", " ".join(text.split()))
