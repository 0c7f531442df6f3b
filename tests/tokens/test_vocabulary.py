"""Getting the vocabulary, and counting without it."""

import base64
import os
import random
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest
from server.wire import eventually
from support import CHECKOUT

from context_mcp.tokens.counter import estimate
from context_mcp.tokens.vocabulary import Vocabulary


@pytest.fixture
def true_count():
    return Vocabulary("o200k_base", "", file=os.environ["CONTEXT_MCP_VOCABULARY"]).exact_count()


@pytest.fixture
def mirror(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    state = SimpleNamespace(body=Path(os.environ["CONTEXT_MCP_VOCABULARY"]).read_bytes(), status=200, requests=0)
    state.may_answer = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            state.may_answer.wait(60)
            self.send_response(state.status)
            self.end_headers()
            self.wfile.write(state.body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        state.url = f"http://127.0.0.1:{server.server_port}/vocabulary"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield state
        state.may_answer.set()
        server.shutdown()


def test_the_download_runs_once_in_the_background_and_replaces_a_corrupt_copy(mirror, tmp_path):
    (tmp_path / "vocabulary").mkdir()
    (tmp_path / "vocabulary/o200k_base.tiktoken").write_text("rubbish")
    vocabulary = Vocabulary("o200k_base", str(tmp_path), url=mirror.url)
    assert vocabulary.exact_count() is None and vocabulary.exact_count() is None
    mirror.may_answer.set()
    vocabulary.wait(60)
    assert vocabulary.exact_count()("hello world") == 2
    assert Vocabulary("o200k_base", str(tmp_path), url=mirror.url).exact_count() is not None
    assert mirror.requests == 1


@pytest.mark.parametrize(("status", "cause"), [(200, "pinned hash"), (404, "404")])
def test_a_bad_download_is_reported_and_neither_kept_nor_repeated(mirror, tmp_path, status, cause):
    mirror.status, mirror.body = status, b"<html>Sign in</html>"
    mirror.may_answer.set()
    vocabulary = Vocabulary("o200k_base", str(tmp_path), url=mirror.url)
    for _ in range(2):
        assert vocabulary.exact_count() is None
        vocabulary.wait(60)
    assert cause in vocabulary.problem and mirror.requests == 1 and not os.path.exists(vocabulary.path)


def test_a_stalled_download_is_given_up_and_tried_again(mirror, tmp_path):
    vocabulary = Vocabulary("o200k_base", str(tmp_path), url=mirror.url, silence_seconds=1, retry_seconds=0)
    assert vocabulary.exact_count() is None
    vocabulary.wait(30)
    assert "timed out" in vocabulary.problem
    mirror.may_answer.set()
    eventually(lambda: vocabulary.wait(30) or vocabulary.exact_count())
    assert vocabulary.problem == ""


def test_offline_nothing_is_fetched(mirror, tmp_path):
    vocabulary = Vocabulary("o200k_base", str(tmp_path), url=mirror.url, offline=True)
    assert vocabulary.exact_count() is None and not vocabulary.is_downloading and mirror.requests == 0


@pytest.mark.parametrize("named", ["", "README.md", "missing", "docs"])
def test_without_the_right_vocabulary_counts_are_marked_estimates(harbour, monkeypatch, true_count, named):
    monkeypatch.setenv("CONTEXT_MCP_VOCABULARY", named and str(harbour.root / named))
    reply = harbour.api.page("experts/billing/refunds.md", 200)
    assert reply.meta["exact"] is False and f"[~{reply.meta['tokens']} tokens" in reply.text
    assert true_count(reply.text) <= reply.meta["tokens"] <= 200


def test_the_configuration_names_a_vocabulary_outside_the_root_only_once_trusted(harbour, monkeypatch):
    outside = Path(os.environ["CONTEXT_MCP_VOCABULARY"])
    monkeypatch.delenv("CONTEXT_MCP_VOCABULARY")
    assert not harbour.configure(f"vocabulary = '{outside}'").api.page("README.md").meta["exact"]
    harbour.cli("trust", "--yes")
    assert harbour.api.page("README.md").meta["exact"]
    shutil.copy(outside, harbour.root / "words")
    assert harbour.configure("vocabulary = 'words'").api.page("README.md").meta["exact"]


def test_a_megabyte_of_spaces_can_be_counted(true_count):
    assert true_count(" " * 1_100_000) > 0


def test_the_estimate_leans_a_little_high_on_ordinary_documents(true_count):
    texts = [path.read_text(encoding="utf-8") for path in (CHECKOUT / "fixtures/harbour").rglob("*.md")]
    ratios = sorted(estimate(text) / true_count(text) for text in texts)
    assert ratios[0] >= 0.95 and 1 < ratios[len(ratios) // 2] < 1.2


SAMPLES = {
    "chinese": "灯塔的灯泡每月更换一次。值班人员必须在日志中记录更换时间，并检查备用电源是否正常。",
    "traditional": "燈塔的燈泡每月更換一次。值班人員必須在日誌中記錄更換時間，並檢查備用電源是否正常。",
    "japanese": "灯台の電球は毎月交換します。担当者は交換した時刻を記録し、予備の電源を確認してください。",
    "russian": "Лампу маяка меняют каждый месяц. Дежурный записывает время замены и проверяет резервное питание. ",
    "german": "Die Rückerstattung wird nach der Prüfung durch die Buchhaltung auf das ursprüngliche Konto überwiesen. ",
    "emoji": "✅ 🎉 ⚠️ 🧭 ",
    "base64": base64.b64encode(random.Random(1).randbytes(300)).decode(),
    "hex": random.Random(1).randbytes(200).hex(),
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_estimate_leans_high_in_any_script(true_count, kind):
    text = SAMPLES[kind] * 5
    assert true_count(text) <= estimate(text) <= 2 * true_count(text)
