"""Rewrite Markdown, as site generators extend it, into CommonMark that has the same headings and links.

CommonMark takes what is indented in a component or an admonition for code, and what stands in a template's code block
or in maths for prose. So the first is moved to the left, and the second is blanked. Every line keeps its number. The
result is only scanned, and never served.
"""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from context_mcp.tree.outline import Outline, Verbatim
from context_mcp.tree.parsing.tags import TAG, read_tag

# MyST directives that hold Markdown. In backticks, any other holds code.
_PROSE_DIRECTIVES = frozenset(
    """admonition attention caution danger error hint important note seealso tip todo warning deprecated versionadded
    versionchanged versionremoved aside card compound container div dropdown epigraph exercise figure figure-md glossary
    grid grid-item grid-item-card highlights hlist list-table margin only pull-quote sidebar solution tab tab-item
    tab-set tabbed table tabs toggle topic""".split()
)
# MyST directives in colons, and template tags, that hold something other than Markdown. Any other holds Markdown.
_CODE_HOLDERS = frozenset(
    """chart code code-block code-cell code-toggle code_block codeblock comment csv-table eval-rst graphviz highlight
    katex latex literalinclude math mathjax mermaid plantuml prism sourcecode terminal toctree""".split()
)
# What opens a block that is not prose at the start of a line, what closes it, and its language.
_DELIMITED = (
    (re.compile(r"\{/\*"), "*/}", "comment"),  # MDX
    (re.compile(r"\{#[\s-](?![\w-]+ ?\})"), "#}", "comment"),  # Jinja and Tera
    (re.compile(r"%% *\n"), "%%", "comment"),  # Obsidian
    (re.compile(r"\\\[ *\n"), "\\]", "math"),
)
_TEMPLATE_TAG_ENDS = {"{{<": ">}}", "{{%": "%}}", "{%": "%}", "{{": "}}"}
_TAB_COLUMNS = 4
_LONGEST_TAG = 10_000
_DEEPEST = 50

