"""Markdown as site generators extend it: what is a heading, a link and a title, and what is not."""

import pytest
from support import ids

SECTIONS = {
    "indented in components": (
        "a.mdx",
        "# A\n<Tabs>\n  <Tab>\n    ### Kit\n\n    ```sh\n    # no\n    ```\n  </Tab>\n</Tabs>\n\n    # Code\n",
        ["a", "kit"],
    ),
    "tabs for indentation": ("a.mdx", "# A\n<Tabs><Tab>\n\t\t## Kit\n</Tab></Tabs>\n", ["a", "kit"]),
    "a tag of several lines": (
        "a.mdx",
        '# A\n<Card\n  icon={<Icon size={2} />}\n  title="a > b"\n  note={`\n# no\n`}\n>\n      ## Kit\n</Card>\n',
        ["a", "kit"],
    ),
    "a component closed after text": ("a.mdx", "# A\n<Note>\n  Row.</Note>\n\n    # Code\n", ["a"]),
    "a fence in a component's list": (
        "a.mdx",
        "# A\n<Step>\n  1. ```sh\n     # no\n     ```\n  ## B\n</Step>",
        ["a", "b"],
    ),
    "a component in Markdown": ("a.md", "# A\n<Tab>\n    ## Kit\n\n        # Code\n</Tab>\n", ["a", "kit"]),
    "a component in indented code": ("a.md", "# A\n\n    <Tab>\n    ## No\n    </Tab>\n", ["a"]),
    "exported code": ("a.mdx", "export const run = `\n# no\n`\n\n# A\n", ["", "a"]),
    "nested admonitions": (
        "a.md",
        '# A\n=== "One"\n\n    ??? tip\n\n        ## Kit\n\n            # Code\n',
        ["a", "kit"],
    ),
    "an admonition shown as code": ("a.md", "# A\n```\n!!! note\n    # No\n```\n\n    # Code\n", ["a"]),
    "MyST prose": ("a.md", "# A\n````{note}\n## Kit\n```sh\n# no\n```\n````\n## B\n", ["a", "kit", "b"]),
    "MyST code": ("a.md", "# A\n```{code-cell}\n# no\n```\n:::{code-block} sh\n# no\n:::\n## B\n", ["a", "b"]),
    "MyST options": ("a.md", "# A\n```{figure} a.png\n---\nwidth: 3\n---\nA boat\n```\n", ["a"]),
    "Liquid": (
        "a.md",
        "# A\n{% highlight sh %}\n# no\n{% endhighlight %}\n{% comment %}\n# no\n{% endcomment %}",
        ["a"],
    ),
    "Hugo": (
        "a.md",
        "# A\n{{< highlight sh >}}\n# no\n{{< /highlight >}}\n{{% tip %}}\n## B\n{{% /tip %}}\n---",
        ["a", "b"],
    ),
    "Zola": ("a.md", "# A\n{% mermaid() %}\n# no\n{% end %}\n{% quote(by='x') %}\n## B\n{% end %}\n", ["a", "b"]),
    "Jinja": ("a.md", "# A\n{#\n# no\n#}\n{% set run = '\n# no\n' %}\n## B\n", ["a", "b"]),
    "a block that is never closed": ("a.md", "# A\n{% highlight sh %}\n\n## B\n", ["a", "b"]),
    "maths": ("a.md", "# A\n$$\nx\n=\ny\n$$\n## B\n", ["a", "b"]),
    "prices": ("a.md", "# A\nDear: $$\n\n## B\nDearer: $$\n", ["a", "b"]),
    "superscripts and fractions": ("a.md", "# Area (m²)\n# ½ cup\n# Part Ⅳ\n", ["area-m", "-cup", "part-ⅳ"]),
}


@pytest.mark.parametrize(("path", "text", "anchors"), SECTIONS.values(), ids=SECTIONS)
def test_headings_are_those_that_the_site_would_show(project, path, text, anchors):
    project.write({path: text})
    assert ids(project.api.page(path)) == [f"{path}#{anchor}" for anchor in anchors]


