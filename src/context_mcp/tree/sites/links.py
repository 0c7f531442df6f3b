"""Read and write the links of one site as its generator does. A link either names a file, or asks for an address."""

import posixpath
from functools import cached_property

from context_mcp.tree.conventions import folder_of, is_document, is_within, name_of
from context_mcp.tree.formats import syntax_of
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.parsing.template_links import unwrapped
from context_mcp.tree.paths import join
from context_mcp.tree.sites import antora
from context_mcp.tree.sites.addresses import Addresses
from context_mcp.tree.sites.front_matter_keys import PAGE_ALIASES
from context_mcp.tree.sites.site import Site


class SiteLinks:
    """The rules for links in one site. In each method, `path` is what a reference in the page `source` spells."""

    def __init__(self, addresses: Addresses, sites: list[Site]) -> None:
        self.addresses = addresses
        self._sites = sites  # All of the repository's, since a resource id may name another.
        self._site = addresses.site
        self._generator = addresses.site.generator

    def address_wanted(self, source: str, reference: Reference, path: str) -> str | None:
        """Return the address that a browser would ask the site for. None if the reference is not read as one."""
        if reference.form not in ("link", "image") or self._generator.has_resource_ids:
            return None
        kind, _ = unwrapped(reference.target) or ("address", "")
        if kind != "address" or reference.target.startswith(("mdc:", *self._generator.file_prefixes)):
            return None
        if self._generator.swaps_suffixes and path.endswith(".md"):
            path = path.removesuffix(".md")
        return self.addresses.wanted(source, path)

    def served(self, source: str, reference: Reference, path: str) -> tuple[str, bool] | None:
        """Return the file that the site serves for a link, and whether it does so without a redirect. None if none."""
        if self._generator.has_resource_ids and self._aliases:
            pages = map(self._aliases.get, self.sole_candidates(source, reference, path) or ())
            return next(((page, True) for page in pages if page), None)
        wanted = self.address_wanted(source, reference, path)
        final = None if wanted is None else self.addresses.redirected(wanted)
        found = None if final is None else self.addresses.file_at(final)
        return None if found is None else (found, final == wanted)

    def names_file(self, path: str) -> bool:
        """Whether a Markdown link is the path of a file, which the generator turns into an address."""
        has_suffix = "." in name_of(path).strip(".") and not path.endswith(".html")
        return is_document(path) or (self._generator.rewrites_assets and has_suffix and not path.startswith("/"))

    def sole_candidates(self, source: str, reference: Reference, path: str) -> list[str] | None:
        """Return the paths that a link in a form of the generator's own can mean, or None for an ordinary link."""
        if self._generator.has_resource_ids and syntax_of(source) == "asciidoc":
            return antora.paths_of(self._site, self._sites, source, path, reference.form)
        for prefix, folder in self._prefixes.items():
            if path.startswith(prefix):
                return list(filter(None, [join(folder, path.removeprefix(prefix))]))
        return None

    def candidates(self, source: str, reference: Reference, path: str) -> list[str | None]:
        """Return the paths that a plain link might mean, the likeliest first. One outside the root is None."""
        site = self._site
        mount = site.mount_of(source)
        contents = (mount.folder, site.content)
        if path.startswith("/"):
            files = [join(folder, path.lstrip("/")) for folder in (*contents, site.folder, "")]
        else:
            beside = join(folder_of(source), path)
            files = [beside]
            if mount.fallback is not None and beside is not None and is_within(beside, mount.folder):
                files.append(mount.fallback + beside[len(mount.folder) :])
            if self._generator.links_from_content and not path.startswith(("./", "../")):
                files += (join(folder, path) for folder in contents)
            files.append(join("", path))
        wanted = self.address_wanted(source, reference, path)
        if wanted is None or self.names_file(path):
            return files
        suffix = ".html" if path.endswith(".html") else ""
        return [*(one + suffix for one in self.addresses.paths_at(wanted)), *files]

    def spelling(self, source: str, reference: Reference, path: str, target: str, *, is_html: bool) -> str | None:
        """Return `path` rewritten in its own style to reach the file `target`, or None if that style cannot."""
        if self._generator.has_resource_ids or unwrapped(reference.target):
            return None
        for prefix, folder in self._prefixes.items():
            if path.startswith(prefix):
                return prefix + target[len(folder) :].lstrip("/") if is_within(target, folder) else None
        if not self.names_file(path) or (is_html and not is_document(path)):
            return self._address_spelling(source, path, target)
        content = self._site.mount_of(source).folder
        if is_html or not is_within(target, content):
            return None
        if path.startswith("/"):
            return "/" + target[len(content) :].lstrip("/")
        return _relative(target, folder_of(source), like=path)

    def _address_spelling(self, source: str, path: str, target: str) -> str | None:
        addresses = self.addresses
        address = addresses.served_at(target)
        if address is None or (addresses.is_rearranged(source) and not path.startswith("/")):
            return None
        if not path.startswith("/"):
            new = _relative(address, addresses.start_of(source), like=path)
        elif addresses.base and is_within(path[1:], addresses.base):
            new = f"/{addresses.base}/{address}"
        else:
            new = f"/{address}"
        if path.endswith("/"):
            return f"{new.rstrip('/')}/"
        if path.endswith(".html") and not new.endswith(".html"):
            return f"{new.rstrip('/')}/index.html" if addresses.start_of(target) == address else f"{new}.html"
        return new

    @cached_property
    def _prefixes(self) -> dict[str, str]:
        """The folder that each of the generator's prefixes, such as `@/`, stands for."""
        folders = {"content": self._site.content, "site": self._site.folder}
        return {prefix: folders[base] for prefix, base in self._generator.file_prefixes.items()}

    @cached_property
    def _aliases(self) -> dict[str, str]:
        """Each Antora page that declares a former id, by the path that the id would name."""
        pages = {}
        for page, alias in self.addresses.declaring(PAGE_ALIASES):
            former = f"{alias.removesuffix('.adoc')}.adoc"
            pages.update(dict.fromkeys(antora.paths_of(self._site, self._sites, page, former, "link") or (), page))
        return pages


def _relative(path: str, folder: str, *, like: str) -> str:
    """Return `path` as seen from `folder`, starting with `./` if the link `like` does."""
    new = posixpath.relpath(f"/{path}", f"/{folder}")
    return f"./{new}" if like.startswith("./") and not new.startswith(".") else new
