import shutil
from urllib.parse import quote

import pytest
from dashboard.launching import PAGES, agent, launched
from playwright.sync_api import expect, sync_playwright
from requirements import require

pytestmark = pytest.mark.slow

FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
HOSTILE = '"><img class=planted src=x onerror=alert(1)><b class=planted>'
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    program = require(found, "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def page(browser):
    page = browser.new_page()
    yield page
    page.close()


def tab_to(page, target):
    for _ in range(40):
        page.keyboard.press("Tab")
        if target.evaluate("element => element === document.activeElement"):
            assert target.evaluate("element => getComputedStyle(element).outlineStyle") == "solid"
            return
    pytest.fail("The Tab key does not reach it.")


def follow(page, target):
    tab_to(page, target)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_the_keyboard_reaches_a_payload_and_updates_keep_the_readers_place(harbour, page):
    reader = agent(harbour)
    sent = reader.route("How much of a partial refund do they get?")
    harbour.hook("SessionStart", source="compact")
    harbour.hook("PostToolUse", tool_name="Read", tool_input={"file_path": str(harbour.root / "README.md")})
    harbour.cli("plan", "add", "First step")
    page.set_viewport_size({"width": 1000, "height": 400})
    with launched(harbour) as site:
        page.goto(site.url)
        follow(page, page.locator(".row.conversation"))
        expect(page.locator(".compaction")).to_have_count(1)
        expect(page.locator("#window-2")).to_contain_text("Outside the budget")
        tab_to(page, first := page.locator("#window-1 #call-1 .when"))
        top = first.bounding_box()["y"]
        reader.page("docs/ops/deploying.md")
        expect(page.locator("#window-2")).to_contain_text("docs/ops/deploying.md")
        expect(first).to_be_focused()
        assert first.bounding_box()["y"] == pytest.approx(top, abs=2)
        page.keyboard.press("Enter")
        assert page.locator("#payload").text_content() == sent.text

        follow(page, page.get_by_role("link", name="Plan", exact=True))
        tab_to(page, page.locator("#step-1 summary"))
        page.keyboard.press("Enter")
        harbour.cli("plan", "add", "Second step")
        expect(page.locator("#step-2")).to_be_visible()
        expect(page.locator("#step-1 .log")).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("Disconnected")


def test_hostile_text_stays_text_on_a_narrow_screen_and_nothing_leaves_the_origin(configured_harbour, page):
    harbour, long, name = configured_harbour, HOSTILE + "w" * 120, "<b class=planted>'.md"
    checks = "\n[checks]\nloud = 'cat loud.txt; false'\n"
    harbour.configure(harbour.read(".context-mcp/config.toml") + checks)
    harbour.write({name: f"# Marmalade\n\nMarmalade {long}\n", "loud.txt": long})
    harbour.write({"AGENTS.md": harbour.read("AGENTS.md") + "\n[gone](gone/%3Cb%20class=planted%3E.md)\n"})
    reader = agent(harbour, long)
    reader.route(long)
    reader.page(name)
    for command in (
        ("trust", "--yes"),
        ("plan", "add", long, "--check", "loud"),
        ("plan", "start", 1),
        ("plan", "claim", 1),
    ):
        harbour.cli(*command)
    assert harbour.cli("upkeep", "--force").returncode == 0
    requests, complaints, texts = [], [], {}
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.set_viewport_size({"width": 375, "height": 700})

    def inspect(label):
        page.evaluate("document.querySelectorAll('details').forEach(one => one.open = true)")
        assert page.locator(".planted").count() == 0, label
        assert page.evaluate("document.documentElement.scrollWidth") <= 375, label
        texts[label] = page.locator("main").text_content()

    with launched(harbour) as site:
        page.goto(site.url)
        page.get_by_role("link", name="planted").click()
        page.wait_for_url("**/conversation?*")
        inspect("conversation")
        for path in (*PAGES, "call?id=2", "documents", f"document?id={quote(name)}", f"document?id={quote(long)}"):
            page.goto(site.base + path)
            inspect(path)
        page.goto(site.base + "try")
        page.get_by_label("Task").fill(f"Marmalade {HOSTILE}")
        page.keyboard.press("Enter")
        expect(page.locator("#reply")).to_contain_text("planted")
        inspect("tried")
        expect(page.get_by_label("Task")).to_have_value(f"Marmalade {HOSTILE}")
        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
        assert complaints == []
    assert all("<b class=planted>" in texts[label] for label in ("", "conversation", "tree", "call?id=2"))
    assert texts["plan"].count(HOSTILE) >= 2 and "The last run" in texts["upkeep"]
    assert requests and all(url.startswith(site.base) for url in requests)


@pytest.mark.parametrize("width", [1280, 390])
def test_a_piece_of_the_chart_leads_to_calls_that_show_the_whole_name_of_their_file(project, page, width):
    path = f"docs/{'a-long-folder/' * 9}the-file.md"
    project.write({path: "# Title\n\nText.\n", "other.md": "# Other\n"})
    agent(project).page(path)
    agent(project).page("other.md")
    page.set_viewport_size({"width": width, "height": 900})
    with launched(project) as site:
        page.goto(site.url)
        page.goto(f"{site.base}spend?by=document")
        page.locator(".chart rect").first.click()
        name = page.locator(".row.call .path")
        expect(name).to_contain_text(path)
        box = name.bounding_box()
        assert box["x"] + box["width"] <= width
        assert page.locator(".row.call .about").evaluate("cell => cell.scrollWidth <= cell.clientWidth")
        page.get_by_label("Tool").select_option("own read")
        page.get_by_role("button", name="Show").click()
        expect(page.get_by_text("No calls match")).to_be_visible()
        assert "tool=read" in page.url and "the-file.md" in page.url
