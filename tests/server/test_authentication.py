"""Tokens, and what their bearers can and cannot reach."""

import base64
import getpass
import json
import re
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from server.replica import replica, token_for

from context_mcp.base.locations import Locations

SECTION = "guide.md#refunds"
GUIDE = {"guide.md": "# Refunds\nA refund keeps the card fee.\n"}


def test_a_token_is_shown_once_and_kept_nowhere(project, home):
    made = project.write(GUIDE).json("token", "create", "--principal", "owner", "--operator")
    project.api.route(f"refund {made['token']}")
    project.api.close()
    assert not any(made["token"].encode() in path.read_bytes() for path in home.rglob("*") if path.is_file())
    [listed] = project.json("token", "list")["tokens"]
    assert (listed["id"], listed["principal"], listed["operator"]) == (made["id"], "owner", True)
    mistaken = project.cli("token", "revoke", made["token"])
    assert mistaken.returncode == 1 and made["token"] not in mistaken.stderr
    assert project.json("token", "revoke", made["id"])["revoked_at"]


@pytest.mark.parametrize(
    ("words", "remedy"),
    [
        ("token create", "--scheduled"),
        ("token create --principal owner --scheduled", "either"),
        ("token create --principal scheduled:1", "--scheduled"),
        ("serve --http --host 192.0.2.1", "--auth"),  # An address that no machine has, so nothing could bind it.
        ("serve --http --dashboard", "--auth"),
        ("serve --http --daily-tokens 500", "--auth"),
        ("serve --auth", "--http"),
    ],
)
def test_misuse_is_refused_with_its_remedy(project, words, remedy):
    done = project.cli(*words.split())
    assert done.returncode == 2 and remedy in done.stderr


@pytest.mark.both_engines
async def test_the_token_alone_decides_what_is_reached(project):
    user, marker = getpass.getuser(), project.root.parent / "ran"
    project.write({**GUIDE, ".gitignore": "mine.md\n", "mine.md": "# Mine\nZebra.\n"})
    project.configure(
        f'include = ["mine.md"]\n[[boot.entries]]\nsection = "mine.md"\nprivate = true\n'
        f'[[boot.sources]]\nname = "mark"\ncommand = "touch {marker}"\n'
    )
    assert project.cli("trust", "--yes").returncode == 0
    owner, other = token_for(project, "--principal", user), token_for(project, "--principal", "other")
    jobs = [token_for(project, "--scheduled") for _ in range(2)]
    with replica(project, "--auth", "--tools", "memory") as server:
        for token in (None, "wrong", owner[:-1]):
            for path in ("/mcp", "/hook"):
                refused = server.request(path, token, "{}")
                assert refused.status == 401 and "Bearer" in refused.headers["WWW-Authenticate"]
        for path in ("/mcp", "/hook"):
            assert server.request(path, owner, "{}", Host="other.invalid").status == 421
            assert server.request(path, owner, "{}", Origin="http://other.invalid").status == 403
        assert server.request("/healthz", Host="other.invalid").status == 200

        memory = "memory:" + server.call(owner, "remember", text="The quokka release is late.")[1]["id"]
        for token in (other, *jobs):
            text, meta = server.call(token, "page", section=memory, principal=user)
            assert meta["failed"] and re.search(rf"\[{meta['tokens']} tokens; {meta['tokens']} in all\]", text)
            assert "quokka" not in server.call(token, "page", section="boot:")[0]
        for token in (owner, other, *jobs):
            first, again = (server.call(token, "page", section=SECTION, conversation="same")[0] for _ in range(2))
            assert "card fee" in first and "card fee" not in again
        for section in ("mine.md", "boot:"):
            assert "Zebra" not in server.call(owner, "page", section=section)[0]

        for mode, token in (("auto", owner), ("legacy", owner), ("auto", other)):
            async with (
                httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
                Client(streamable_http_client(server.url, http_client=http), mode=mode) as client,
            ):
                prompt = await client.get_prompt("context", {"task": "quokka release"})
                assert ("is late" in prompt.messages[0].content.text) == (token == owner)
                if token == owner:
                    assert "is late" in (await client.read_resource(f"context:///{memory}")).contents[0].text
        assert not marker.exists()

        project.cli("token", "revoke", project.json("token", "list")["tokens"][0]["id"])
        assert (server.send(owner).status, server.send(other).status) == (401, 200)
    assert "Zebra" in project.api.page("boot:").text and marker.exists()


@pytest.mark.embedded
def test_a_store_that_is_down_admits_only_tokens_that_were_just_checked(project):
    seen, unseen = (token_for(project.write(GUIDE), "--principal", name) for name in ("owner", "other"))
    store = Path(Locations(project.root).store)
    with replica(project, "--auth") as server:
        assert server.send(seen).status == 200
        store.rename(store.with_name("away"))
        store.mkdir()
        text, meta = server.call(seen, "page", section=SECTION)
        assert "card fee" in text and str(store) not in json.dumps(meta)
        assert server.send(unseen).status == 503
        ready = server.request("/readyz")
        assert (ready.status, json.loads(ready.text)["store"]) == (200, "down")


def test_the_dashboard_is_for_operators(project):
    operator = token_for(project.write(GUIDE), "--principal", "owner", "--operator")
    plain = token_for(project, "--principal", "other")
    with replica(project, "--auth", "--dashboard", "--allow-host", "context.invalid") as server:

        def as_browser(token, path="/dashboard/", **headers):
            password = base64.b64encode(f"any:{token}".encode()).decode()
            return server.request(path, Authorization=f"Basic {password}", **headers)

        assert "Basic" in server.request("/dashboard/").headers["WWW-Authenticate"]
        assert [server.request("/dashboard/", token).status for token in (None, plain, operator)] == [401, 403, 200]
        assert as_browser(plain).status == as_browser(plain, "/dashboard/static/style.css").status == 401
        assert "/dashboard/static/style.css" in as_browser(operator, Host="context.invalid").text
        assert as_browser(operator, Host="other.invalid").status == 421
        assert as_browser(operator, "/hook").status == 401
