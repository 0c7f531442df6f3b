"""The files by which a registry, a marketplace or a desktop client lists this server."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import jsonschema
import pytest
from mcp import Client, StdioServerParameters
from requirements import require
from support import CHECKOUT

from context_mcp.version import __version__

# Of the schema of 2025-12-11, as its makers publish it in modelcontextprotocol/static.
SCHEMA_DIGEST = "3fba09590c99f61735d234822279f4223fab9e300c0a81e81c91ab62a4114de0"


def load(name):
    return json.loads((CHECKOUT / name).read_bytes())


async def page_through(arguments):
    """Start the server with these arguments, and return its page of one section."""
    server = StdioServerParameters(command=sys.executable, args=["-m", "context_mcp", *arguments], env={**os.environ})
    async with Client(server) as client:
        result = await client.call_tool("page", {"section": "experts/billing/refunds.md#partial-refunds"})
    return result.content[0].text


def test_every_listing_has_the_packages_version_and_description():
    description = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["description"]
    assert len(description) <= 100
    for name in ("server.json", "manifest.json", "plugin/.claude-plugin/plugin.json"):
        assert (load(name)["version"], load(name)["description"]) == (__version__, description), name
    assert [package["version"] for package in load("server.json")["packages"]] == [__version__]


def test_the_readme_has_the_line_by_which_the_registry_knows_the_package():
    assert f"<!-- mcp-name: {load('server.json')['name']} -->" in (CHECKOUT / "README.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_server_json_fits_the_registrys_schema():
    wheel = require(next(CHECKOUT.glob(".cache/registry-schema/*.whl"), None), "The registry's schema")
    with zipfile.ZipFile(wheel) as archive:
        content = archive.read("skillsaw/schemas/mcp_registry/v2025_12_11/server.schema.json")
    assert hashlib.sha256(content).hexdigest() == SCHEMA_DIGEST
    schema, listing = json.loads(content), load("server.json")

    assert listing["$schema"] == schema["$id"]
    jsonschema.validate(listing, schema)


@pytest.mark.slow
async def test_the_arguments_in_server_json_start_the_server(harbour):
    (package,) = load("server.json")["packages"]
    command, root = package["packageArguments"]

    assert "keeps the original card fee" in await page_through([command["value"], root["name"], str(harbour.root)])


@pytest.mark.slow
async def test_the_official_tool_packs_the_package_alone_and_its_arguments_start_the_server(harbour, tmp_path):
    program = require(shutil.which("mcpb", path=CHECKOUT / ".cache/mcpb/node_modules/.bin"), "The MCPB tool")
    packed = tmp_path / "context-mcp.mcpb"

    done = subprocess.run([program, "pack", CHECKOUT, packed], capture_output=True, encoding="utf-8", timeout=120)

    assert done.returncode == 0 and "validation passes" in done.stdout, done
    with zipfile.ZipFile(packed) as archive:
        names, server = archive.namelist(), json.loads(archive.read("manifest.json"))["server"]
    assert {name.split("/")[0] for name in names} == {"manifest.json", "pyproject.toml", "README.md", "LICENSE", "src"}
    assert server["entry_point"] in names
    words = [word.replace("${user_config.root}", str(harbour.root)) for word in server["mcp_config"]["args"]]
    assert "keeps the original card fee" in await page_through(words[words.index("context-mcp") + 1 :])
