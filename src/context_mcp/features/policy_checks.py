"""Find faults in the policy, for `check` and `status`: configured sections, snippets and the rule index.

It stands outside those features because it joins them to the drift feature's findings.
"""

import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from context_mcp.base.caller import Caller
from context_mcp.base.clients import CLIENTS
from context_mcp.base.errors import ContextError, SourceError
from context_mcp.base.locations import CONFIG
from context_mcp.base.source_ids import split
from context_mcp.core.workspace import Workspace
from context_mcp.features.briefs.api import snippet_text
from context_mcp.features.drift.api import Finding
from context_mcp.features.rules.api import NumberedRules, cited_span, read_index
from context_mcp.features.sections import find_span
from context_mcp.routing.locate import locate, path_selector_pairs
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree.snapshot import Tree

KeyPath = tuple[str | int, ...]  # Where a value is in the configuration, such as ("snippets", 0, "section").

_NEAREST = re.compile(r"(?:Nearest|Pass one of): (.+?)(?:, |\. route\(|$)")
_LONGEST_SNIPPET_BYTES = CLIENTS["claude"].hook_bytes - 400  # A refusal has words of its own.


class PolicyChecks:
    """A callable that the drift feature's `review` is given, to add the policy's findings to its own."""

    def __init__(self, workspace: Workspace, caller: Caller) -> None:
        self._workspace, self._caller = workspace, caller
        self._text = workspace.loaded.text

    def __call__(self, tree: Tree, drift: list[Finding]) -> list[Finding]:
        """Return the findings in `drift` together with the policy's, in order of path and line."""
        found = [*drift, *self._sections(tree), *self._snippets()]
        if section := self._workspace.config.rule_index.section.strip():
            with suppress(ContextError):  # Reported with the other sections.
                index = read_index(self._workspace, self._caller, section)
                found += self._index_size(index)
                if not index.source:  # A source is not ours to mend.
                    found = _with_citations(tree, index, [*found, *_duplicates(index)])
                    for broken in self._source_citations(index):
                        found = [other for other in found if not _is_same_fault(other, broken)] + [broken]
        return sorted(found, key=lambda finding: (finding.path, finding.line))

    def _sections(self, tree: Tree) -> Iterator[Finding]:
        """Report each configured section that does not resolve.

        The configuration is read as written, so that tables which wait for trust are checked too. `checks` is left out,
        since its keys are names that people choose.
        """
        tables = {key: value for key, value in tomllib.loads(self._text).items() if key != "checks"}
        for key_path, section, table in _named_sections(tables, ()):
            is_boot = key_path[0] == "boot"
            if is_boot and self._is_for_someone_else(tree, section, table):
                continue
            key = ".".join(map(str, key_path))
            try:
                find_span(self._workspace, self._caller, section, private=is_boot)
            except ContextError as error:
                if is_boot and split(section):  # The drift feature follows it, or it is in somebody's own source.
                    continue
                if isinstance(error, SourceError):  # As in CI, where a source may be neither trusted nor fetched.
                    message = f"{key} was not checked: its source {error.brief}."
                    fix = "See `context-mcp source list`."
                    yield Finding("missing", "warning", CONFIG, self._line(key_path, section), section, message, fix)
                    continue
                message = f"{key}: {re.split(r' Nearest: | route[(]', str(error))[0]}"
                nearest = _nearest(tree, section, error)
                fix = f"Did you mean {nearest}?" if nearest else "Name a section that page can serve."
                yield Finding("missing", "error", CONFIG, self._line(key_path, section), section, message, fix)

    def _is_for_someone_else(self, tree: Tree, section: str, entry: dict[str, Any]) -> bool:
        """Whether a boot entry is another person's, or is private and its file is not in this checkout."""
        is_absent = entry.get("private") and not any(path in tree.files for path, _ in path_selector_pairs(section))
        return bool(is_absent) or entry.get("principal", "") not in ("", self._workspace.locations.user)

    def _snippets(self) -> Iterator[Finding]:
        """Report each snippet whose section is empty, or that is too long for a hook to enforce."""
        for at, snippet in enumerate(self._workspace.config.snippets):
            try:
                size = len(snippet_text(self._workspace, self._caller, snippet).encode())
            except ContextError as error:
                with suppress(ContextError):  # One that is not there at all is reported with the other sections.
                    find_span(self._workspace, self._caller, snippet.section)
                    line = self._line(("snippets", at, "section"), snippet.section)
                    message = f"snippets.{at}.section: {error}"
                    yield Finding("invalid", "error", CONFIG, line, snippet.section, message, "Give it some text.")
                continue
            if size > _LONGEST_SNIPPET_BYTES:
                message = f"Snippet {snippet.name} is {size:,} bytes, so the hook cannot enforce it."
                fix = f"Shorten it to {_LONGEST_SNIPPET_BYTES:,} bytes."
                yield Finding("oversized", "error", CONFIG, self._line(("snippets", at)), snippet.name, message, fix)

    def _index_size(self, index: NumberedRules) -> Iterator[Finding]:
        """Report a rule index that has no rules, or that is over its cap."""
        config, path = self._workspace.config, index.document.path
        if not index.rules:
            line = self._line(("rule_index", "section"))
            message = "rule_index.section: it holds no numbered list."
            yield Finding("invalid", "error", CONFIG, line, path, message, "Write each rule as `1. Rule (citation)`.")
        # By the estimate, which is what fits the bundle, and is the same in a hook and on every machine.
        count = TokenCounter(None, config.token_scale)
        cap = config.rule_index.max_tokens
        tokens = count("".join(f"{line}\n" for line in index.lines()))
        if tokens > cap:
            message = f"The rule index costs {count.show(tokens)} tokens, over its cap of {cap:,}."
            fix = "Shorten or remove rules, or raise rule_index.max_tokens."
            if index.source:
                yield Finding("oversized", "error", CONFIG, self._line(("rule_index", "section")), path, message, fix)
            else:
                yield Finding("oversized", "error", path, index.rules[0].first_line, CONFIG, message, fix)

    def _source_citations(self, index: NumberedRules) -> Iterator[Finding]:
        """Report each rule that cites a section which its source lacks."""
        for rule, citation in index.citations().items():
            if citation.target.startswith(index.prefixes):
                try:
                    find_span(self._workspace, self._caller, citation.target)
                except SourceError:  # `status` names a source that cannot be read.
                    continue
                except ContextError as error:
                    message = f"The citation of rule {rule.number} does not resolve: {error}"
                    fix = "Cite the section that carries it in full."
                    yield Finding("missing", "error", index.document.path, citation.line, citation.target, message, fix)

    def _line(self, key_path: KeyPath, value: str = "") -> int:
        """Return the number of the configuration's line that sets a key, or that holds `value` in its list."""
        from context_mcp.config.validation import line_of  # It imports pydantic, which only a finding pays for.

        first = line_of(self._text, key_path)
        if value:  # An inline list may run over several lines.
            for number, line in enumerate(self._text.split("\n")[first - 1 :], first):
                if f'"{value}"' in line or f"'{value}'" in line:
                    return number
        return first