LINKS = {
    "a.md": "!!! note\n\n    See [this](gone.md).\n",
    "b.md": '- Step\n\n    === "One"\n\n        See [this](gone.md).\n',
    "c.md": "```{tip}\nSee [this](gone.md).\n```\n",
    "d.md": "From $5, [this](gone.md) or $6.\n",
    "e.md": "[$match](a.md), [this](gone.md) and [$group](a.md)\n",
    "f.md": "<figure markdown>\n  [this](gone.md)\n</figure>\n",
    "g.mdx": "<Steps>\n  <Step>\n    See [this](gone.md).\n  </Step>\n</Steps>\n",
    "h.mdx": '<Card\n  title="More"\n  href="gone.md"\n/>\n',
}
NOT_LINKS = {
    "m.md": "!!! note\n\n        [code](gone.md)\n\nText.\n\n    [code](gone.md)\n",
    "n.md": "$$\nf[n](t.k)\n$$\n\nSo $f[n](t.k)$, \\(f[n](t.k)\\) and $$f[n](t.k)$$.\n",
    "o.md": "\\begin{align}\nf[n](t.k)\n\\end{align}\n\n> $$\n> f[n](t.k)\n> $$\n",
    "p.md": "Hello {{ calls[0](user.md) }} {% if calls[1](user.md) %}\n",
    "q.md": "{% highlight md %}\n[code](gone.md)\n{% endhighlight %}\n",
    "r.mdx": "Text {/* [old](gone.md) */}\n\n<Card href={base + 'gone.md'} />\n",
}


def test_links_are_checked_in_prose_and_nowhere_else(project):
    project.write({f"docs/{name}": f"# Page\n\n{text}" for name, text in (LINKS | NOT_LINKS).items()})
    missing = [finding for finding in project.json("check")["findings"] if finding["kind"] == "missing"]
    assert sorted(finding["path"] for finding in missing) == [f"docs/{name}" for name in LINKS]
    assert {finding["line"] for finding in missing if finding["path"] == "docs/h.mdx"} == {5}


def test_a_components_anchor_and_a_label_page_their_sections(project):
    project.write(
        {
            "a.mdx": '# A\n## Terms\n<Accordion title="Live branch">\n  Deployed.\n</Accordion>\n',
            "b.md": "# B\n\n(oven-care)=\n\n## Cleaning\nWipe.\n",
        }
    )
    assert ids(project.api.page("a.mdx#live-branch")) == ["a.mdx#terms"]
    assert ids(project.api.page("b.md#oven-care")) == ["b.md#cleaning"]


def test_an_id_from_the_former_slug_still_pages(project):
    project.write({"a.md": "# In m²\nArea.\n# In m³\nVolume.\n"})
    assert ids(project.api.page("a.md#in-m²")) == ["a.md#in-m"]
    assert ids(project.api.page("a.md#in-m³")) == ["a.md#in-m-1"]


TITLES = {
    "A sentence.\n\n## Pruning\n": "Apple trees",
    "## Pruning\n\n## Picking\n": "Apple trees",
    "A sentence.\n\n# Pruning\n\n# Picking\n": "Apple trees",
    "## Orchard\n\n### Pruning\n": "Orchard",
    "## Contents\n\n# Orchard\n": "Orchard",
    "A notice.\n\n# Orchard\n\n## Pruning\n": "Orchard",
    '<h1 align="center">Orchard</h1>\n\n## Pruning\n': "Orchard",
    '+++\ntitle = "Orchard"\n+++\n## Pruning\n': "Orchard",
}


@pytest.mark.parametrize(("text", "title"), TITLES.items())
@pytest.mark.anyio
async def test_a_subheading_is_no_title(project, text, title):
    project.write({"notes/Apple trees.md": text})
    async with project.client() as client:
        assert [resource.title for resource in (await client.list_resources()).resources] == [title]


def test_toml_front_matter_is_not_quoted(project):
    project.write({"a.md": '+++\ntitle = "Harbour dues"\ndate = 2031-01-01\n+++\nPay at the office.\n'})
    reply = project.api.route("harbour dues").text
    assert "Pay at the office." in reply
    assert "2031" not in reply


@pytest.mark.parametrize("line", ["<Tab>", '<A b="', "{% highlight %}", "{{<", "$$ `", "!!! a", "{#", "\\[", "$[a](b)"])
def test_many_unclosed_blocks_stop_nothing(project, line):
    text = f"{line}\n" * 5000 + line * 5000 + "\n</Tab>"
    project.write({"a.md": text, "a.mdx": f"{text}.", "ok.md": "# Heron\n\nReeds.\n"})
    assert ids(project.api.route("heron")) == ["ok.md#heron"]


COMPOSED, DECOMPOSED = "cr\u00e8me", "cre\u0300me"


@pytest.mark.parametrize(("saved", "asked"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_a_name_is_found_in_either_unicode_form(project, saved, asked):
    path = f"food/{saved}/{saved}.md"
    project.write({path: f"# Whisk {saved}\n\nWhip it.\n", "other.md": "# Other\n\nWhip it too.\n"})
    found = [f"{path}#whisk-{saved}"]
    for argument in (f"food/{asked}/{asked}.md", f"{asked}.md", f"{path}#whisk-{asked}", f"Whisk {asked}"):
        assert ids(project.api.page(argument)) == found
    assert ids(project.api.route("whip", within=f"food/{asked}")) == found
    assert f"{saved}.md" in project.api.open_manifest(asked).text
