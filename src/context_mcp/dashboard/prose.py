"""Show on a page a sentence that was written for a terminal."""

import re
from typing import Any

from jinja2 import Environment, pass_environment
from markupsafe import Markup

_MARKED = re.compile(r"`(?P<code>[^`\n]+)`|(?<=\()spend show (?P<call>\d+)(?=\))")


@pass_environment
def prose(environment: Environment, text: str) -> Markup:
    """Return `text` as HTML, with code in place of backticks, and links for paths and for "(spend show N)".

    Everything else is escaped.
    """
    parts: Any = environment.get_template("parts.html").module
    link: Any = environment.globals["link"]
    pieces = []
    done = 0
    for found in _MARKED.finditer(text):
        pieces.append(parts.linked(text[done : found.start()]))
        if code := found["code"]:
            pieces.append(Markup("<code>{}</code>").format(code if " " in code else parts.linked(code)))
        else:
            pieces.append(Markup('<a href="{}">call {}</a>').format(link("call", id=found["call"]), found["call"]))
        done = found.end()
    return Markup("").join([*pieces, parts.linked(text[done:])])
