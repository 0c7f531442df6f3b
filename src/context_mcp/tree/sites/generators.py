"""The site generators, one `Generator` record each.

To add one, add a record to `GENERATORS`. If its pages lie in more than one folder, add a function to `layouts` too.
"""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

_NONE: Mapping[str, str] = MappingProxyType({})
_SCRIPT = r"\.[cm]?[jt]s"
_DATE = r"\d{4}-\d\d-\d\d"


class Generator(NamedTuple):
    """How one generator is recognised, where its files lie, and how it makes addresses and anchors.

    Patterns are regular expressions. Folders are relative to the site's own folder.
    """

    name: str

    # Recognising it:
    marker: str  # A pattern for the path of its configuration, from the site's folder.
    shared_marker: str = ""  # The same for a name that other tools use too, such as `config.toml`,
    signature: str = ""  # and a pattern that the text of such a file must then hold.
    is_described: bool = True  # False if we know only that there is a site, and not how it makes addresses.

    # Where its files lie:
    content: tuple[str, ...] = ("",)  # The folder of pages: the first of these that exists,
    content_keys: tuple[str, ...] = ()  # unless one of these settings names it.
    static: tuple[str, ...] = ()  # Folders whose files are served from the site's root.
    static_keys: tuple[str, ...] = ()
    page_suffixes: tuple[str, ...] = (".html",)  # Files that are pages, besides documents.

    # A page's address:
    base_keys: tuple[str, ...] = ()  # Settings with the site's URL, whose path starts every absolute address.
    adds_base: bool = False  # Whether it puts that path before an absolute link itself.
    index_names: tuple[str, ...] = ("index",)  # Pages that take their folder's address. In lower case.
    has_namesake_index: bool = False  # Whether a page that is named like its folder does so too.
    has_folder_urls: bool = False  # Whether `a/b.md` is served as `a/b/`, so that its relative links start there.
    url_style_key: str = ""  # A setting that overrides this if it is true or false,
    is_url_style_inverted: bool = False  # and whether true means `a/b.html`.
    dropped_prefix: str = ""  # A pattern for the start of a file's or folder's name that its address leaves out.
    is_slugified: bool = False  # Whether addresses are put in lower case, with dashes for spaces.
    has_language_suffix: bool = False  # Whether `a.fr.md` is served as `fr/a`.
    name_keys: tuple[str, ...] = ()  # Front matter that replaces the last part of the address.
    address_keys: tuple[str, ...] = ()  # Front matter that replaces all of it.
    alias_keys: tuple[str, ...] = ()  # Front matter with further addresses.
    pattern_keys: tuple[str, ...] = ()  # Settings that rearrange addresses. Pages are then known by their last part.
    posts: str = ""  # A pattern for the paths of pages that are always known that way.

    # Links that name files:
    file_prefixes: Mapping[str, str] = _NONE  # How a link starts, and its base: "content" or "site".
    links_from_content: bool = False  # Whether a relative path may also be written from the content folder.
    links_by_name: bool = False  # Whether a file's name alone finds it anywhere in the site.
    rewrites_assets: bool = True  # Whether it turns the path of an image, say, into its address.
    swaps_suffixes: bool = False  # Whether it reads `a.md` as `a.html`, without looking for the file.
    link_hooks: str = ""  # A pattern for settings and templates with which it looks a link up as a page's name.
    has_resource_ids: bool = False  # Whether links are Antora's resource ids.

    # Anchors:
    has_labels: bool = False  # Whether `#name` may be a label in any of its documents.
    romanises_anchors: bool = False  # Whether it spells headings of other scripts in Latin letters.
    built_anchors: str = ""  # A pattern for anchors that only the build could confirm.

    # What only the build knows:
    built_addresses: str = ""  # A pattern for addresses that it makes without a source file.
    built_keys: tuple[str, ...] = ()  # Settings that name more of those, by their first part.
    builders: str = ""  # A pattern for settings that let code add pages and anchors.
    builder_files: str = ""  # The same for the paths of such code.


