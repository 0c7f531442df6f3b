"""The rule index: numbered one-line standing rules, each citing the section that carries it in full."""

import re
from dataclasses import replace
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, NotFoundError, RefusedError
from context_mcp.base.source_ids import unqualified
from context_mcp.core.lookup import read_source
from context_mcp.core.sources import OpenSource
from context_mcp.core.workspace import Workspace
from context_mcp.features.sections import find_span
from context_mcp.routing.locate import Span, select
from context_mcp.routing.sources.qualifying import qualify_span
from context_mcp.tree.conventions import is_document, names_document
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.references import Reference, references
from context_mcp.tree.resolver import written
from context_mcp.tree.snapshot import Tree

_NUMBERED = re.compile(r"[ \t]*(?:[-*+][ \t]+)?(?:\*\*)?([0-9]{1,9})[.)](?:\*\*)?[ \t]+\S")
_LINKS = ("link", "wikilink", "document", "label")
_INLINE_LINK = re.compile(r"(?P<aside> \((?:[Ss]ee )?)?(?<!!)\[(?P<label>[^\[\]]+)\]\((?P<target>[^()]*)\)(?(aside)\))")
_MOST_RUNS = 12


class StandingRule(NamedTuple):
    """One item of the numbered list."""

    number: int  # As written, which is how people cite it. Markdown would count for itself.
    text: str
    first_line: int
    last_line: int


class NumberedRules(NamedTuple):
    """The numbered list, and the document that holds it."""

    document: Document
    rules: list[StandingRule]
    source: str = ""  # The name of the source that holds it, within which its citations are then resolved.
    prefixes: tuple[str, ...] = ()  # `NAME:` for each source that it may cite by name.

    def citations(self) -> dict[StandingRule, Reference]:
        """Map each rule to its citation. Where it names several files, the likeliest wins, and of equals the last."""
        by_line = {line: rule for rule in self.rules for line in range(rule.first_line, rule.last_line + 1)}
        links = (link for link in references(self.document, thorough=True) if link.line in by_line)
        found = filter(_may_cite, links)
        cited = {by_line[link.line]: link for link in sorted(found, key=_likelihood)}
        # An id in a source looks like an address with a scheme, so it is not among the references.
        for rule in self.rules:
            words = (word.rstrip(".,;") for word in re.split(r"[\s`()<>]+", rule.text))
            ids = [word for word in words if word.startswith(self.prefixes) and word not in self.prefixes]
            if ids:
                cited[rule] = Reference(ids[-1], "plain", rule.first_line)
        return cited

    def lines(self) -> list[str]:
        """Return the rules as a bundle shows them: without citing links, since `rule:N` opens the citation."""
        citations = self.citations()
        return [_without_link(rule.text, citations.get(rule)) for rule in self.rules]


def read_index(workspace: Workspace, caller: Caller, section: str) -> NumberedRules:
    """Read the rule index from `section`. A private file is refused, since every bundle carries the index."""
    span = find_span(workspace, caller, section)
    prefixes = () if span.source else tuple(f"{name}:" for name in workspace.config.sources)
    return NumberedRules(span.document, _rules(span), span.source, prefixes)


def _follow(workspace: Workspace, caller: Caller, index: NumberedRules, citation: Reference) -> Span:
    """Return the text that one of the index's citations points at, in the root or in a source."""
    if citation.target.startswith(index.prefixes):
        return find_span(workspace, caller, citation.target)
    path = unqualified(index.source, index.document.path)
    if not index.source:
        return workspace.live_for(caller).read(lambda tree: cited_span(tree, path, citation), sweep=True)

    def in_source(source: OpenSource) -> Span:
        span = source.live.read(lambda tree: cited_span(tree, path, citation), sweep=True)
        if span.private:
            raise NotFoundError(f"{citation.target} is not a document that is served.")
        return qualify_span(span, index.source, is_personal=False)

    (entry,) = (entry for entry in workspace.sources.of_repository() if entry.name == index.source)
    return read_source(workspace, caller, entry, in_source)


def cited_span(tree: Tree, holder: str, citation: Reference) -> Span:
    """Return the text that a citation in the file `holder` points at. Raises NotFoundError if there is none."""
    target = tree.resolve(holder, citation)
    if target is None:
        raise NotFoundError(f"{citation.target} is not there.")
    if target.path not in tree.files:
        raise NotFoundError(f"{citation.target} is not a document that is served.")
    return select(tree.document(target.path), target.anchor and f"#{target.anchor}", tree.files[target.path].private)


