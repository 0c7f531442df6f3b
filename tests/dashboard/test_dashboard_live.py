"""Live updates and the layout, in Chromium with its own scroll anchoring turned off."""

import pytest
from dashboard import test_dashboard_browser
from dashboard.launching import agent, launched
from dashboard.test_dashboard_health import failing_step
from playwright.sync_api import expect

pytestmark = pytest.mark.slow

browser = test_dashboard_browser.browser


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 1100, "height": 500})
    page.add_init_script("""
        addEventListener("DOMContentLoaded", () => { document.body.style.overflowAnchor = "none"; });
        const later = setTimeout;
        window.setTimeout = (action, delay) => later(action, Math.min(delay, 100));  // Poll sooner.
    """)
    yield page
    page.close()


def visit(page, site, path):
    page.goto(site.url)
    page.goto(site.base + path)
    expect(page.get_by_role("status")).to_have_text("Live")


def top(locator):
    return locator.evaluate("element => element.getBoundingClientRect().top")


def scroll_to(locator):
    locator.evaluate("element => element.scrollIntoView({block: 'center'})")
    return pytest.approx(top(locator), abs=1)


def select(locator):
    return locator.evaluate("element => (getSelection().selectAllChildren(element), getSelection().toString())")


def break_links(project, numbers):
    """Replace the file in one step. A poll that found it half written would empty the page, and lose the place."""
    staged = project.root.parent / "staged.md"
    staged.write_text("# Guide\n\n" + "".join(f"See [it](gone-{number}.md).\n\n" for number in numbers), "utf-8")
    staged.replace(project.root / "AGENTS.md")


def finding(page, number):
    return page.locator(".finding", has_text=f"gone-{number}.md")


def test_drift_keeps_the_place_the_focus_a_selection_and_a_half_typed_search(project, page):
    break_links(project, range(10, 22))
    with launched(project) as site:
        visit(page, site, "drift")
        search = page.get_by_role("searchbox")
        search.press_sequentially("gne")
        search.press("ArrowLeft")
        search.press("ArrowLeft")
        place = scroll_to(finding(page, 17))
        break_links(project, range(7, 22))
        expect(finding(page, 7)).to_be_attached()
        assert top(finding(page, 17)) == place
        page.keyboard.type("o")
        expect(search).to_have_value("gone")

        place = scroll_to(finding(page, 19))
        (link := finding(page, 19).get_by_role("link").first).focus()
        selected = select(finding(page, 19).locator("p").nth(2))
        break_links(project, range(9, 20))  # Rows go from above, and from beneath, so the page gets shorter.
        expect(finding(page, 7)).not_to_be_attached()
        assert top(finding(page, 19)) == place
        expect(link).to_be_focused()
        assert page.evaluate("getSelection().toString()") == selected != ""

        break_links(project, range(9, 19))
        expect(page.get_by_role("status")).to_have_text("Paused")
        assert page.evaluate("getSelection().toString()") == selected
        page.evaluate("getSelection().removeAllRanges()")
        expect(finding(page, 19)).not_to_be_attached()
        expect(finding(page, 18).get_by_role("link").last).to_be_focused()


def test_a_conversation_keeps_its_focus_and_place_as_others_overtake_it(harbour, page):
    for number in range(12):
        agent(harbour, f"talk-{number}").route(f"refund number {number}")
    with launched(harbour) as site:
        visit(page, site, "")
        link = page.locator('main a[href$="name=talk-4"]').first
        place = scroll_to(link)
        link.focus()
        for name in ("talk-0", "new"):
            mark = page.locator("main").get_attribute("data-mark")
            agent(harbour, name).route("deploy")
            expect(page.locator("main")).not_to_have_attribute("data-mark", mark)
            expect(link).to_be_focused()
            assert top(link) == place
        agent(harbour, "talk-4").route("deploy")
        expect(page.locator('main a[href*="/conversation?"]').first).to_be_focused()


FORM_STATE = "main => [...main.querySelectorAll('input:not([type=hidden]), select')].map(field => field.value)"


def test_on_every_page_with_a_form_an_update_keeps_what_was_typed_chosen_and_opened(harbour, page):
    reader = agent(harbour)
    reader.route("zebra marmalade")
    harbour.hook("UserPromptSubmit", prompt="How do I restore the database from a backup?")
    main = page.locator("main")
    with launched(harbour) as site:
        for at, path in enumerate(("", "spend", "calls", "documents", "misses", "pointers", "try?task=refund")):
            visit(page, site, path)
            opened = main.locator("details").element_handles()
            for details in opened:
                details.evaluate("details => details.open = true")
            for menu in main.locator("select").all():
                menu.evaluate("menu => menu.selectedIndex = menu.length - 1")
            for field in main.locator("input:not([type]), input[type=search], input[type=text]").all():
                field.fill("half typ")
            field = main.locator("input:not([type=hidden]), select").first.element_handle()
            field.focus()
            before = main.evaluate(FORM_STATE), top(field)
            mark = main.get_attribute("data-mark")
            harbour.write({f"docs/refund-{at}.md": "# Refund\n\nA refund.\n"})
            reader.route(f"quagga {at}")
            reader.page(f"docs/refund-{at}.md")
            expect(main).not_to_have_attribute("data-mark", mark)
            assert (main.evaluate(FORM_STATE), top(field)) == (before[0], pytest.approx(before[1], abs=1)), path
            assert field.evaluate("field => field === document.activeElement"), path
            assert all(details.evaluate("details => details.open && details.isConnected") for details in opened), path


def test_a_failure_is_in_view_at_once_and_its_open_output_stays_put_as_the_history_grows(project, page):
    failing_step(project)
    page.set_viewport_size({"width": 1280, "height": 720})
    with launched(project) as site:
        visit(page, site, "plan")
        expect(page.locator(".failure").first).to_be_in_viewport(ratio=1)
        page.locator(".failing a").click()
        page.locator("#step-31 .log summary").click()
        output = page.locator("#step-31 .log details[open] pre")
        page.mouse.move(0, 0)
        place = scroll_to(output)
        project.cli("plan", "claim", 31)
        expect(page.locator("#step-31 .excerpt")).to_have_count(2)
        assert top(output) == place
        expect(page.locator("#step-31 .log summary").last).to_be_focused()


def test_a_tab_keeps_its_page_and_says_what_to_do_when_it_cannot_be_updated(project, page):
    break_links(project, range(3))
    notice = page.locator(".notice:visible")
    with launched(project) as site:
        visit(page, site, "drift")
        place = top(finding(page, 1))
        project.write({".context-mcp/baseline.json": "{"})
        expect(notice).to_contain_text("baseline.json")
        (project.root / ".context-mcp/baseline.json").unlink()
        expect(notice).to_have_count(0)
    expect(notice).to_contain_text("Run context-mcp dashboard")
    expect(notice).to_be_in_viewport(ratio=1)
    assert top(finding(page, 1)) == place


def test_on_a_phone_each_link_of_the_navigation_is_in_view_and_large_enough_for_a_finger(project, page):
    break_links(project, range(25))
    with launched(project) as site:
        visit(page, site, "drift")
        for width in (320, 390, 800):
            page.set_viewport_size({"width": width, "height": 800})
            boxes = [link.bounding_box() for link in page.locator("nav a:visible").all()]
            assert len(boxes) > 10
            assert all(min(box["width"], box["height"]) >= 44 and box["x"] + box["width"] <= width for box in boxes)
