"""The dashboard over HTTP, and its pages parsed into links and text."""

from html.parser import HTMLParser

from starlette.testclient import TestClient

from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.dashboard.app import create_app

_VOID = {"br", "input", "img", "link", "meta"}
# Text that is quoted whole, or that cannot hold a link.
_VERBATIM = {"a", "pre", "h1", "title", "option", "textarea", "svg"}


def site_of(project):
    return TestClient(create_app(Workspace(Locations(project.root)), lambda _request: None))


class Page(HTMLParser):
    """One page. `links` has each address with its text, and `unlinked` the text that could be a link and is not."""

    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response.url
        self.links, self.ids, self.unlinked, self._texts, self._open = [], [], [], [], []
        self.feed(response.text)
        self.words = " ".join(" ".join(self._texts).split())

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        if tag == "a":
            assert "a" not in self._open, f"A link within a link: {attributes}"
            self.links.append([attributes["href"], attributes.get("aria-label", "")])
        if "id" in attributes:
            self.ids.append(attributes["id"])
        if tag not in _VOID:
            self._open.append(tag)

    def handle_endtag(self, tag):
        if tag not in _VOID:
            assert self._open.pop() == tag

    def handle_data(self, text):
        self._texts.append(text)
        if "a" in self._open and not self.links[-1][1]:
            self.links[-1][1] = text.strip()
        if _VERBATIM.isdisjoint(self._open) and not text.startswith("context-mcp "):
            self.unlinked.append(text)

    def address(self, text):
        return next(href for href, label in self.links if label == text)
