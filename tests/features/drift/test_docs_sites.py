"""Links inside docs sites are read as each generator reads them, and dead ones are still reported."""

from typing import NamedTuple

import pytest

PAGE = "# Page\n\n## First steps\n\nText.\n"


def page(front):
    return f"---\n{front}\n---\n{PAGE}"


def missing(project, *options):
    return [finding for finding in project.json("check", *options)["findings"] if finding["kind"] == "missing"]


def reported(project, *options):
    return [(finding["path"], finding["line"], finding["severity"]) for finding in missing(project, *options)]


def paragraphs(links):
    """One link to a paragraph, so that the nth is on line 2n + 1. A bare target becomes a Markdown link."""
    marked = (
        link if link.startswith(("!", "<", "[", "xref:", "image:", "include:")) else f"[a]({link})" for link in links
    )
    return "Start.\n\n" + "\n\n".join(marked) + "\n"


class Case(NamedTuple):
    files: dict
    source: str
    working: list
    dead: list


CASES = {
    "MkDocs": Case(
        {
            "mkdocs.yml": "site_url: https://example.org/kiln/\nmarkdown_extensions:\n  - x: !!python/name:a.b\n"
            "plugins:\n  - search\n  - redirects:\n      redirect_maps:\n        old.md: firing.md\n",
            "docs/firing.md": PAGE
            + '\n## Crème {#own}\n\n## :fire: Glaçage\n\nA note.[^1]\n\n[^1]: It.\n\n--8<-- "part.md"\n',
            "docs/part.md": "## Included\n",
            "docs/assets/card.png": "",
        },
        "docs/setup/cards.md",
        [
            '<img src="../../assets/card.png">',
            "![a](../assets/card.png)",
            "../../firing/#first-steps",
            "/kiln/firing/",
            "../../old/",
            "../firing.md#own",
            "../firing.md#glacage",
            "../firing.md#fn:1",
            "../firing.md#included",
        ],
        [
            "../gone.md",
            "../../gone/",
            "../firing.md#gone",
            "../../firing/#gone",
            "../firing.md#crème",
            "![a](gone.png)",
        ],
    ),
    "MkDocs without folder addresses": Case(
        {"site/mkdocs.yml": "docs_dir: ../pages\nuse_directory_urls: false\n", "pages/firing.md": PAGE},
        "pages/setup/cards.md",
        ["../firing.html#first-steps"],
        ["../gone.html", "../firing.html#gone"],
    ),
    "MkDocs in translation": Case(
        {"docs/en/mkdocs.yml": "site_name: Kiln\n", "docs/en/docs/firing.md": PAGE, "docs/en/docs/a.png": ""},
        "docs/de/docs/index.md",
        ["firing.md#first-steps", "![a](a.png)"],
        ["gone.md", "firing.md#gone"],
    ),
    "Docusaurus": Case(
        {
            "web/docusaurus.config.js": "// Don't run me.\nexport default {baseUrl: '/kiln/', presets: [['classic', "
            "{docs: {path: '../docs', routeBasePath: 'learn'}}]], redirects: [{from: ['/learn/old'], to: '/'}]};",
            "web/versions.json": '["1.0"]',
            "web/versioned_docs/version-1.0/released.md": PAGE + "Released.\n",
            "web/static/img/a.png": "",
            "web/src/pages/team.tsx": "",
            "web/blog/2031-01-02-hello.md": PAGE + "Hello.\n",
            "docs/02-guides/01-firing.md": "import Tabs from '@theme/Tabs';\n\n" + PAGE,
            "docs/02-guides/glaze.md": page("id: glazing"),
            "docs/moved.md": page("slug: /elsewhere"),
        },
        "docs/02-guides/cards.md",
        [
            "firing#first-steps",
            "./glazing",
            "../elsewhere",
            "/learn/next/guides/firing",
            "/kiln/learn/released",
            "/learn/1.0/released",
            "/learn/old",
            "/team",
            "/blog/2031/01/02/hello",
            "moved.md",
            "![a](/img/a.png)",
            "![a](@site/static/img/a.png)",
        ],
        ["./gone", "/learn/gone", "./glaze", "gone.md", "firing#gone", "![a](/img/gone.png)"],
    ),
    "VitePress": Case(
        {
            "docs/.vitepress/config.mts": "export default defineConfig({srcDir: 'src'})",
            "docs/src/guide/firing.md": PAGE + "\n## 1. Load\n",
            "docs/src/public/logo.svg": "",
        },
        "docs/src/guide/cards.md",
        ["./firing", "firing.html#first-steps", "/guide/firing#_1-load", "![a](/logo.svg)"],
        ["./gone", "/guide/gone.html", "./firing#gone"],
    ),
    "Mintlify": Case(
        {
            "docs.json": '{"name": "Kiln", "redirects": [{"source": "/old/:slug*", "destination": "/:slug*"}]}',
            "terms.mdx": 'import Part from "/snippets/part.mdx";\n\n'
            '<Accordion title="Live branch">\nIt.\n</Accordion>\n\n'
            '<ParamField path="depth">It.</ParamField>\n\n<Part />\n',
            "snippets/part.mdx": "## Included\n",
        },
        "guides/cards.mdx",
        ["/terms#live-branch", "/terms#param-depth", "/terms#included", "/old/terms", "../terms"],
        ["/gone", "/guides/gone", "/old/gone", "/terms#gone", '<Card href="/guides/absent">It.</Card>'],
    ),
    "Hugo": Case(
        {
            "config.yaml": "baseURL: https://example.org\n",
            "content/ops/_index.md": PAGE + "Section.\n",
            "content/ops/restore.md": PAGE + '\n{{< figure src="a.png" >}}\n',
            "content/ops/Big Jobs.md": PAGE + "Big.\n",
            "content/ops/a.md": page("slug: renamed\naliases: [/former/]"),
            "content/ops/b.md": '+++\nurl = "/top/"\n+++\n' + PAGE,
            "content/ops/restore.fr.md": PAGE + "Oui.\n",
            "content/ops/img/a.png": "",
            "static/logo.png": "",
            "static/_redirects": "/latest/* /ops/:splat\n/chat https://example.com/\n/* /404.html 404\n",
        },
        "content/ops/backup.md",
        [
            "../restore/#first-steps",
            "../#first-steps",
            "../big-jobs",
            "../renamed/",
            "/former/",
            "/top/",
            "/fr/ops/restore/",
            "/latest/restore/",
            "/chat",
            "![a](../img/a.png)",
            "![a](/logo.png)",
            '[a]({{< ref "restore.md#first-steps" >}})',
            '[a]({{< relref "/ops/restore" >}})',
            '[a]({{% ref "ops" %}})',
        ],
        [
            "../gone/",
            "/ops/gone/",
            "/latest/gone/",
            "restore/",
            "/restore/",
            "/ops/a/",
            "../restore/#gone",
            '[a]({{< ref "gone.md" >}})',
            '[a]({{< relref "restore#gone" >}})',
        ],
    ),
    "Hugo in several languages": Case(
        {
            "hugo.toml": '[languages.en]\ncontentDir = "content/en"\n[languages.fr]\ncontentDir = "content/fr"\n',
            "content/en/ops/restore.md": PAGE,
            "content/fr/ops/purge.md": PAGE + "Oui.\n",
        },
        "content/fr/ops/backup.md",
        ["../purge/", "purge/", "/fr/ops/purge/#first-steps", "/ops/restore/"],
        ["../gone/", "/ops/gone/", "../purge/#gone"],
    ),
    "Jekyll": Case(
        {
            "docs/_config.yml": "baseurl: /kiln\n",
            "docs/firing.md": PAGE,
            "docs/about.md": page("permalink: /who/\nredirect_from:\n  - /former"),
            "docs/_posts/2031-01-02-hello.md": PAGE + "Hello.\n",
        },
        "docs/guide/cards.md",
        [
            "../firing.html#first-steps",
            "../firing",
            "/kiln/who/",
            "/kiln/former",
            "/kiln/news/2031/01/02/hello.html",
            "[a]({{ site.baseurl }}/who/)",
            "[a]({% link firing.md %})",
            "[a]({% post_url 2031-01-02-hello %})",
            "[a]({{ '/firing.html' | relative_url }})",
        ],
        [
            "../gone.html",
            "../firing.html#gone",
            "[a]({% link gone.md %})",
            "[a]({% post_url 2031-01-02-gone %})",
            "[a]({{ site.baseurl }}/gone/)",
        ],
    ),
    "Zola": Case(
        {
            "config.toml": 'base_url = "https://example.org"\n',
            "content/help/feeds.md": PAGE,
            "content/help/2031-01-02-dated.md": PAGE + "Dated.\n",
            "content/help/bundle/index.md": '+++\nslug = "renamed"\n+++\n' + PAGE,
            "content/help/bundle/a.png": "",
        },
        "content/help/cards.md",
        ["@/help/feeds.md#first-steps", "../feeds/", "/help/dated/", "../renamed/", "![a](../renamed/a.png)"],
        ["@/help/gone.md", "@/feeds.md", "@/help/feeds.md#gone", "./theme.toml", "../gone/"],
    ),
    "mdBook": Case(
        {
            "book.toml": '[book]\nsrc = "text"\n[output.html.redirect]\n"/old.html" = "firing.html"\n',
            "text/firing.md": PAGE + "\n{{#include part.md}}\n\n```rust\n{{#include a.rs}}\n```\n",
            "text/part.md": "## Included\n",
            "text/tools/README.md": PAGE + "Tools.\n",
        },
        "text/cards.md",
        ["firing.html#first-steps", "firing.md#included", "tools/index.html#first-steps", "tools/index.md", "old.html"],
        ["gone.md", "gone.html", "firing.html#gone"],
    ),
    "Sphinx with MyST": Case(
        {"docs/conf.py": "extensions = ['myst_parser']\n", "docs/oven.md": "(oven-care)=\n" + PAGE},
        "docs/guide/cards.md",
        ["#oven-care", "oven-care", "../oven.md#oven-care", "/oven.md#first-steps", "../oven", "doi:10.1000/1"],
        ["gone.md", "#gone", "../oven.md#gone", "gone-label"],
    ),
    "Antora": Case(
        {
            "docs/antora.yml": "name: kiln\nversion: '2.0'\n",
            "docs/modules/ROOT/pages/firing.adoc": "= Firing\n:page-aliases: use:former.adoc\n\n== First steps\n\n"
            "include::partial$part.adoc[]\n",
            "docs/modules/ROOT/partials/part.adoc": "[#included]\n== Part\n",
            "docs/modules/use/pages/top.adoc": "= Top\n",
            "docs/modules/use/images/a.png": "",
        },
        "docs/modules/use/pages/deep/cards.adoc",
        [
            "xref:top.adoc[]",
            "xref:ROOT:firing.adoc#_first_steps[]",
            "xref:2.0@kiln::firing.adoc#included[]",
            "xref:former.adoc[]",
            "xref:other:module:page.adoc[]",
            "xref:1.0@ROOT:older.adoc[]",
            "image::a.png[]",
            "include::ROOT:partial$part.adoc[]",
        ],
        [
            "xref:firing.adoc[]",
            "xref:ROOT:gone.adoc[]",
            "xref:ROOT:firing.adoc#gone[]",
            "image::gone.png[]",
            "include::example$gone.rb[]",
            "<<gone>>",
        ],
    ),
    "Obsidian": Case(
        {".obsidian/app.json": "{}", "Attachments/wren.png": "", "Places/Old Wood.md": PAGE},
        "Birds/Wren.md",
        ["![a wren](wren.png)", "Old%20Wood.md#First%20steps", "Places/Old%20Wood.md", "[[old wood#First steps]]"],
        ["![a](gone.png)", "Gone.md", "Old%20Wood.md#Gone", "[[Old Wood#Gone]]"],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_sites_own_links_pass_and_its_dead_links_and_anchors_are_reported(project, name):
    files, source, working, dead = CASES[name]
    links = [*working, *dead]
    project.write({**files, source: paragraphs(links)})
    findings = [(links[finding["line"] // 2 - 1], finding["severity"]) for finding in missing(project, "--notes")]
    assert [link for link, _ in findings] == dead
    assert [link for link, severity in findings if severity == "note"] == []


def test_each_site_has_its_own_rules_and_documents_outside_have_none(project):
    link = "[a](../restore/)\n"
    project.write({"web/hugo.toml": "", "web/content/ops/backup.md": link, "web/content/ops/restore.md": PAGE})
    project.write({"book/book.toml": "", "book/src/ops/backup.md": link + "\n", "book/src/ops/restore.md": PAGE + "\n"})
    project.write({"notes/ops/backup.md": link + "\n\n", "notes/ops/restore.md": PAGE + "\n\n"})
    assert reported(project) == [("book/src/ops/backup.md", 1, "error"), ("notes/ops/backup.md", 1, "error")]


def test_another_tools_configuration_makes_no_site(project):
    project.write({"config.yaml": "port: 80\n", "content/ops/a.md": "[a](../b/)\n", "content/ops/b.md": PAGE})
    assert reported(project) == [("content/ops/a.md", 1, "error")]


@pytest.mark.parametrize(
    "settings",
    [
        "docs_dir: [",
        "- a\n- b\n",
        "docs_dir: ../..\n",
        "docs_dir: {a: b}\nplugins: 3\ntheme: [[x]]\n",
        "[" * 5000,
        "\0" * 99,
    ],
    ids=range(6),
)
def test_a_configuration_that_makes_no_sense_leaves_the_usual_folders(project, settings):
    project.write({"mkdocs.yml": settings, "docs/a.md": "[b](../b/)\n\n[c](c.md)\n", "docs/b.md": PAGE})
    assert reported(project) == [("docs/a.md", 3, "error")]


def test_configuration_is_not_read_through_a_link_out_of_the_root(project, tmp_path):
    outside = tmp_path / "outside.yaml"
    outside.write_text("baseURL: https://example.org\n", encoding="utf-8")
    project.write({"content/ops/a.md": "[a](../b/)\n", "content/ops/b.md": PAGE})
    (project.root / "config.yaml").symlink_to(outside)
    assert reported(project) == [("content/ops/a.md", 1, "error")]


def test_anchors_that_a_hook_makes_share_one_note_and_others_are_errors(project):
    options = "".join(f"### <!-- md:setting config.key{number} -->\n\n" for number in range(5))
    links = [f"options.md#config.key{number}" for number in range(5)]
    project.write({"mkdocs.yml": "hooks:\n  - hook.py\n", "docs/options.md": PAGE + options})
    project.write({"docs/use.md": paragraphs([*links, "options.md#gone"])})
    note, error = missing(project, "--notes")
    assert (note["severity"], error["severity"], error["line"]) == ("note", "error", 13)
    assert note["message"].startswith("5 links, such as options.md#config.key0,")
    assert "the build of mkdocs.yml may make anchors" in note["message"]


def test_a_link_that_its_line_also_shows_as_code_is_only_a_note(project):
    project.write({"a.md": "`[A](sample.md)` appears as [A](sample.md).\n\nRun `make`, and see [B](gone.md).\n"})
    assert reported(project, "--notes") == [("a.md", 1, "note"), ("a.md", 3, "error")]


def test_an_address_that_an_html_page_declares_is_no_error(project):
    project.write(
        {"_config.yml": "", "pages/a.html": "---\npermalink: /shop/\n---\n", "b.md": "[a](/shop/)\n\n[b](/gone/)\n"}
    )
    assert reported(project) == [("b.md", 3, "warning")]


def test_pages_that_a_plugin_makes_share_one_note(project):
    links = ["reference/a.md", "reference/b/", "gone.md"]
    project.write({"mkdocs.yml": "plugins:\n  - gen-files\n", "docs/index.md": paragraphs(links)})
    assert reported(project, "--notes") == [("docs/index.md", 3, "note"), ("docs/index.md", 7, "error")]


def test_hundreds_of_links_that_fail_in_one_way_are_one_note_and_are_not_rewritten(project):
    project.write({f"pages/ops/p{number}.md": f"# P{number}\n\n[Next](../p{number + 1}/)\n" for number in range(150)})
    project.write({"pages/ops/other.md": "[a](gone.md)\n"})
    error, note = missing(project, "--notes")
    assert (error["severity"], note["severity"]) == ("error", "note")
    assert note["message"].startswith("150 links")
    assert "+[Next]" not in project.cli("check", "--fix", "--diff").stdout


def test_hundreds_of_links_to_files_that_git_saw_deleted_stay_errors(project):
    project.write({f"old/p{number}.md": f"# P{number}\n" for number in range(110)})
    project.write({"guide.md": paragraphs(f"old/p{number}.md" for number in range(110))}).commit()
    project.git("rm", "-rq", "old")
    assert len(missing(project.commit())) == 110


def test_an_address_makes_its_page_reachable(project):
    project.write({"book.toml": "", "src/SUMMARY.md": "[A](a.md)\n", "src/a.md": "[B](b.html)\n", "src/b.md": PAGE})
    project.write({"README.md": "# Book\n", "src/lost.md": "# Lost\n"})
    findings = project.json("check", "--notes")["findings"]
    assert [finding["target"] for finding in findings if finding["kind"] == "unreachable"] == ["src/lost.md"]


def test_a_private_file_that_an_index_links_is_not_missing(project):
    project.write({".gitignore": "deals.md\n", "sales/deals.md": PAGE})
    project.write({"sales/INDEX.md": "- [Deals](deals.md): open deals\n- [Gone](gone.md): lost deals\n"}).commit()
    assert reported(project, "--notes") == [("sales/INDEX.md", 2, "error")]


def test_a_link_finds_a_name_whose_accents_are_encoded_otherwise(project):
    project.write(
        {"cre\u0300me.md": "# Bru\u0302le\u0301e\n", "a.md": "[a](cr\u00e8me.md#br\u00fbl\u00e9e)\n\n[b](creme.md)\n"}
    )
    assert reported(project) == [("a.md", 3, "error")]


@pytest.mark.parametrize(
    ("name", "text", "lines"),
    [
        (
            "a.adoc",
            "= A\n\n== Sails\n\n<<_sails>>\n\nxref:b.adoc#keel[]\n\nxref:c.adoc[]\n\nxref:b.adoc#gone[]\n",
            [9, 11],
        ),
        (
            "a.org",
            "* Sails\n\n[[*Sails]]\n\n[[file:b.org::*Keel]]\n\n[[file:c.org]]\n\n[[file:b.org::*Gone]]\n",
            [7, 9],
        ),
        (
            "a.ipynb",
            '{"nbformat": 4, "cells": [{"cell_type": "markdown", '
            '"source": "# Big Sails\\n\\n[a](#Big-Sails) [b](#Gone)"}]}',
            [3],
        ),
    ],
)
def test_links_and_anchors_are_checked_in_other_formats(project, name, text, lines):
    project.write({name: text, "b.adoc": "= B\n\n[#keel]\n== The keel\n", "b.org": "* Keel\n"})
    assert reported(project) == [(name, line, "error") for line in lines]


def test_a_glob_that_leaves_the_root_is_a_warning(project):
    project.write({"README.md": "# A\n"}).configure('# Ours.\ninclude = ["notes/*.md", "../handbook/**/*.md"]\n')
    (finding,) = project.json("check")["findings"]
    assert (finding["severity"], finding["path"], finding["line"]) == ("warning", ".context-mcp/config.toml", 2)
    assert "context-mcp source add" in finding["fix"]