def rule_span(workspace: Workspace, caller: Caller, asked: str) -> Span:
    """Return the text that `page("rule:N")` serves, where `asked` is N. Raises a ContextError if it cannot."""
    section = workspace.config.rule_index.section.strip()
    if not section:
        raise NotFoundError("This repository has no rule index. Name one as `section` under [rule_index].")
    index = read_index(workspace, caller, section)
    number = int(asked) if re.fullmatch(r"[0-9]{1,9}", asked) else None
    matching = [rule for rule in index.rules if rule.number == number]
    if not matching:
        raise NotFoundError(f'There is no rule {asked[:40]!r}. The rules are: {_runs(index)}. See page("boot:rules").')
    path, citations = index.document.path, index.citations()
    if len(matching) > 1:
        choices = ", ".join(f"{path}:{rule.first_line}" for rule in matching)
        raise NotFoundError(f"More than one rule is numbered {number}. Pass one of: {choices}")
    (rule,) = matching
    if rule not in citations:  # Without a citation, its own lines are served.
        return replace(select(index.document, f":{rule.first_line}-{rule.last_line}", False), source=index.source)
    try:
        span = _follow(workspace, caller, index, citations[rule])
    except ContextError as error:
        raise NotFoundError(f"Rule {number} ({path}:{rule.first_line}) cannot be opened: {error}") from None
    if span.private and not caller.sees_private_files:
        raise RefusedError(f"Rule {number} cites a private file, which is served only to the local user.")
    return span


def _rules(span: Span) -> list[StandingRule]:
    """Parse the numbered list in a span, passing over headings and code blocks."""
    document = span.document
    start = max(span.start, document.front.end)
    outline = document.outline
    skipped = {line for block in outline.verbatim for line in range(block.first_line, block.last_line + 1)}
    skipped |= {heading.line for heading in outline.headings}
    found: list[StandingRule] = []
    margin = None
    for line_number, line in enumerate(
        document.text[start : span.end].split("\n"), document.text.count("\n", 0, start) + 1
    ):
        numbered = _NUMBERED.match(line)
        indent = len(line.expandtabs(4)) - len(line.expandtabs(4).lstrip())
        if line_number in skipped:
            continue
        text = " ".join(line.split())
        if numbered and (margin is None or indent < margin + 3):  # A deeper one belongs to the rule above.
            found.append(StandingRule(int(numbered[1]), text, line_number, line_number))
            margin = indent
        elif text and found and found[-1].last_line == line_number - 1:
            found[-1] = found[-1]._replace(text=f"{found[-1].text} {text}", last_line=line_number)
    return found


def _without_link(text: str, citation: Reference | None) -> str:
    """Replace the citing link by its label, or drop it if it is an aside in brackets."""

    def shown(link: re.Match[str]) -> str:
        if citation is None or link["target"].strip("<>") != citation.target:
            return link[0]
        return "" if link["aside"] else link["label"]

    return _INLINE_LINK.sub(shown, text)


def _may_cite(reference: Reference) -> bool:
    if reference.form == "label":
        return True
    spelled = written(reference)
    if spelled is None or reference.form in ("image", "name"):
        return False
    return reference.form in _LINKS or names_document(spelled[0])


def _likelihood(reference: Reference) -> tuple[bool, bool, bool]:
    """Rank a reference as a citation: first a document, then one with an anchor, then a link."""
    path, anchor = written(reference) or ("", "")
    return is_document(path) or "." not in path.rpartition("/")[2], bool(anchor), reference.form in _LINKS


def _runs(index: NumberedRules) -> str:
    """List the numbers in use as ranges, such as `1-4, 7`."""
    numbers = {rule.number for rule in index.rules}
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    lasts = sorted(number for number in numbers if number + 1 not in numbers)
    runs = [f"{first}-{last}" if first < last else str(first) for first, last in zip(firsts, lasts, strict=True)]
    more = f" and more, up to {lasts[-1]}" if len(runs) > _MOST_RUNS else ""
    return (", ".join(runs[:_MOST_RUNS]) or "none") + more
