import re
from collections import Counter, deque
from urllib.parse import parse_qsl, urljoin, urlsplit

import pytest
from dashboard.crawling import Page, site_of
from dashboard.launching import agent

from context_mcp.dashboard.names import names_in

ALIKE = 3  # How many addresses of one shape are followed, apart from those of files and calls.


def use_every_feature(harbour):
    harbour.write({"docs/copy.md": harbour.read("docs/ops/deploying.md"), "docs/a #1 & é.md": "# Odd\n\nA name.\n"})
    reader = agent(harbour)
    reader.boot()
    reader.route("How much of a partial refund do they get?", files=["src/billing/refund.ts"])
    reader.route("the spinnaker ripped today")
    reader.open_manifest("billing")
    for section in ("docs/copy.md", "docs/adr/0005-job-queue.md", "experts/billing/fees.yaml:1-3", "docs/a #1 & é.md"):
        reader.page(section)
    harbour.hook("UserPromptSubmit", prompt="How do I restore the database from a backup?")
    harbour.hook("PostToolUse", tool_name="Read", tool_input={"file_path": str(harbour.root / "README.md")})
    harbour.cli("plan", "add", "Rewrite docs/ops/deploying.md", "--primer", "docs/ops/deploying.md#release-hours")
    (harbour.root / "docs/adr/0005-job-queue.md").rename(harbour.root / "docs/adr/0005-jobs.md")
    assert harbour.cli("upkeep", "--force").returncode == 0


def shape_of(address):
    """Return what an address has in common with others that lead to the same kind of page, and how many to follow."""
    parts = urlsplit(address)
    query = dict(parse_qsl(parts.query, keep_blank_values=True))
    if parts.path in ("/document", "/call"):
        return (parts.path, re.sub("#.*", "#", query.get("id", ""))), 1
    return (parts.path, *sorted(query)), ALIKE


@pytest.mark.slow
@pytest.mark.parametrize("record_text", ["true", "false"])
def test_no_link_is_dead_and_every_path_is_a_link(configured_harbour, record_text):
    harbour = configured_harbour
    harbour.configure(f"record_text = {record_text}\n" + harbour.read(".context-mcp/config.toml"))
    files = {path.relative_to(harbour.root).as_posix() for path in harbour.root.rglob("*") if path.is_file()}
    use_every_feature(harbour)
    files |= {"docs/copy.md", "docs/adr/0005-jobs.md", "docs/a #1 & é.md"}
    any_path = re.compile("|".join(map(re.escape, files)))
    site = site_of(harbour)
    waiting = deque((start, "") for start in ("/", "/try?task=partial+refund&files=src/billing/refund.ts"))
    seen, shapes, faults = set(), Counter(), set()
    while waiting:
        address, referrer = waiting.popleft()
        response = site.get(address)
        if response.status_code != 200:
            faults.add(f"{referrer} links to {address}, which gives {response.status_code}")
            continue
        page = Page(response)
        faults |= {f"{address} has the id {name} twice" for name, uses in Counter(page.ids).items() if uses > 1}
        faults |= {f"{address} does not link {text.strip()!r}" for text in page.unlinked if any_path.search(text)}
        for href, _ in page.links:
            if href.startswith("#") and href[1:] not in page.ids:
                faults.add(f"{address} has no {href}")
            target = urljoin(address, href).partition("#")[0]
            shape, most = shape_of(target)
            if target not in seen and shapes[shape] < most:
                seen.add(target)
                shapes[shape] += 1
                waiting.append((target, address))
    assert not faults, "\n".join(sorted(faults))
    assert {"/document", "/documents", "/call", "/calls", "/drift", "/upkeep"} <= {shape[0] for shape in shapes}


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("See docs/a.md#x-y~2, then README.md.", ["docs/a.md#x-y~2", "README.md"]),
        ("(book:a/b.rst:10-20) in docs/ops/ and `src/x.c`", ["book:a/b.rst:10-20", "docs/ops/", "src/x.c"]),
        ("https://example.com/a/b.md, example.com, and/or os.path, 1/2.5, /etc/a.md, docs/*.md", []),
    ],
)
def test_paths_are_told_from_the_words_around_them(text, names):
    pieces = list(names_in(text))
    assert [piece for piece, is_name in pieces if is_name] == names
    assert "".join(piece for piece, _ in pieces) == text
