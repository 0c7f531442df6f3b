"""A model is pooled and prompted as its own files say, shown with a tiny one whose every vector is known."""

import json

import numpy as np
import pytest
from support import Project

from context_mcp.base.errors import ConfigError
from context_mcp.routing.semantic.model import Model

WORDS = ["other", "one", "two", "ask", "query", "passage"]
POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"
FLOAT, INT64 = 1, 7


def field(number, value):
    """One field of a protocol buffer, which is what an ONNX file is."""

    def varint(rest):
        return bytes([rest]) if rest < 128 else bytes([rest & 127 | 128]) + varint(rest >> 7)

    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    value = value.encode() if isinstance(value, str) else value
    return varint(number << 3 | 2) + varint(len(value)) + value


def weights(inputs):
    """A model that looks up its last input in an identity matrix, so that each token has an axis to itself."""

    def described(name, kind, *axes):
        shape = b"".join(field(1, field(2, axis)) for axis in axes)
        return field(1, name) + field(2, field(1, field(1, kind) + field(2, shape)))

    size = len(WORDS)
    table = field(1, size) * 2 + field(2, FLOAT) + field(8, "table") + field(9, np.eye(size, dtype="<f4").tobytes())
    node = field(1, "table") + field(1, inputs[-1]) + field(2, "states") + field(4, "Gather")
    graph = field(1, node) + field(2, "tiny") + field(5, table)
    graph += b"".join(field(11, described(name, INT64, "batch", "tokens")) for name in inputs)
    graph += field(12, described("states", FLOAT, "batch", "tokens", "width"))
    return field(1, 8) + field(7, graph) + field(8, field(2, 13))


@pytest.fixture
def model_with(tmp_path):
    def load(files, name="tiny", inputs=("input_ids",)):
        vocabulary = {word: number for number, word in enumerate(WORDS)}
        tokenizer = {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "Whitespace"},
            "model": {"type": "WordLevel", "vocab": vocabulary, "unk_token": "other"},
        }
        texts = {path: json.dumps(value) for path, value in {"tokenizer.json": tokenizer, **files}.items()}
        return Model(str(Project(tmp_path / name).write({"model.onnx": weights(inputs), **texts}).root), offline=True)

    return load


def shares(vector):
    """How much of each word a vector holds, with the smallest share as 1."""
    return {
        word: round(float(value / vector[vector > 0].min())) for word, value in zip(WORDS, vector, strict=True) if value
    }


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"pooling_mode": "cls"}, {"one": 1}),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, {"one": 1}),
        ({"pooling_mode": "lasttoken"}, {"two": 1}),
        ({"pooling_mode_lasttoken": True}, {"two": 1}),
        ({"pooling_mode": ["max"]}, {"one": 1, "two": 1}),
        ({"pooling_mode_mean_tokens": True}, {"one": 1, "two": 2}),
        ({"pooling_mode_weightedmean_tokens": True}, {"one": 1, "two": 5}),
    ],
)
def test_pooling_follows_either_form_of_the_models_file(model_with, caplog, settings, expected):
    assert shares(model_with({POOLING: settings}).embed_section("one two two")) == expected
    assert not caplog.records


def test_only_a_model_of_no_known_family_is_pooled_by_a_guess(model_with, caplog):
    assert shares(model_with({}, "bge-small-en").embed_section("one two")) == {"one": 1}
    assert "query" in shares(model_with({"config.json": {"_name_or_path": "intfloat/e5-base"}}).embed_task("one"))
    assert not caplog.records
    assert shares(model_with({}, "release5-tiny").embed_task("one two")) == {"one": 1, "two": 1}
    assert "pooled by the mean" in caplog.text


def test_a_models_own_prompts_are_used_and_keep_its_vectors_apart(model_with):
    plain = model_with({})
    prompted = model_with({PROMPTS: {"prompts": {"query": "ask ", "document": "passage "}}})
    assert shares(prompted.embed_task("one")) == {"ask": 1, "one": 1}
    assert shares(prompted.embed_section("one")) == {"passage": 1, "one": 1}
    assert prompted.key != plain.key


def test_a_model_that_wants_positions_gets_them(model_with):
    model = model_with({POOLING: {"pooling_mode": "lasttoken"}}, inputs=("input_ids", "position_ids"))
    assert model.embed_task("ask ask ask").argmax() == 2


def test_a_model_that_cannot_be_run_properly_is_refused(model_with):
    with pytest.raises(ConfigError, match="wants the input pixel_values"):
        model_with({}, inputs=("input_ids", "pixel_values"))
    with pytest.raises(ConfigError, match="pools by cls and mean"):
        model_with({POOLING: {"pooling_mode": ["cls", "mean"]}})
