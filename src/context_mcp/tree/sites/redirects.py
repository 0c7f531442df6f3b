"""The redirects that a site's configuration, or its host's, declares."""

import re
from collections.abc import Iterator

from context_mcp.tree.paths import join
from context_mcp.tree.sites.settings import strings_of
from context_mcp.tree.sites.site import Site

# Settings that map old addresses to new ones, in MkDocs and mdBook.
_MAPS = ("plugins.redirects.redirect_maps", "output.html.redirect")
# Lists of tables, by file ("" is the site's own): the list's key, and those of the old and the new address.
_LISTS = (
    ("", "redirects", "source", "destination"),
    ("vercel.json", "redirects", "source", "destination"),
    ("vercel.json", "rewrites", "source", "destination"),
    ("netlify.toml", "redirects", "from", "to"),
)
_LINE_FILES = ("_redirects", "layouts/index.redirects", "layouts/home.redirects")  # Netlify's form: old, new, status.
_LINE = re.compile(r"^[ \t]*+(/\S*+)[ \t]++(\S++)(?![ \t]++4\d\d)", re.M)
_SCRIPT_SOURCES = re.compile(r"""\bfrom:\s*+(\[[^\[\]]*+\]|"[^"\n]*+"|'[^'\n]*+')""")
_WILDCARD = re.compile(r"/?(?:\*|\(\.\*\)|:\w+\*?)")
_PLACEHOLDER = re.compile(r":\w+\*?|\*|\$1")


class Redirects:
    """The redirects of one site. Addresses are as written, without slashes at their ends."""

    def __init__(self, site: Site) -> None:
        self._exact: dict[str, str] = {}
        self._folders: dict[str, str] = {}  # Redirects of everything beneath an address.
        for old, new in _declared(site):
            folder, *rest = _WILDCARD.split(old.lstrip("/"), maxsplit=1)
            if not rest:
                self._exact.setdefault(page_address(old), new)
            elif folder:  # A rule for every address is a page for errors.
                self._folders.setdefault(folder, "" if rest[0].strip("/") else new)

    def names(self, address: str) -> bool:
        """Whether a redirect is declared for this very address, and not for a folder above it."""
        return address in self._exact

    def follow(self, address: str) -> str | None:
        """Return the link that `address` is sent to: "" if we cannot tell where, and None if it is not redirected."""
        if address in self._exact:
            return self._exact[address]
        folder = address
        while folder and self._folders:
            if folder in self._folders:
                rest = address[len(folder) :].lstrip("/")
                return _PLACEHOLDER.sub(rest.replace("\\", "/"), self._folders[folder])
            folder = folder.rpartition("/")[0]
        return None


def page_address(link: str) -> str:
    """Return the one spelling of `/a/b/`, `a/b.html` and `a/b/index.html`, which is `a/b`."""
    return f"/{link.strip('/')}".removesuffix(".html").removesuffix("/index").lstrip("/")


def _declared(site: Site) -> Iterator[tuple[str, str]]:
    """Yield each old address with its new one, which is "" where it is not known."""
    own = site.settings
    for key in _MAPS:
        yield from ((old.removesuffix(".md"), "") for old in strings_of(own.value(key)))
    for mount in own.tables("module.mounts"):  # Hugo can mount a single file as a page.
        if mount.get("target", "").startswith("content/") and mount["target"].endswith(".md"):
            page = mount["target"].removeprefix("content/")
            yield from ((page, ""), (page.removesuffix(".md").lower(), ""))
    for sources in _SCRIPT_SOURCES.findall(own.source):
        yield from ((old, "") for old in re.findall(r"""["'](/[^"']*+)""", sources))
    if (apart := own.text("redirects.$ref")) and (path := join(site.folder, apart)):
        yield from ((one.get("source", ""), one.get("destination", "")) for one in own.files.get(path).tables(""))
    homes = dict.fromkeys((site.folder, *site.static, site.content, ""))
    for name, key, old, new in _LISTS:
        for settings in [own.files.get(f"{home}/{name}".lstrip("/")) for home in homes] if name else [own]:
            yield from ((one[old], one.get(new, "")) for one in settings.tables(key) if old in one)
    for path in (f"{home}/{name}".lstrip("/") for home in homes for name in _LINE_FILES):
        yield from _LINE.findall(own.files.get(path).source)
