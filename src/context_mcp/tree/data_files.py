"""Find the data files of a tree."""

import re
from collections.abc import Iterable

from context_mcp.base.files import inside
from context_mcp.base.redaction import is_secret_file
from context_mcp.tree import conventions, globs
from context_mcp.tree.listing import Listing
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.resolver import Resolver, written
from context_mcp.tree.sites.detection import Sites

_BINARY = (
    r"(?i)\.(?:png|jpe?g|gif|webp|ico|svg|pdf|zip|gz|tgz|xz|tar|whl|jar|woff2?|ttf|otf|mp[34]|mov|wav|xlsx?|docx?|pptx?"
    r"|sqlite3?|db|parquet|onnx|bin|so|dll|exe|pyc|wasm|lock|map)$|(?:^|/)\.(?:git\w+|ds_store)$|-lock\.\w+$"
)


def find(listing: Listing, sites: Sites, guides: Iterable[tuple[str, list[Reference]]]) -> dict[str, bool]:
    """Return the path of each data file, and whether it is private.

    A data file is one that a guide lists, or that lies in the folder of an `EXPERT.md` or `SKILL.md`. `guides` gives
    each guide's path and references.
    """
    packages = {
        conventions.folder_of(path)
        for path in listing.documents
        if path.lower().endswith(conventions.PACKAGED_MANIFESTS)
        and conventions.is_manifest(path)
        and not conventions.is_fixture(path)
    } - {""}
    others = listing.files - listing.documents
    packaged = {
        folder for folder in listing.folders if not packages.isdisjoint(conventions.folders_above(f"{folder}/"))
    }
    found = {path: False for path in others if path.rpartition("/")[0] in packaged} if packaged else {}
    resolver = Resolver(listing, sites=sites)
    for source, references in guides:
        for reference in references:
            if reference.form in ("image", "label", "name", "trigger") or conventions.is_fixture(source):
                continue
            target = resolver.resolve(source, reference)
            if target is not None:
                if target.path in others and _is_listing(source, reference, target.path):
                    found[target.path] = False
            elif path := _ignored_file(listing, resolver, source, reference):
                found.setdefault(path, True)
    return {
        path: private
        for path, private in found.items()
        if not (
            re.search(_BINARY, path) or is_secret_file(path) or path in listing.skipped or path in listing.documents
        )
    }


def _is_listing(source: str, reference: Reference, path: str) -> bool:
    """Return whether a reference lists `path`, rather than merely mentioning it.

    Guides mention licences and source code all the time. Those count only where an entry is about them.
    """
    if conventions.is_source_code(path) or "." not in conventions.name_of(path) or conventions.is_boilerplate(path):
        is_subject = reference.entry in ("row", "item", "arrow") and reference.target not in reference.about
        return is_subject or (reference.form in ("link", "import") and conventions.stem_of(source).lower() != "readme")
    return bool(reference.entry) or reference.form != "plain"


def _ignored_file(listing: Listing, resolver: Resolver, source: str, reference: Reference) -> str | None:
    """Return the git-ignored file that a manifest or index lists by name. A README or a mention does not count."""
    is_manifest = conventions.is_manifest(source) or conventions.stem_of(source).lower() == "index"
    is_listed = reference.entry in ("row", "item", "arrow") or reference.form in ("link", "import")
    if not (listing.ignored and is_manifest and is_listed):
        return None
    spelled = written(reference)
    if spelled is None:
        return None
    written_path, _ = spelled
    for path in resolver.candidates(source, reference, written_path):
        chain = [path, *conventions.folders_above(path)]
        if listing.ignored.isdisjoint(chain) or not listing.left_out.isdisjoint(chain):
            continue
        is_dependency = not conventions.NEVER_DOCUMENTS.isdisjoint(path.split("/"))
        if "." in conventions.name_of(path) and not is_dependency and inside(listing.root, path) == path:
            return None if globs.matcher(listing.scope.exclude)(path) else path
    return None
