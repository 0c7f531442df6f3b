"""Find the leads for a prompt in the sources that push.

Every further tree is a further chance of a wrong lead. So only the source that comes first in the merged ranking is
judged, where the repository wins a tie, and it must seem to cover the prompt by itself.
"""

from contextlib import suppress

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError
from context_mcp.config.sources import SourceEntry
from context_mcp.core.source_search import SourceSearch
from context_mcp.core.workspace import Workspace
from context_mcp.features.leads.exclusions import Exclusions
from context_mcp.features.leads.judgement import choose_leads
from context_mcp.routing.answer import Answer, answer
from context_mcp.routing.ranking import Ranking, RankingRequest, rank
from context_mcp.routing.sources.mentions import without_name
from context_mcp.routing.sources.qualifying import qualify_answer
from context_mcp.routing.weights import Weights
from context_mcp.tree.snapshot import Tree


def source_leads(
    workspace: Workspace,
    caller: Caller,
    entries: list[SourceEntry],
    prompt: str,
    task: str,
    root: tuple[Ranking, Answer],
    *,
    eager: bool,
) -> Answer | None:
    """Return one source's answer, whose results are the leads to push; or None, as is usual.

    `task` is what was ranked for `prompt`, and `root` is what the repository had for it.
    """

    def search(tree: Tree, words: str) -> tuple[Ranking, Answer]:
        ranking = rank(tree, RankingRequest(words), Weights())
        return ranking, answer(tree, ranking, page_budget=workspace.config.budget.page)

    sources = SourceSearch(workspace.sources, caller, task, lambda _live, tree, words: search(tree, words))
    best = sources.merged_with(*root, entries).results[:1]
    leader = next((entry for entry in entries for section in best if section.source == entry.name), None)
    if leader is None:
        return None

    # The merged scores are shares of another tree's, and the judgement was fitted to a tree's own.
    def judge(tree: Tree) -> Answer:
        _, found = search(tree, without_name(task, leader.name))
        leads = choose_leads(found, Exclusions(tree, None, prompt), eager=eager) if found.confident else []
        return found._replace(results=leads, further=[])

    with suppress(ContextError):  # The repository's leads stand.
        found = workspace.sources.read(leader, caller, lambda source: source.live.read(judge))
        if found.results:
            return qualify_answer(found, leader.name, is_personal=leader.is_personal)
    return None
