"""The first files of a new expert."""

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
    """Only adds what is missing, so it can also complete an expert."""
    if not _NAME.fullmatch(name):
        raise UsageError(
            f"--expert {name!r} cannot name a folder. Use up to 64 letters, digits and hyphens, such as tax-law."
        )
    folder = _folder_for(tree, name)
    present = {name_of(path).lower(): path for path in tree.by_folder.get(folder, ())}
    manifest, index = (present.get(one.lower(), f"{folder}/{one}") for one in ("EXPERT.md", "INDEX.md"))
    expert = Expert(name, folder, manifest, f"What we know about {name}.")
    return expert, [
        created(tree.root, manifest, _manifest(expert, name_of(index)), f"the manifest of {name}"),
        created(tree.root, index, _index(tree, expert), f"the index of {name}"),
    ]


def _folder_for(tree: Tree, name: str) -> str:
    """Its own folder if it has one, else beside the other experts."""
    for expert in tree.experts.named(name):
        if _has_expert_file(expert):
            return expert.scope
        if is_manifest(expert.manifest):
            raise RefusedError(f"{expert.manifest} already declares an expert named {name}. Choose another name.")
    top = (one for one in tree.experts if _has_expert_file(one) and tree.experts.parent(one) is None)
    homes = Counter(folder_of(one.scope) for one in top)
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
    """Quoted where YAML would read a number, a date or a truth value."""
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, name, (True, False))  # type: ignore[no-untyped-call]
    return name if tag.endswith(":str") else json.dumps(name, ensure_ascii=False)


def _index(tree: Tree, expert: Expert) -> list[str]:
    paths = sorted((path for path in tree.by_folder.get(expert.scope, ()) if not is_guide(path)), key=natural_order)
    rows = [
        f"| [{_cell(name_of(path))}]({quote(name_of(path))}) | {_cell(entry.summary or entry.title)} |"
        for path in paths
        if not (entry := tree.files[path]).private
    ]
    return [f"# {expert.name} index", "", "| File | What it answers |", "|---|---|", *rows]


def _cell(text: str) -> str:
    return re.sub(r"[\\|<>\[\]`]", r"\\\g<0>", " ".join(text.split()))
