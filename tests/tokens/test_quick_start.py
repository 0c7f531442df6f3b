"""A command counts without tiktoken's encoder, and must get the same numbers."""

import os
import random
import sys

import pytest
from support import CHECKOUT

from context_mcp.tokens.vocabulary import Vocabulary

AWKWARD = [
    "",
    "I'LL say they're  \n\n\t done\r\n/ 1234567 HTTPServer's",
    "\x1c\x1d \x85\u00a0\u2028\u3000 x\0",
    "灯塔的灯泡每月更换一次。Лампу меняют. İstanbul'ſ हिन्दी 👩‍👩‍👧 e\u0301 ①²",
    "half a pair \ud83d, and a whole one \ud83d\ude00",
    "new to Unicode: a\U00031350b \U0001e4d0",
    "<|endoftext|>",
    "ab" * 2000,
    "-" * 499,
]


def counter(cache, *, quick_start):
    file = os.environ["CONTEXT_MCP_VOCABULARY"]
    return Vocabulary("o200k_base", str(cache), file=file, quick_start=quick_start).exact_count()


@pytest.fixture(scope="module")
def quick(tmp_path_factory):
    return counter(tmp_path_factory.mktemp("cache"), quick_start=True)


@pytest.fixture(scope="module")
def encoder():
    return counter("", quick_start=False)


def test_awkward_texts_count_as_with_the_encoder(quick, encoder):
    assert list(map(quick, AWKWARD)) == list(map(encoder, AWKWARD))


def test_mixtures_of_every_script_count_as_with_the_encoder(quick, encoder):
    chance = random.Random(0)
    printable = [character for character in map(chr, range(sys.maxunicode // 8)) if character.isprintable()]
    for _ in range(2000):
        text = "".join(chance.choices([*chance.choices(printable, k=6), *" \n'sA1."], k=12))
        assert quick(text) == encoder(text), ascii(text)


def test_documents_count_as_with_the_encoder(quick, encoder):
    texts = [path.read_text(encoding="utf-8") for path in (CHECKOUT / "fixtures/harbour").rglob("*.md")]
    assert texts and list(map(quick, texts)) == list(map(encoder, texts))


def test_a_damaged_table_is_made_again(tmp_path):
    table = tmp_path / "vocabulary/o200k_base.table"
    table.parent.mkdir()
    table.write_bytes(b"rubbish")
    assert counter(tmp_path, quick_start=True)("hello world") == 2
    assert table.stat().st_size > 1_000_000