# The lines that call for rewriting. Most documents have none, and most template tags do no harm.
_EXTENSION = re.compile(
    r"\n[ \t]*+(?=[-*!?=:`~{%\\(<])(?:[-*] !!!|!!!|\?\?\?|===[+!]* |:::+ ?\{|(?:```+|~~~+) ?\{|\{[#/]|%%"
    r"|\\\[|\\begin|\([^\s()]++\)="
    r"|<[A-Z][a-z]|<[a-z]++ [^<>\n]*markdown"
    rf"|\{{[{{%](?:[-<% ]*+(?:{'|'.join(sorted(_CODE_HOLDERS))}|tab )|(?![^\n]*\}})|[^\n]*+\n *+[-=]++ *+(?:\n|\Z)))"
)
_POSSIBLE_BLOCK = re.compile(r"\n *+(?:(?:[-*+]|\d++[.)]) ++)*+(?:[~:!?=<{%\\(]|```|import|export)")
_POSSIBLE_FENCE = re.compile(r"\n *+(?:```|~~~)")
_ADMONITION = re.compile(r"(?:!!!|\?\?\?\+?) *[\w\"]|===[+!]* +[\"']")
_LIST_MARKER = re.compile(r"(?:(?:[-*+]|\d{1,9}[.)]) ++)++(?=```|~~~|!!!|\?\?\?)")
_FENCE = re.compile(r"(`{3,}+(?!.*`)|~{3,}+|`{3,}+(?= ?\{[\w:-]+\} )|:{3,}+) ?(?:\{([\w:-]+)\})?")
_OPTION = re.compile(r":([\w-]+):(?:\s+(.*)|$)")
_LABEL = re.compile(r"\(([^\s()]+)\)=\s*$")
_EQUATION_LABEL = re.compile(r"\s*\(([^\s()]+)\)\s*$")
_ENVIRONMENT = re.compile(r"\\begin(\{(?:equation|align|alignat|flalign|gather|multline|eqnarray|[pbBvV]?matrix)\*?\})")
_TEMPLATE_TAG = re.compile(r"(\{\{[<%]|\{%|\{\{)-?\s*([\w-]*)(\(?)")
_CODE_ARGUMENT = re.compile(r"\b(?:code)?lang(?:uage)?=")
_RAW_HTML = re.compile(r"<(?:!--|(pre|script|style)[\s>])")
_MODULE_CODE = re.compile(
    r"import\s+(?:[{*\"']|\w+(?:,|\s+from\b))|export\s+(?:const|let|var|function|default|async|\{)"
)
_MODULE_CODE_END = re.compile(r"\n[ \t]*\n(?=[^\s})\]])|\Z")
_TAG_NAME = re.compile(r"<(/?)([A-Za-z][\w.-]*+)[^<>]*+(?<!/)>")
_MARKDOWN_ATTRIBUTE = re.compile(r"""\smarkdown(?:=["']?(?:1|block|span)|\s|$)""")
_UNDERLINE = re.compile(r"\s*(?:-+|=+)\s*$")
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})[^`]++\1")
_SPACE = "&#32;"  # Keeps the text after a tag from being read as the start of a block.


def to_commonmark(body: str, first_line: int, outline: Outline, *, is_mdx: bool) -> str:
    """Return `body`, whose first line has the number `first_line`, as CommonMark with as many lines.

    What the rewriting takes out is added to `outline`: blocks that are not prose, labels, and what tags declare.
    """
    if not is_mdx and "$$" not in body and not _EXTENSION.search(f"\n{body}"):
        return body
    return _Rewriter(body, first_line, outline, is_mdx).run()


@dataclass
class _Container:
    """A block that holds Markdown, and is open at the current line."""

    kind: Literal["admonition", "directive", "component"]
    closer: str  # A directive's fence, or a component's name.
    indent: int  # Of the line that opened it.
    shift: int  # How far the lines inside it move to the left.
    is_measured: bool = True  # False until a component's first line has shown how far its content is indented.


class _Rewriter:
    """One pass over the lines of a text. Each method that takes a block leaves `_at` on the line after it."""

    def __init__(self, body: str, first_line: int, outline: Outline, is_mdx: bool) -> None:
        self._text = body.expandtabs(_TAB_COLUMNS) if "\n\t" in body or " \t" in body else body
        self._lines = self._text.split("\n")
        self._first_line = first_line
        self._outline = outline
        self._is_mdx = is_mdx
        self._written: list[str] = []
        self._at = 0  # The current line, which is the first that has not been written.
        self._offset = 0  # Of that line.
        self._open: list[_Container] = []
        self._found: dict[str, int] = {}
        self._has_maths = "$$" in body  # It may start anywhere in a line.

    def run(self) -> str:
        while self._at < len(self._lines):
            line = self._lines[self._at]
            content = line.lstrip(" ")
            indent = len(line) - len(content)
            if content and self._open:
                self._enter_line(indent)
            if not content or not self._take_block(content, indent):
                if self._open and "</" in content:
                    self._close_components(content)
                self._write(self._moved(line) if content and self._open else line)
            if not self._open and not self._has_maths:
                self._keep_until(_POSSIBLE_BLOCK)
        return "\n".join(self._written)

    @cached_property
    def _closed_names(self) -> set[str]:
        return set(re.findall(r"</([\w.-]+)", self._text))

    @property
    def _is_flat(self) -> bool:
        """Whether indentation means nothing here. MDX has no indented code in a component."""
        return self._is_mdx and bool(self._open)

    @property
    def _shift(self) -> int:
        return self._open[-1].shift if self._open else 0

    def _write(self, line: str) -> None:
        self._offset += len(self._lines[self._at]) + 1
        self._at += 1
        self._written.append(line)

    def _keep_until(self, pattern: re.Pattern[str]) -> None:
        """Keep the lines as they are, up to the one whose preceding line break starts a match, or to the end."""
        match = pattern.search(self._text, self._offset - 1)
        end = match.start() + 1 if match else len(self._text) + 1
        count = self._text.count("\n", self._offset, end) if match else len(self._lines) - self._at
        self._written += self._lines[self._at : self._at + count]
        self._at += count
        self._offset = end

    def _moved(self, line: str) -> str:
        content = line.lstrip(" ")
        return content if self._is_flat else line[min(self._shift, len(line) - len(content)) :]

    def _find(self, closer: str, start: int) -> int:
        """Return the offset of the next `closer`, or the text's length. No stretch is searched twice for one closer."""
        if self._found.get(closer, -1) < start:
            found = self._text.find(closer, start)
            self._found[closer] = found if found >= 0 else len(self._text)
        return self._found[closer]

    def _enter_line(self, indent: int) -> None:
        """End the admonitions that a line with this indentation is outside, and measure a component by it."""
        while self._open and self._open[-1].kind == "admonition" and indent < self._open[-1].indent + _TAB_COLUMNS:
            self._open.pop()
        if self._open and not self._open[-1].is_measured:
            self._open[-1].shift += max(0, indent - self._open[-1].indent)
            self._open[-1].is_measured = True

    def _push(self, container: _Container) -> None:
        if len(self._open) < _DEEPEST:
            self._open.append(container)

    def _take_block(self, content: str, indent: int) -> bool:
        """Rewrite the block that starts at the current line, if it needs that. Returns whether it did."""
        if content[0] in "-*+0123456789" and (marker := _LIST_MARKER.match(content)):
            content, indent = content[marker.end() :], indent + marker.end()
        start = self._offset + indent
        first = content[0]
        is_taken = False
        if first in "`~:":
            is_taken = self._fence(content, indent)
        elif first in "!?=":
            is_taken = self._admonition(content, indent)
        elif first == "<":
            is_taken = self._raw_html(start) or self._tags(start, indent)
        elif first in "{%\\":
            is_taken = self._delimited(start) or self._template(start)
        elif first == "(" and (label := _LABEL.match(content)):
            self._label(label[1])
            self._write("")
            is_taken = True
        elif self._is_mdx and not indent and not self._open and _MODULE_CODE.match(content):
            end = _MODULE_CODE_END.search(self._text, start)
            is_taken = self._blank_to(end.start() if end else start)
        return is_taken or ("$$" in content and self._maths(content, start))

    def _label(self, name: str) -> None:
        self._outline.labels.setdefault(name.strip().lower(), self._first_line + self._at)

    def _blank_to(self, offset: int, language: str | None = None) -> bool:
        """Blank the lines up to the one that holds `offset`. With a `language`, note them as not being prose."""
        first = self._first_line + self._at
        while self._offset <= offset and self._at < len(self._lines):
            self._write("")
        if language is not None:
            self._outline.verbatim.append(Verbatim(first, self._first_line + self._at - 1, language))
        return True

    def _admonition(self, content: str, indent: int) -> bool:
        if not _ADMONITION.match(content):
            return False
        self._write(self._moved(self._lines[self._at]))  # Its title may hold a link.
        self._push(_Container("admonition", "", indent, self._shift + _TAB_COLUMNS))
        return True

    def _fence(self, content: str, indent: int) -> bool:
        """Take a code block, or a line that opens or closes a directive."""
        fence = _FENCE.match(content)
        if fence is None:
            return False
        marks, directive = fence[1], fence[2] or ""
        is_colons = marks[0] == ":"
        if content.rstrip() == marks and self._close("directive", marks):
            self._write("")
        elif directive in _PROSE_DIRECTIVES or (is_colons and directive and directive not in _CODE_HOLDERS):
            self._write(self._moved(" " * indent + _SPACE + content[fence.end() :]))
            self._push(_Container("directive", marks, indent, self._shift))
            self._options()
        elif directive or not is_colons:
            self._code(content, indent, marks, is_directive=bool(directive))
        else:
            return False
        return True

    def _options(self) -> None:
        """Blank the options under a directive's first line, which may stand between two rules."""
        in_rules = False
        for position in range(self._at, len(self._lines)):
            content = self._lines[position].strip()
            option = _OPTION.match(f":{content}" if in_rules else content)
            if content == "---":
                in_rules = not in_rules
            elif not content or not (option or in_rules):
                return
            elif option and option[1] in ("name", "label") and option[2]:
                self._label(option[2])
            self._write("")

    def _code(self, opening: str, indent: int, marks: str, *, is_directive: bool) -> None:
        """Pass over a fenced code block, so that nothing in it is taken for an extension."""
        is_flat = self._is_flat
        is_ours = is_flat or marks[0] == ":"  # Otherwise the parser finds it, and knows better where a list ends it.
        first = self._first_line + self._at
        self._write("" if is_ours else self._moved(self._lines[self._at]))
        if not (is_ours or is_directive or self._open) and indent < _TAB_COLUMNS:
            self._keep_until(_POSSIBLE_FENCE)  # Only for speed.
        while self._at < len(self._lines):
            line = self._lines[self._at]
            content = line.lstrip(" ")
            depth = len(line) - len(content) - indent
            if content and depth <= -_TAB_COLUMNS and not is_flat:
                break
            option = _OPTION.match(content) if is_directive else None
            is_directive = option is not None
            if option and option[1] in ("name", "label") and option[2]:
                self._label(option[2])
            self._write("" if is_ours else self._moved(line) if self._open else line)
            if content.startswith(marks) and depth < _TAB_COLUMNS and not content.rstrip().strip(marks[0]):
                break
        if is_ours:
            language = opening[len(marks) :].strip().partition(" ")[0].lower()
            self._outline.verbatim.append(Verbatim(first, self._first_line + self._at - 1, language))

    def _close(self, kind: str, closer: str) -> bool:
        """End the innermost container that `closer` closes, and those inside it. Returns whether there was one."""
        for position in reversed(range(len(self._open))):
            container = self._open[position]
            is_match = closer.startswith(container.closer) if kind == "directive" else closer == container.closer
            if container.kind == kind and is_match:
                del self._open[position:]
                return True
        return False

    def _raw_html(self, start: int) -> bool:
        """Pass over a comment, or an element that holds no Markdown."""
        opening = _RAW_HTML.match(self._text, start)
        end = self._find(f"</{opening[1]}>" if opening[1] else "-->", start) if opening else len(self._text)
        if end == len(self._text):
            return False
        while self._offset <= end:
            self._write(self._moved(self._lines[self._at]))
        return True

    def _tags(self, start: int, indent: int) -> bool:
        """Take the components' tags that a line starts with. CommonMark would hide the lines that follow them."""
        if indent - self._shift >= _TAB_COLUMNS and not self._is_mdx:
            return False
        end = start
        line = self._first_line + self._at
        while (tag := TAG.match(self._text, end, end + _LONGEST_TAG)) and self._holds_markdown(tag):
            read_tag(tag, line, self._outline)
            line += tag[0].count("\n")
            if tag["closes"]:
                self._close("component", tag["name"])
            elif tag["name"] in self._closed_names and not tag[0].endswith("/>") and self._is_component(tag["name"]):
                self._push(_Container("component", tag["name"], indent, self._shift, is_measured=False))
            end = tag.end()
            while self._text.startswith(" ", end):
                end += 1
        if end == start:
            return False
        while self._offset + len(self._lines[self._at]) < end:
            self._write("")
        rest = self._lines[self._at][end - self._offset :]
        self._close_components(rest)
        self._write(_SPACE + rest if rest else "")
        return True

    def _is_component(self, name: str) -> bool:
        return self._is_mdx or (name[0].isupper() and name[1:2].islower())

    def _holds_markdown(self, tag: re.Match[str]) -> bool:
        """Return whether a tag is a component's, or has the attribute by which HTML asks for Markdown inside it."""
        return self._is_component(tag["name"]) or _MARKDOWN_ATTRIBUTE.search(tag["attributes"]) is not None

    def _close_components(self, text: str) -> None:
        """End the components that a line of text closes, unless it also opened them."""
        opened: Counter[str] = Counter()
        for closes, name in _TAG_NAME.findall(_CODE_SPAN.sub("", text)):
            opened[name] += -1 if closes else 1
            if opened[name] < 0:
                opened[name] = 0
                self._close("component", name)

    def _delimited(self, start: int) -> bool:
        """Blank a comment or a formula that takes up whole lines."""
        if environment := _ENVIRONMENT.match(self._text, start):
            end = self._find(f"\\end{environment[1]}", start)
            return end < len(self._text) and self._blank_to(end, "math")
        for opening, closer, language in _DELIMITED:
            if opening.match(self._text, start):
                end = self._find(closer, start + 2)
                if end == len(self._text):
                    return False
                rest = self._text[end + len(closer) : self._find("\n", end)]
                self._blank_to(end, None if rest.strip() else language)
                self._written[-1] = _SPACE + rest if rest.strip() else ""
                return True
        return False

    def _template(self, start: int) -> bool:
        """Blank a template's block of code, or a tag that would otherwise be read as Markdown."""
        tag = _TEMPLATE_TAG.match(self._text, start)
        if tag is None:
            return False
        opening, name, is_call = tag.groups()
        end = self._find(_TEMPLATE_TAG_ENDS[opening], start)
        if end >= min(len(self._text), start + _LONGEST_TAG):
            return False
        is_code_tab = name == "tab" and opening == "{{<" and _CODE_ARGUMENT.search(self._text, start, end)
        if (name in _CODE_HOLDERS or is_code_tab) and opening != "{{" and self._text[end - 1] != "/":
            closer = self._template_end(opening, "" if is_call else name, end)
            if closer is not None:
                words = self._text[tag.end() : end].split()
                language = words[0].strip("\"'").lower() if name == "highlight" and words else name
                return self._blank_to(closer, language)
        line_end = self._find("\n", start)
        if end > line_end:  # Braces that merely happen to pair up are seldom in one paragraph.
            return (opening != "{{" or end < self._find("\n\n", start)) and self._blank_to(end)
        is_alone = not self._text[end + len(_TEMPLATE_TAG_ENDS[opening]) : line_end].strip()
        is_underlined = any(map(_UNDERLINE.match, self._lines[self._at + 1 : self._at + 2]))
        return is_alone and is_underlined and (opening != "{{" or bool(is_call)) and self._blank_to(end)

    def _template_end(self, opening: str, name: str, start: int) -> int | None:
        """Return the offset of the tag that closes a template's block, or None if this tag stands alone."""
        pattern = rf"\{{%-?\s*(end)?{name}\b" if opening == "{%" else rf"\{{\{{[<%]\s*(/)?\s*{name}(?![\w-])"
        if not name:  # Zola closes every block with the same word.
            pattern = r"\{%-?\s*(?:(end)\s*-?%\}|\w+\()"
        following = re.compile(pattern).search(self._text, start)
        return following.start() if following and following[1] else None

    def _maths(self, content: str, start: int) -> bool:
        """Blank a formula between double dollars that takes several lines."""
        if _CODE_SPAN.sub("", content).replace("\\$", "").count("$$") % 2 == 0:
            return False
        opening = start + content.rfind("$$")
        end = self._find("$$", opening + 2)
        # Dollars are also prices and process ids, so a formula must plainly be one to go on past a blank line.
        stops = ("\n\n#", "```") if content.strip() == "$$" else ("\n\n", "\n#", "`")
        if any(self._find(stop, opening) <= end for stop in stops):
            return False
        before, after = self._text[start:opening], self._text[end + 2 : self._find("\n", end)]
        if before.strip("> "):
            self._write(self._moved(self._lines[self._at][: opening - self._offset]))
        if label := _EQUATION_LABEL.match(after):
            self._label(label[1])
        self._blank_to(end, "math")
        self._written[-1] = _SPACE + after if after.strip() else ""
        return True