def _named_sections(value: object, key_path: KeyPath) -> Iterator[tuple[KeyPath, str, dict[str, Any]]]:
    """Yield the key path, the id and the enclosing table of every `section` or `*_section` in `value`."""
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from _named_sections(item, (*key_path, at))
    elif isinstance(value, dict):
        for key, item in value.items():
            if isinstance(item, str) and item.strip() and (key == "section" or key.endswith("_section")):
                yield (*key_path, key), item.strip(), value
            yield from _named_sections(item, (*key_path, key))


def _nearest(tree: Tree, section: str, error: ContextError) -> str:
    """Suggest an id for a missing section: the same heading in another file, or what `page` would offer."""
    anchor = section.partition("#")[2]
    if anchor and not split(section):
        with suppress(ContextError):
            span = locate(tree, f"#{anchor}")
            if any(found.anchor == anchor for found in span.document.sections):
                return f"{span.document.path}#{anchor}"
    offered = _NEAREST.search(str(error))
    return offered[1] if offered else ""


def _is_same_fault(finding: Finding, citation: Finding) -> bool:
    """Whether `finding` is the drift feature's own report of the link that is a rule's broken `citation`."""
    return (finding.kind, finding.path, finding.line) == (citation.kind, citation.path, citation.line)


def _duplicates(index: NumberedRules) -> Iterator[Finding]:
    """Report each rule whose number an earlier rule has."""
    path = index.document.path
    lines: dict[int, int] = {}
    free = max((rule.number for rule in index.rules), default=0) + 1
    for rule in index.rules:
        first = lines.setdefault(rule.number, rule.first_line)
        if first != rule.first_line:
            message = f"Rule number {rule.number} is a duplicate: line {first} has it too."
            yield Finding("conflict", "error", path, rule.first_line, path, message, f"Number it {free}.")
            free += 1


def _with_citations(tree: Tree, index: NumberedRules, findings: list[Finding]) -> list[Finding]:
    """Add a finding for each missing or broken citation. One that drift already reports is made an error."""
    path, citations = index.document.path, index.citations()
    for rule in index.rules:
        citation = citations.get(rule)
        if citation is None:
            message = f"Rule {rule.number} has no citation."
            fix = "Link to the section that carries it in full."
            findings.append(Finding("invalid", "error", path, rule.first_line, path, message, fix))
            continue
        if citation.target.startswith(index.prefixes):
            continue
        try:
            cited_span(tree, path, citation)
        except ContextError as error:
            file, _, anchor = citation.target.partition("#")
            on_line = (
                found for found in findings if (found.kind, found.path, found.line) == ("missing", path, citation.line)
            )
            endings = f"{citation.target} is not there.", f"#{anchor}."
            known = next((found for found in on_line if found.message.endswith(endings)), None)
            if known:
                findings[findings.index(known)] = replace(known, severity="error")  # It keeps its repair.
                continue
            target = tree.resolve(path, citation)
            message = f"The citation of rule {rule.number} does not resolve: {error}"
            fix = "Cite the section that carries it in full."
            findings.append(
                Finding("missing", "error", path, citation.line, target.path if target else file, message, fix)
            )
    return findings