MKDOCS = Generator(
    name="MkDocs",
    marker=r"mkdocs\.ya?ml|zensical\.toml",
    content=("docs",),
    content_keys=("docs_dir", "project.docs_dir"),
    static_keys=("theme.custom_dir",),
    base_keys=("site_url", "project.site_url"),
    index_names=("index", "readme"),
    has_folder_urls=True,
    url_style_key="use_directory_urls",
    has_language_suffix=True,
    posts=r"(?:^|/)posts/",
    built_addresses=r"(?:^|/)blog/(?:archive|category|page|author)(?:/|$)|^assets/(?:javascripts|stylesheets)/",
    built_anchors=r"^__(?:tabbed|codelineno|span|code|comments)",
    builders=r"(?m)^hooks:|gen-files|api-autonav|autoapi|mkapi|mkdoxy|monorepo|multirepo|gallery",
)
DOCUSAURUS = Generator(
    name="Docusaurus",
    marker=rf"docusaurus\.config{_SCRIPT}",
    content=("docs",),
    static=("static",),
    page_suffixes=(".js", ".jsx", ".ts", ".tsx"),
    base_keys=("baseUrl",),
    index_names=("index", "readme"),
    has_namesake_index=True,
    url_style_key="trailingSlash",
    dropped_prefix=rf"{_DATE}[-_]|\d+ *[-_.]+ *(?=[^-_.\d\s])",
    name_keys=("slug", "id"),
    posts=r"(?:^|/)blog/",
    file_prefixes={"@site/": "site"},
    links_from_content=True,
    adds_base=True,
    built_addresses=r"(?:^|/)(?:category|tags)(?:/|$)|^(?:search|blog|blog/(?:archive|authors|page)(?:/.*)?)$",
    builders=r"typedoc|openapi|redocusaurus|remote-content|createRedirects|addRoute|graphql",
)
VITEPRESS = Generator(
    name="VitePress",
    marker=rf"\.vitepress/config(?:/index)?{_SCRIPT}",
    content_keys=("srcDir",),
    static=("public",),
    base_keys=("base",),
    adds_base=True,
    pattern_keys=("rewrites",),
    builder_files=rf"\.paths{_SCRIPT}$",
)
MINTLIFY = Generator(
    name="Mintlify",
    marker=r"mint\.json",
    shared_marker=r"docs\.json",
    signature=r"""mintlify|"(?:navigation|theme|name)"\s*:|\A\s*(?:\{\s*\})?\s*\Z""",
    static=("public",),
    rewrites_assets=False,
    built_addresses=r"^(?:mcp|llms-full\.txt|skill\.md|\.well-known/.*)$",
    builders=r'"(?:openapi|asyncapi)"\s*:',
)
HUGO = Generator(
    name="Hugo",
    marker=r"(?:config/_default/)?hugo\.(?:toml|ya?ml|json)|config/_default/config\.(?:toml|ya?ml|json)",
    shared_marker=r"config\.(?:toml|ya?ml|json)",
    signature=r"""(?im)^\s{0,4}"?(?:baseURL|languageCode|contentDir)"?\s*[:=]""",
    content=("content",),
    content_keys=("contentDir",),
    static=("static", "assets"),
    static_keys=("staticDir",),
    base_keys=("baseURL",),
    index_names=("_index", "index"),
    has_folder_urls=True,
    url_style_key="uglyURLs",
    is_url_style_inverted=True,
    is_slugified=True,
    has_language_suffix=True,
    name_keys=("slug",),
    address_keys=("url",),
    alias_keys=("aliases",),
    pattern_keys=("permalinks",),
    rewrites_assets=False,
    built_addresses=r"^(?:tags|categories)(?:/|$)|(?:^|/)page/\d+$",
    link_hooks=r"(?i)GetPage|relref|renderHooks|partial ",
    built_keys=("taxonomies",),
    builder_files=r"(?:^|/)_content\.gotmpl$",
)
ZOLA = Generator(
    name="Zola",
    marker=r"zola\.toml",
    shared_marker=r"config\.toml",
    signature=r"(?m)^\s{0,4}base_url\s*=",
    content=("content",),
    static=("static",),
    base_keys=("base_url",),
    index_names=("_index", "index"),
    has_folder_urls=True,
    dropped_prefix=rf"{_DATE}(?:T[\d:.+Z]+)?[-_]",
    is_slugified=True,
    has_language_suffix=True,
    name_keys=("slug",),
    address_keys=("path",),
    alias_keys=("aliases",),
    file_prefixes={"@/": "content"},
    rewrites_assets=False,
    romanises_anchors=True,
    built_addresses=r"(?:^|/)page/\d+$|^processed_images/",
    built_keys=("taxonomies",),
)
JEKYLL = Generator(
    name="Jekyll",
    marker=r"_config\.(?:ya?ml|toml)",
    content_keys=("source",),
    base_keys=("baseurl",),
    index_names=("index", "readme"),
    dropped_prefix=rf"{_DATE}-|_",
    name_keys=("slug",),
    address_keys=("permalink",),
    alias_keys=("redirect_from",),
    posts=r"(?:^|/)_[^/]+/",
    rewrites_assets=False,
    built_addresses=r"^(?:tags?|categor(?:y|ies))(?:/|$)|(?:^|/)page/?\d+$",
    builders=r"jekyll-archives|autopages|datapage",
    builder_files=r"(?:^|/)_plugins/",
)
MDBOOK = Generator(
    name="mdBook",
    marker=r"book\.toml",
    content=("src",),
    content_keys=("book.src",),
    static=("theme",),
    base_keys=("output.html.site-url",),
    index_names=("index", "readme"),
    swaps_suffixes=True,
    built_addresses=r"^(?:print|toc)$",
)
SPHINX = Generator(
    name="Sphinx",
    marker=r"_toc\.yml|myst\.yml",
    shared_marker=r"conf\.py",
    signature=r"(?im)sphinx|myst|^(?:project|extensions|html_theme|(?:master|root)_doc)\b|\A\s*\Z",
    static=("_extra",),
    page_suffixes=(".py", ".txt"),
    has_labels=True,
    built_anchors=r"\w[./:]\w|^(?:module-|term-|id\d)",  # Objects of code, and labels of other projects.
    built_addresses=r"^(?:genindex|modindex|py-modindex|search)$|^_(?:images|modules|sources|downloads)/",
    builders=r"autodoc|autosummary|autoapi|apidoc|gallery|breathe|exhale|argparse|click|def setup\(",
)
ANTORA = Generator(name="Antora", marker=r"antora\.yml", content=("modules",), has_resource_ids=True)
OBSIDIAN = Generator(
    name="Obsidian",
    marker=r"\.obsidian|publish\.css",  # Vaults usually keep `.obsidian` out of git.
    alias_keys=("permalink",),
    links_from_content=True,
    links_by_name=True,
)
OTHER = Generator(
    name="the site's generator",
    marker=r"toc\.yml|_quarto\.yml|(?:_meta|sidebars?)\.(?:json|[cm]?[jt]sx?|ya?ml)"
    r"|(?:astro|rspress)\.config\.\w+|\.vuepress/config\.\w+",
    is_described=False,
    content=("src/content/docs", "docs", "doc", "content", "pages", ""),
)

# Where one folder has the markers of several, the first here builds the pages that they share.
GENERATORS = (MKDOCS, DOCUSAURUS, VITEPRESS, HUGO, ZOLA, MDBOOK, SPHINX, ANTORA, MINTLIFY, JEKYLL, OBSIDIAN, OTHER)
