"""Find the leads for a prompt."""

from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.clients import Client
from context_mcp.base.files import encodable
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft
from context_mcp.core.workspace import Workspace
from context_mcp.features.leads.exclusions import Exclusions
from context_mcp.features.leads.judgement import FILES_WEIGHT, choose_leads
from context_mcp.features.leads.prompts import Prompt, read_prompt, subject_words
from context_mcp.features.memory.api import find_memories, with_memories
from context_mcp.routing.answer import Answer, FoundSection, answer
from context_mcp.routing.exact import find_exact_strings
from context_mcp.routing.query import read_task
from context_mcp.routing.ranking import Ranking, RankingRequest, rank
from context_mcp.routing.weights import Weights
from context_mcp.store.memories import Memory
from context_mcp.tree.snapshot import Tree

LEADS_TOKENS = 250  # The budget of one push.
_MOST_TOUCHED_FILES = 8
_LEAST_PASTED_TERMS = 3


class Leads(NamedTuple):
    """The sections to push for a prompt, best first. There are usually none."""

    task: str  # What was ranked for: the person's own words, and any pasted text that a document holds.
    answer: Answer
    sections: list[FoundSection]
    memories: Sequence[Memory] = ()

    def compose(self, allowance: Allowance) -> Draft:
        """Word the memories and leads that the window does not have yet; NOTHING if there is none."""
        new = [memory for memory in self.memories if not allowance.was_sent(f"recalled:{memory.id}")]
        draft = with_memories(new, allowance, self._word_sections)
        shown = [memory["id"].replace("memory:", "recalled:") for memory in draft.meta.get("memories", ())]
        return draft._replace(keys=[*draft.keys, *shown]) if shown else draft

    def _word_sections(self, allowance: Allowance) -> Draft:
        if not self.sections:
            return NOTHING
        from context_mcp.features.leads.wording import word_leads  # Most prompts get nothing, and are spared it.

        return word_leads(self.answer, self.sections, allowance)


def find_leads(
    workspace: Workspace, caller: Caller, client: Client, text: str, touched: Sequence[str], *, eager: bool
) -> Leads:
    """Return the leads and the memories for a prompt. Leads go by words alone, and never name a private file.

    Args:
        workspace: The repository.
        caller: Whose prompt it is.
        client: The coding client, which decides what the model has been shown already.
        text: The prompt.
        touched: The source files that the conversation has read or edited, from the root.
        eager: Push whenever `route` would be confident.
    """
    prompt = read_prompt(encodable(text))
    live = workspace.live_for(caller)

    def read(tree: Tree) -> tuple[Ranking, Leads]:
        task = "\n".join([_without_undocumented_paths(tree, prompt), *_documented_lines(tree, prompt)]).strip()
        named = [path for written in prompt.source_files for path in tree.resolver.ending_with(written)[:1]]
        exclusions = Exclusions(tree, client, text)
        with workspace.history(live.root).read() as (history, _):
            request = RankingRequest(task, [*named, *touched[:_MOST_TOUCHED_FILES]] if task else (), history=history)
            ranking = rank(tree, request, Weights(files=FILES_WEIGHT))
        found = answer(tree, ranking, page_budget=workspace.config.budget.page)
        sections = choose_leads(found, exclusions, eager=eager)
        return ranking, Leads(task, found, [lead for lead in sections if not exclusions.is_copy_of_loaded(lead)])

    ranking, leads = live.read(read)
    query = leads.answer.query
    entries = workspace.sources.searched_for(caller._replace(unasked=True))
    if entries and leads.task and not leads.answer.indexing:
        from context_mcp.features.leads.source_leads import source_leads  # Most repositories have no such source.

        found = source_leads(workspace, caller, entries, text, leads.task, (ranking, leads.answer), eager=eager)
        if found:
            leads = live.read(lambda tree: _led_by(found, leads, Exclusions(tree, client, text)))
    has_subject = eager or subject_words(query)
    return leads._replace(memories=find_memories(workspace, caller, prompt.said)) if has_subject else leads


def _led_by(source: Answer, own: Leads, exclusions: Exclusions) -> Leads:
    """Put the leads that are a source's results first, and keep a place for the best of the repository's `own`."""
    new = [section for section in source.results if not exclusions.is_copy_of_loaded(section)]
    if not new:
        return own
    most = max(len(new), len(own.sections), 2)
    kept = new[: most - 1] if own.sections else new
    return Leads(own.task, source, [*kept, *own.sections][:most])


def _without_undocumented_paths(tree: Tree, prompt: Prompt) -> str:
    """Return the person's own words, less the paths of code that no document names.

    Such a path says where to work. Its folders, such as `cli/` or `tests/`, are not what the prompt is about.
    """
    said = prompt.said
    for path in sorted(prompt.source_files, key=len, reverse=True):
        searcher = tree.view.searcher.without(tree.private_ids)
        query = read_task(tree, searcher, path, Weights(typos=False, variants=0))
        if not any(string.sections for string in find_exact_strings(tree, query, searcher)):
            said = said.replace(path, " ")
    return said


def _documented_lines(tree: Tree, prompt: Prompt) -> list[str]:
    """Return, in quotes, the stretches of pasted output that some document holds word for word."""
    if not prompt.pasted:
        return []
    searcher = tree.view.searcher.without(tree.private_ids)
    found = []
    for line in prompt.pasted:
        query = read_task(tree, searcher, line, Weights(typos=False, variants=0))
        if len(query.known) >= _LEAST_PASTED_TERMS:
            strings = find_exact_strings(tree, query, searcher)
            found += [string.text for string in strings if string.is_phrase and 0 < len(string.sections) <= 3][:1]
    return [f'"{text}"' for text in found]
