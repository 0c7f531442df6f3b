"""Antora's resource ids, such as `2.0@component:module:partial$file.adoc`, and the files that they name."""

import re
from collections.abc import Iterable

from context_mcp.tree.conventions import folder_of
from context_mcp.tree.paths import join
from context_mcp.tree.sites.site import Site

_ID = re.compile(
    r"(?:(?P<version>[\w.-]++)@)?(?:(?:(?P<component>[\w.-]++):(?=[\w.-]*+:))?(?P<module>[\w.-]*+):)?"
    r"(?:(?P<family>page|partial|example|image|attachment)\$)?(?P<file>[^:$@]++)"
)


def has_coordinates(target: str, form: str) -> bool:
    """Whether a target names a module, a version or a family. Without this test, `module:` would pass for a scheme."""
    parts = _ID.fullmatch(target.partition("#")[0])
    if parts is None or parts["file"].startswith("/") or parts["file"] == parts[0]:
        return False
    is_image = form == "image" and parts["module"] not in (None, "data", "cid", "file", "attachment")
    return bool(parts["family"]) or parts["file"].endswith(".adoc") or is_image


def paths_of(site: Site, sites: Iterable[Site], source: str, target: str, form: str) -> list[str] | None:
    """Return the paths that a resource id in the file `source` may name.

    The list is empty if the id is of a component or version that the repository does not hold. It is None if the target
    is no id, and is an ordinary path or address.
    """
    parts = _ID.fullmatch(target)
    if parts is None or not (has_coordinates(target, form) or form == "image" or target.endswith(".adoc")):
        return None
    if parts["file"] == target and (form == "document" or target.startswith("./")):
        return list(filter(None, [join(folder_of(source), target)]))
    own_module, _, inner = source[len(site.content) + 1 :].partition("/")
    module = parts["module"] or ("ROOT" if parts["component"] else own_module)
    family = parts["family"] or ("image" if form == "image" else "page")
    file = parts["file"]
    if file.startswith("./"):
        file = f"{folder_of(inner.partition('/')[2])}/{file}"
    component = parts["component"] or site.settings.text("name")
    version = parts["version"] or (None if parts["component"] else site.settings.text("version"))
    # One version of a component may be spread over several folders.
    homes = [
        other.content
        for other in dict.fromkeys((site, *sites))
        if other.generator is site.generator
        and other.settings.text("name") == component
        and version in (None, other.settings.text("version"))
    ]
    folders = [f"{family}s", f"assets/{family}s"] if family in ("image", "attachment") else [f"{family}s"]
    if family == "partial":
        folders.append("pages/_partials")
    return list(filter(None, (join(home, f"{module}/{folder}/{file}") for home in homes for folder in folders)))
