"""Make docs/dashboard.png from real calls on the example tree. Given a folder, put every page there, in each look."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.repository import ReadOperations

CHECKOUT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "context_mcp"]
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LOOKS = {"light": ("light", 1200), "dark": ("dark", 1200), "narrow": ("light", 390)}
PAGES = {
    "overview": "",
    "conversation": "conversation?principal=owner&name=refunds",
    "call": "call?id=2",
    "try": "try?task=Can+we+ship+an+e-bike+battery+abroad",
    "document": "document?id=docs/ops/deploying.md",
    "documents": "documents?show=unread",
    **{name: name for name in ("spend", "calls", "tree", "misses", "pointers", "drift", "plan", "nudges", "upkeep")},
}
# The lines of the example's routing tests that each conversation asks about. None is a compaction.
CONVERSATIONS = {
    "release": [9, 10],
    "stock": [5, 6, 11],
    "parcel": [4, 3, 0, 7],
    "month-end": [8, 0],
    "refunds": [0, 1, None, 2, 0],
}


def prepare(root: Path) -> None:
    shutil.copytree(CHECKOUT / "fixtures/harbour", root)
    with (root / ".context-mcp/config.toml").open("a", encoding="utf-8") as config:
        config.write('\n[budget]\nconversation = 4000\n\n[checks]\nnotes = "grep -c Rolling docs/ops/deploying.md"\n')
    (root / "docs/old-warehouse.md").write_text("# The old warehouse\n\n" + "Bay four floods in spring. " * 60, "utf-8")
    run(root, "trust", "--yes")
    tasks = [json.loads(line)["task"] for line in (root / ".context-mcp/routes.jsonl").read_text("utf-8").splitlines()]
    workspace = Workspace(Locations(root))
    for name, turns in CONVERSATIONS.items():
        reader = ReadOperations(workspace, workspace.local_caller("tool", name))
        reader.boot()
        for turn in turns:
            if turn is None:
                hook(root, name, "PostToolUse", tool_name="Read", tool_input={"file_path": str(root / "README.md")})
                hook(root, name, "SessionStart", source="compact")
                continue
            found = reader.route(tasks[turn]).meta
            for expert in found["experts"][: turn % 2]:
                reader.open_manifest(expert["name"])
            for section in found["sections"][: 2 * found["confident"]]:
                reader.page(section["id"])
    workspace.store.close()


def add_the_rest(root: Path) -> None:
    for _ in range(5):
        hook(root, "refunds", "PostToolUse", tool_name="Bash", tool_input={"command": "ls"})
    hook(root, "parcel", "UserPromptSubmit", prompt="How do I restore the database from a backup?")
    run(root, "route", "undo a bad launch", "--conversation", "release")
    run(root, "page", "docs/ops/deploying.md", "--conversation", "release")
    run(root, "page", "docs/ops/deploying.md#release-hours", "--conversation", "refunds")
    for title in ("Document the rollback", "Refund gift vouchers"):
        run(root, "plan", "add", title, "--check", "notes")
    run(root, "plan", "start", "1")
    run(root, "plan", "claim", "1")
    (root / "docs/adr/0005-job-queue.md").rename(root / "docs/adr/0005-jobs.md")
    run(root, "upkeep", "--force")


def run(root: Path, *arguments: str) -> None:
    subprocess.run([*COMMAND, *arguments], cwd=root, stdout=subprocess.DEVNULL, check=True)


def hook(root: Path, session: str, event: str, **fields: object) -> None:
    payload = json.dumps({"hook_event_name": event, "session_id": session, "cwd": str(root), **fields})
    subprocess.run([*COMMAND, "hook"], input=payload.encode(), cwd=root, capture_output=True, check=True)


def capture(browser: Browser, url: str, look: str, shots: dict[str, Path], *, whole: bool) -> None:
    scheme, width = LOOKS[look]
    page = browser.new_page(viewport={"width": width, "height": 860}, color_scheme=scheme)
    page.goto(url)
    for name, path in shots.items():
        page.goto(url.partition("?")[0] + PAGES[name])
        page.get_by_text("Live", exact=True).wait_for()
        page.screenshot(path=path, full_page=whole)


def main() -> None:
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        sys.exit("Chromium is missing. Run scripts/fetch_tools.")
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        os.environ.update(CONTEXT_MCP_HOME=f"{scratch}/home", LOGNAME="owner")
        prepare(root := Path(scratch, "harbour"))
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        with subprocess.Popen([*COMMAND, "dashboard", "--no-open"], cwd=root, stdout=subprocess.PIPE, text=True) as app:
            try:
                url = app.stdout.readline().strip()
                if len(sys.argv) == 1:
                    capture(browser, url, "light", {"tree": CHECKOUT / "docs/dashboard.png"}, whole=False)
                    return
                add_the_rest(root)
                for look in LOOKS:
                    shots = {name: Path(sys.argv[1], f"{look}-{name}.png") for name in PAGES}
                    capture(browser, url, look, shots, whole=True)
            finally:
                app.terminate()


if __name__ == "__main__":
    main()
