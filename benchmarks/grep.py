"""The baseline for `route`: one pass of ripgrep for the task's words."""

import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from bm25s.stopwords import STOPWORDS_EN_PLUS


class Pass(NamedTuple):
    seconds: float


def grep(root: Path, task: str) -> Pass:
    spoken = list(dict.fromkeys(re.findall(r"\w+", task.lower())))
    words = [word for word in spoken if len(word) > 1 and word not in STOPWORDS_EN_PLUS] or spoken
    command = ["rg", "--no-config", "-i", "-c", *(part for word in words for part in ("-e", word)), "."]
    started = time.perf_counter()
    done = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
    seconds = time.perf_counter() - started
    if done.returncode > 1:
        raise RuntimeError(f"rg failed: {done.stderr.decode(errors='replace')}")
    return Pass(seconds)
