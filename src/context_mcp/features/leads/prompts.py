"""Read a prompt: what the person said, what they pasted, and whether there is a subject in it at all."""

import re
from typing import NamedTuple

from context_mcp.routing.query import Query, Word
from context_mcp.tree.analyzer import stem
from context_mcp.tree.conventions import is_source_code
from context_mcp.tree.languages import ENGLISH

_LONGEST_PROMPT = 4000
_MOST_PASTED_LINES = 6
_MOST_SOURCE_FILES = 6
_PATH_WITH_FOLDER = r"(?<![\w./:-])/?(?:[\w.-]+/)+[\w.-]*\w"

# A line that a program wrote: indented, or starting with a shell's prompt, a bullet of a terminal, a time, a log
# level or a frame of a trace; or holding a file and a line number with a colon after them.
_OUTPUT = (
    r"(?: {4}|\t)(?!\s*(?:[-*]|\d+\.) )|\s*(?:[$❯➜⏺⎿│✗✖×]|--- |=== |\[?\d{2,4}[-:/]\d\d"
    r"|\[?(?:ERROR|WARN|INFO|DEBUG|FAIL)"
    r"|Traceback |File \"|at \S+ \(|npm ERR|E {2,}|(?:[\w.]{0,80}(?:Error|Exception)|error|fatal|panic)(?:\[\w+\])?: )"
    r"|\S{1,200}:\d+(?::\d+)?: "
)
# A time and a level, which a document that quotes the message leaves out.
_LOG_PREFIX = r"^(?:\[?[\d:.,/TZ+-]{8,35}\]?\s+){0,2}(?:\[?(?:ERROR|WARN(?:ING)?|INFO|DEBUG|FATAL|FAIL)\]?:?\s+)?"
_TROUBLE = r"(?i)error|fail|exception|fatal|panic|denied|refused|cannot|unable|invalid|not found|timed out"
# The everyday work of version control, and the words in which people talk about the conversation itself.
_CHORES = """amend branch cherry checkout ci comment commit conflict diff draft fetch force git github gitlab latest
    main master merge message mr origin open pick pr pull push rebase remote reset revert review squash stage stash
    switch sync undo update upstream date"""
_CONVERSATION = """above agree answer approach choice conversation earlier former latter option plan point previous
    proposal recommend recommendation said step suggest suggestion summarise summarize summary third fourth"""


class Prompt(NamedTuple):
    """What a person typed."""

    said: str  # Their own words.
    pasted: list[str]  # Lines of output, those that report trouble first.
    source_files: list[str]  # The paths of code among their own words, as written.


def read_prompt(text: str) -> Prompt:
    """Separate a prompt's own words from the output or code that was pasted into it."""
    if len(text) > _LONGEST_PROMPT:  # The request is at the start or the end.
        half = _LONGEST_PROMPT // 2
        is_cut_in_fence = text[:-half].count("```") % 2 != text[:half].count("```") % 2
        text = text[:half] + ("\n```\n" if is_cut_in_fence else "\n") + text[-half:]
    said, pasted = [], []
    is_fenced = False
    for line in text.split("\n"):
        if line.count("```") % 2:
            is_fenced = not is_fenced
            said.append(line.partition("```")[0] if is_fenced else line.rpartition("```")[2])
        elif is_fenced or re.match(_OUTPUT, line):
            pasted.append(line.strip())
        else:
            said.append(line)
    pasted.sort(key=lambda line: not re.search(_TROUBLE, line))
    messages = (re.sub(_LOG_PREFIX, "", line) for line in pasted if line)
    own_words = "\n".join(said).strip()
    source_files = dict.fromkeys(filter(is_source_code, re.findall(_PATH_WITH_FOLDER, own_words)))
    return Prompt(own_words, list(messages)[:_MOST_PASTED_LINES], list(source_files)[:_MOST_SOURCE_FILES])


def subject_words(query: Query) -> list[Word]:
    """Return the words that say what a prompt is about: not those of a reply to the agent, or of a chore."""
    routine = {stem(word, ENGLISH) for word in f"{_CHORES} {_CONVERSATION}".split()}
    return [
        word for word in query.words if word.is_distinctive and len(word.text) > 1 and routine.isdisjoint(word.terms)
    ]
