"""Decide how serious a link is that leads nowhere. In a docs site, that depends on what the build may add."""

from context_mcp.features.drift.check_context import CheckContext
from context_mcp.features.drift.checks.severity import has_extension
from context_mcp.features.drift.finding import Severity
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, is_within
from context_mcp.tree.formats import syntax_of
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.sites.addresses import Addresses


def severity_of_link(
    context: CheckContext, source: str, reference: Reference, path: str, meant: str, *, moved: bool
) -> Severity | None:
    """Return the severity of a broken link, image, import or include. None if a site's build seems to make its target.

    Args:
        context: The tree that is being checked.
        source: The document that holds the reference.
        reference: The broken reference.
        path: The path that it spells.
        meant: The likeliest path from the root that it means.
        moved: Whether there is evidence that the file once existed, or is elsewhere now.
    """
    resolver = context.tree.resolver
    addresses = resolver.addresses(source)
    if reference.form == "wikilink":  # A vault links to notes that are yet to be written.
        return "warning" if moved or (reference.entry and conventions.is_index(source)) else "note"
    if reference.form == "import":
        is_loaded = conventions.is_manifest(source) or conventions.is_router(source) or conventions.is_rule(source)
        if is_loaded and conventions.is_document(path):
            return "error"
        return "warning" if is_loaded and moved else "note"
    if reference.target.startswith("mdc:"):
        return "error"
    is_in_absent_folder = conventions.is_document(path) and folder_of(meant) not in context.tree.listing.folders
    if (
        addresses
        and is_in_absent_folder
        and not moved
        and is_within(meant, addresses.site.content)
        and addresses.has_builders
    ):
        return None
    if reference.form == "document":
        if syntax_of(source) in ("asciidoc", "org"):
            return "error"
        return "warning" if moved or reference.entry else "note"  # Sphinx makes some of its pages as it builds.
    if addresses:
        return _in_site(
            addresses, source, reference, path, resolver.address_wanted(source, reference, path), moved=moved
        )
    if reference.form == "image" and syntax_of(source) == "asciidoc":
        # The folder of images may be set by the including file, or by the build.
        return "note" if resolver.ending_with(path) else "warning"
    return _by_spelling(reference, path, may_be_route=resolver.sites.of(source) is not None, moved=moved)


def _by_spelling(reference: Reference, path: str, *, may_be_route: bool, moved: bool) -> Severity:
    """Judge a link by its own text. `may_be_route` says that it lies in a site whose addresses we cannot work out."""
    if conventions.is_document(path) and not path.startswith("/"):
        return "error"
    # A site has routes and assets that are no files of its source.
    if path.startswith("/") or path.endswith((".html", ".htm")) or (may_be_route and not has_extension(path)):
        return "warning" if moved and not may_be_route else "note"
    if not has_extension(path) and "/" not in path:
        return "warning" if moved else "note"
    return "warning" if reference.form == "image" else "error"


def _in_site(
    addresses: Addresses, source: str, reference: Reference, path: str, address: str | None, *, moved: bool
) -> Severity | None:
    """Judge a link in a site whose rules we know. `address` is what it asks for, if it is an address in that site."""
    generator = addresses.site.generator
    is_absolute = path.startswith("/")
    if generator.links_by_name and reference.form == "link" and not has_extension(path):
        return "warning" if moved else "note"  # As with a wikilink, the note may be yet to come.
    if address is None:
        if path.startswith("../"):  # It may be meant for a neighbour on the same host.
            return _by_spelling(reference, path, may_be_route=True, moved=moved)
        return "warning" if reference.form == "image" else "error"
    if conventions.is_document(path) and not addresses.is_built(address):
        return "warning" if is_absolute else "error"
    has_base = generator.adds_base or reference.target.startswith("{") or is_within(path[1:], addresses.base)
    if addresses.is_built(address) or (is_absolute and not has_base and not moved):
        return None
    if is_absolute and addresses.may_lie_beneath(address):
        return None
    if addresses.is_rearranged(source) and not is_absolute and not has_extension(path):
        return "note"
    has_folder = addresses.has_folder(folder_of(address))
    if has_extension(path) and not path.endswith(".html"):
        if is_absolute:  # A theme brings files of its own.
            return "warning" if moved or (has_folder and "/" in address) else None
        return "warning" if reference.form == "image" else "error"
    if generator.has_labels and not moved:
        return None if addresses.has_builders else "warning"
    if addresses.has_builders and not moved:
        return "warning" if has_folder else None
    # Another program may answer at the top of the same host.
    is_within_site = has_folder and ("/" in address or not is_absolute)
    return "error" if is_within_site or moved else "warning"
