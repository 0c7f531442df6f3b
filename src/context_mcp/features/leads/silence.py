"""Say why a prompt gets no lead, by putting the hook's own questions to its best sections."""

from typing import NamedTuple

from context_mcp.base.clients import Client
from context_mcp.features.leads.exclusions import Exclusions
from context_mcp.features.leads.finding import Leads
from context_mcp.features.leads.judgement import objection
from context_mcp.features.leads.prompts import subject_words
from context_mcp.routing.answer import FoundSection
from context_mcp.tree.snapshot import Tree

_MOST_EXPLAINED = 3


class Silence(NamedTuple):
    """Why nothing is pushed: in a sentence, and for each of the best sections by its id."""

    reason: str
    objections: dict[str, str]


def explain_silence(tree: Tree, client: Client, prompt: str, leads: Leads, *, eager: bool) -> Silence:
    """Explain `leads`, which `find_leads` gave for this prompt and client, and which have no section."""
    answer = leads.answer
    if answer.indexing:
        return Silence("The index is still being built.", {})
    if not leads.task:
        return Silence("The prompt is only pasted output or paths of code, and no document holds them.", {})
    if not eager and not subject_words(answer.query):
        return Silence("The prompt has no subject: its words are common, or those of a chore or a reply.", {})
    if not answer.results:
        return Silence("No section matches the prompt.", {})
    if eager and not answer.confident:
        return Silence("The documents do not seem to cover the prompt.", {})
    exclusions = Exclusions(tree, client, prompt)

    def against(section: FoundSection) -> str:
        found = exclusions.objection(section) or ("" if eager else objection(answer, section))
        if not found and exclusions.is_copy_of_loaded(section):
            return "The client has already loaded the same words from another file."
        return found or "Other sections were judged before it."

    best = answer.results[:_MOST_EXPLAINED]
    return Silence("No section plainly bears on the prompt.", {section.id: against(section) for section in best})
