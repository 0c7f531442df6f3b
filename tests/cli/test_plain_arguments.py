"""The commonest commands are read without Typer's parser, and must mean the same with it."""

import re
import subprocess
import sys

import pytest
from support import COMMAND

REFUNDS = "experts/billing/refunds.md"


@pytest.mark.parametrize(
    "words",
    [
        ["route", "refund a card fee", "--budget", "300", "--explain"],
        ["route", "--files", "src/a.py", "src/b.py", "refund a fee", "--within", "billing", "--json"],
        ["route"],
        ["route", "refund", "--budget", "5"],
        ["manifest"],
        ["manifest", "billing", "--json"],
        ["page", REFUNDS, "README.md", "--more", "nowhere.md", "--again"],
        ["page", "nowhere.md"],
    ],
)
def test_a_command_means_the_same_to_both_parsers(harbour, words):
    plain = harbour.cli(*words)
    by_typer = harbour.cli(words[0], "--conversation=", *words[1:])  # Only Typer reads a value after an equals sign.
    assert (plain.returncode, plain.stdout, plain.stderr) == (by_typer.returncode, by_typer.stdout, by_typer.stderr)
    assert plain.stdout or plain.stderr


@pytest.mark.parametrize(
    "words", [["page"], ["manifest", "a", "b"], ["route", "a", "--budget", "many"], ["route", "a", "--again"]]
)
def test_a_mistake_gets_typers_usage(harbour, words):
    done = harbour.cli(*words)
    assert done.returncode == 2 and done.stderr.startswith(f"Usage: context-mcp {words[0]}")


def test_a_plain_route_imports_neither_pydantic_nor_unused_features(harbour):
    harbour.cli("route", "refund a card fee")
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], "route", "refund a card fee"]
    done = subprocess.run(command, cwd=harbour.root, capture_output=True, encoding="utf-8", check=True)
    assert REFUNDS in done.stdout and "~" not in done.stdout.splitlines()[-1]
    assert not re.findall(r"\| +(pydantic|mcp|rich|context_mcp\.features\.(?:boot|drift|plans))$", done.stderr, re.M)


def test_a_command_sees_what_changed_since_the_last_one(harbour):
    assert "zeppelins.md" not in harbour.cli("route", "moor a zeppelin").stdout
    harbour.write({"experts/billing/zeppelins.md": "# Zeppelins\n\nMoor a zeppelin at the mast.\n"})
    assert "at the mast" in harbour.cli("route", "moor a zeppelin").stdout
    harbour.write({"experts/billing/zeppelins.md": "# Zeppelins\n\nMoor a zeppelin in the shed.\n"})
    assert "in the shed" in harbour.cli("route", "moor a zeppelin").stdout
