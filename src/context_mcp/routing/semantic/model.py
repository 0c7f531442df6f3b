"""Load a sentence-embedding model in ONNX form, from Hugging Face or from a folder."""

import os
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from context_mcp.base.errors import ConfigError
from context_mcp.base.files import digest
from context_mcp.routing.semantic.recipe import POOLINGS, read_recipe

Vector = NDArray[np.float32]

_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "position_ids")
_POOLED_OUTPUT = "sentence_embedding"
_MOST_TOKENS = 160  # Time grows with length, and a section says what it is about early.


class Model:
    """An embedding model that runs on one CPU thread. `name` is a Hugging Face name or a folder.

    `key` identifies its weights in the vector cache. Raises `ConfigError` if its files cannot be found, or
    it is of a kind that cannot be run.
    """

    def __init__(self, name: str, *, offline: bool) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read when onnxruntime is imported.
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        find, weights = _locate(name, offline)
        tokenizer_file = find("tokenizer.json")
        if tokenizer_file is None:
            raise ConfigError(f"{name} has no tokenizer.json")
        tokenizer = Tokenizer.from_file(tokenizer_file)
        tokenizer.padding = tokenizer.truncation = None
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Background work leaves the other cores to the user.
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [model_input.name for model_input in self._session.get_inputs()]
        if unknown := [wanted for wanted in self._inputs if wanted not in _INPUTS]:
            raise ConfigError(f"{name} wants the input {unknown[0]}. Use an export made for feature extraction")
        outputs = self._session.get_outputs()
        output = next((output for output in outputs if output.name == _POOLED_OUTPUT), outputs[0])
        self._output = output.name
        self._recipe = read_recipe(name, find, is_pooled=len(output.shape) == 2)
        with open(weights, "rb") as file:
            sample = f"{os.path.getsize(weights)} {file.read(65_536).hex()}"
        self.key = digest(f"{name} {_MOST_TOKENS} {sample} {self._output} {self._recipe}")

    def embed_task(self, task: str) -> Vector:
        """Return the unit vector of a task."""
        return self._embed(self._recipe.task_prompt, task)

    def embed_section(self, text: str) -> Vector:
        """Return the unit vector of a section's text."""
        return self._embed(self._recipe.section_prompt, text)

    def _embed(self, prompt: str, text: str) -> Vector:
        """Embed one text. There are no batches, since a quantised model's output depends on the rest of its batch."""
        ids = list(self._tokenizer.encode(prompt + text[: _MOST_TOKENS * 10]).ids)
        if len(ids) > _MOST_TOKENS:
            ids = [*ids[: _MOST_TOKENS - 1], ids[-1]]  # The last token marks the end of the text.
        row = np.array([ids], dtype=np.int64)
        values = row, np.ones_like(row), np.zeros_like(row), np.arange(len(ids), dtype=np.int64)[np.newaxis]
        given = dict(zip(_INPUTS, values, strict=True))
        output = self._session.run([self._output], {name: given[name] for name in self._inputs})[0][0]
        if output.ndim == 2:
            if prompt and not self._recipe.pools_prompt and self._recipe.pooling != "cls":
                output = output[min(len(self._tokenizer.encode(prompt).ids), len(ids)) - 1 :]
            output = POOLINGS[self._recipe.pooling](output)
        return np.asarray(output / (np.linalg.norm(output) or 1.0), dtype=np.float32)


def _locate(name: str, offline: bool) -> tuple[Callable[[str], str | None], str]:
    """Return a function that finds the model's files, and the path of its weights. Local files are tried first."""
    finders: list[Callable[[str], str | None]]
    if os.path.isdir(name):
        finders = [_from_folder(name)]
    elif os.path.isabs(name) or name.startswith("."):
        raise ConfigError(f"the folder {name} does not exist")
    else:
        finders = [_from_hub(name, local=True)]
        if not offline:
            finders.append(_from_hub(name, local=False))
    for find in finders:
        weights = next(filter(None, map(find, _WEIGHTS)), None)
        if weights and (find is finders[-1] or find("tokenizer.json")):
            return find, weights
    where = "is not downloaded yet, or " if offline and not os.path.isdir(name) else ""
    raise ConfigError(f"{name} {where}has none of {', '.join(_WEIGHTS)}")


def _from_folder(folder: str) -> Callable[[str], str | None]:
    def find(file: str) -> str | None:
        path = os.path.join(folder, file)
        return path if os.path.isfile(path) else None

    return find


def _from_hub(name: str, *, local: bool) -> Callable[[str], str | None]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

    def find(file: str) -> str | None:
        if local:
            path = try_to_load_from_cache(name, file)
            return path if isinstance(path, str) else None
        try:
            return str(hf_hub_download(name, file))
        except (EntryNotFoundError, HfHubHTTPError):
            return None

    return find
