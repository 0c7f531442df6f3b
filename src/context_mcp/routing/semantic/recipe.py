"""Read how an embedding model is meant to be used: its prompts, and how its tokens' vectors become one."""

import json
import logging
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from context_mcp.base.errors import ConfigError

log = logging.getLogger(__name__)

# Each takes one row for each token. The result is scaled to unit length afterwards.
POOLINGS: dict[str, Callable[[NDArray[np.float32]], Any]] = {
    "cls": lambda rows: rows[0],
    "lasttoken": lambda rows: rows[-1],
    "max": lambda rows: rows.max(axis=0),
    "mean": lambda rows: rows.mean(axis=0),
    "mean_sqrt_len": lambda rows: rows.mean(axis=0),
    "weightedmean": lambda rows: np.average(rows, axis=0, weights=np.arange(1, len(rows) + 1)),
}

_POOLING_FILE = "1_Pooling/config.json"
_PROMPTS_FILE = "config_sentence_transformers.json"


class Recipe(NamedTuple):
    """How to embed a text with one model."""

    pooling: str  # A key of `POOLINGS`.
    task_prompt: str = ""
    section_prompt: str = ""
    pools_prompt: bool = True  # Whether the prompt's own tokens count.


# Exports to ONNX often leave both files out, so the commonest families are known by name.
_FAMILIES = {
    r"\be5-(?:small|base|large)": Recipe("mean", "query: ", "passage: "),
    r"\bbge-(?:small|base|large|m3)": Recipe("cls"),
    r"\bminilm": Recipe("mean"),
}


def read_recipe(name: str, find: Callable[[str], str | None], *, is_pooled: bool) -> Recipe:
    """Return the recipe of the model `name`. Raises ConfigError if its files ask for one that cannot be followed.

    `find` gives the path of one of its files, or None. `is_pooled` says that the model does its own pooling.
    """
    names = f"{name} {_read(find, 'config.json').get('_name_or_path', '')}".lower().replace("_", "-")
    family = next((recipe for pattern, recipe in _FAMILIES.items() if re.search(pattern, names)), None)
    recipe = family or Recipe("mean")
    pooling = {} if is_pooled else _read(find, _POOLING_FILE)
    if pooling:
        recipe = recipe._replace(pooling=_mode(name, pooling), pools_prompt=pooling.get("include_prompt", True))
    elif not family and not is_pooled:
        log.warning("%s has no %s, so it is pooled by the mean, which may not suit it.", name, _POOLING_FILE)

    settings = _read(find, _PROMPTS_FILE)
    prompts = settings.get("prompts") or {}
    default = prompts.get(settings.get("default_prompt_name")) or ""
    task = prompts.get("query") or default
    section = prompts.get("document") or prompts.get("passage") or prompts.get("corpus") or default
    return recipe._replace(task_prompt=task, section_prompt=section) if task or section else recipe


def _mode(name: str, pooling: dict[str, Any]) -> str:
    """Return the one mode that a pooling file names: as a string, or in older files as one of several switches."""
    switched_on = [key for key, value in pooling.items() if key.startswith("pooling_mode_") and value]
    named = pooling.get("pooling_mode") or switched_on
    modes = [re.sub(r"^pooling_mode_|_tokens?$", "", mode) for mode in ([named] if isinstance(named, str) else named)]
    if len(modes) != 1 or modes[0] not in POOLINGS:
        asked = " and ".join(modes) or "nothing"
        raise ConfigError(f"{name} pools by {asked}. Use a model that pools by one of {', '.join(POOLINGS)}")
    return modes[0]


def _read(find: Callable[[str], str | None], file: str) -> dict[str, Any]:
    """Return the object in one of the model's JSON files, which is empty if the file is absent."""
    path = find(file)
    if path is None:
        return {}
    try:
        with open(path, "rb") as stream:
            return dict(json.load(stream))
    except (ValueError, TypeError):
        raise ConfigError(f"{path} is not a JSON object") from None
