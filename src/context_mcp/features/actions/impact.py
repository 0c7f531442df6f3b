"""The `impact` action: name the sections that a turn's edits have likely made untrue, and that it left untouched."""

from context_mcp.features.actions.notes import Note
from context_mcp.features.actions.running import ActionRun
from context_mcp.features.actions.turns import baseline_file, turn_of


def untouched_sections(run: ActionRun) -> list[Note]:
    """Return a note that names those sections, or no note if there are none or this turn has had it.

    Outside a conversation, the turn is taken to be all that differs from the last commit.
    """
    # Imported late, because it loads the parsers and most configurations do not need it.
    from context_mcp.features.impact.api import ChangeRequest, change_since_baseline, find_impact

    workspace, caller = run.workspace, run.caller
    root = workspace.live_for(caller).root
    request: ChangeRequest | None = ChangeRequest()
    if caller.conversation:
        with turn_of(workspace, caller, write=False) as turn:
            if turn.get("impact_named"):
                return []
        request = change_since_baseline(root, baseline_file(workspace, caller))
    if request is None:
        return []
    found = find_impact(workspace, request, workdir=root, wait=False)
    lines = [f"- {each.id}: {'; '.join(each.why)}" for each in found if each.likely and not each.updated]
    if not lines:
        return []
    if caller.conversation:
        with turn_of(workspace, caller) as turn:
            turn.put("impact_named", True)
    opening = "This turn's edits may have made these sections untrue. Read each, and update it unless it still holds."
    return [Note("impact", "\n".join([opening, *lines]), "run `context-mcp impact`")]
