"""An image that a document holds as a `data:` address is named, and served only by line range."""

import base64
import random

import pytest
from support import ids

BYTES = base64.b64encode(random.Random(1).randbytes(15_000)).decode()
IMAGES = {
    "Markdown": f"![The sluice](data:image/png;base64,{BYTES})",
    "HTML": f'<img alt="The sluice" src="data:image/png;base64,{BYTES}">',
    "a definition": f"[sluice]: <data:image/png;base64,{BYTES}>",
    "SVG as text": f"<img src=\"data:image/svg+xml;utf8,<svg><path d='{BYTES}'/></svg>\">",
    "wrapped lines": f'<img src="data:image/png;base64,{BYTES[:100]}\n  {BYTES[100:]}">',
}


def document(image):
    return f"# Weir\n\nOpen the gate.\n\n{image}\n\nThen oil the ratchet.\n\n## Eels\n\nCount them.\n"


@pytest.mark.parametrize("image", IMAGES.values(), ids=IMAGES)
def test_an_image_is_named_and_splits_nothing(project, image):
    project.write({"weir.md": document(image)})
    page = project.api.page("weir.md#weir")
    assert ids(page) == ["weir.md#weir", "weir.md#eels"]
    assert "Then oil the ratchet." in page.text
    assert "20KB-not-shown" in page.text
    assert 'page("weir.md:5' in page.text
    assert len(page.text) < 500
    route = project.api.route("oil the ratchet")
    assert ids(route) == ["weir.md#weir"]
    assert f"{7 + image.count(chr(10))}: Then oil the ratchet." in route.text
    assert route.meta["sections"][0]["tokens"] < 100


def test_a_line_range_gives_every_byte(project):
    project.write({"weir.md": document(IMAGES["Markdown"])})
    served, argument = "", "weir.md:5"
    while argument:
        reply = project.api.page(argument, budget=8000)
        served += reply.text[slice(*reply.meta["source"])]
        argument = reply.meta["next"]
    assert served == IMAGES["Markdown"] + "\n"
    assert ids(project.api.page("weir.md:9-11")) == ["weir.md#eels"]


def test_neither_the_bytes_nor_the_name_are_searched(project):
    project.write({"weir.md": document(f'<img src="data:image/png;base64,{BYTES}/heron/{BYTES}">')})
    assert ids(project.api.route("heron bytes shown")) == []


def test_a_manifest_and_the_bundle_name_an_image(project):
    project.write({"river/EXPERT.md": document(IMAGES["HTML"])})
    project.configure('[[boot.entries]]\nsection = "river/EXPERT.md"\n')
    for text in (project.api.open_manifest("river").text, project.cli("boot").stdout):
        assert "Then oil the ratchet." in text
        assert BYTES[:40] not in text


def test_a_short_address_is_served_as_written(project):
    example = "![dot](data:image/gif;base64,R0lGODlhAQABAAAAACw=)"
    project.write({"weir.md": document(example)})
    assert example in project.api.page("weir.md").text


def test_a_repair_keeps_the_image(project):
    text = document(f"{IMAGES['Markdown']} [Locks](Locks.md)")
    project.write({"weir.md": text, "locks.md": "# Locks\n"})
    project.cli("check", "--fix")
    assert project.read("weir.md") == text.replace("(Locks.md)", "(locks.md)")
