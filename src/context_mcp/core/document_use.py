"""What the ledger's counts mean for a document: identical copies share theirs, and some reads leave no trace."""

from collections import defaultdict
from collections.abc import Mapping

from context_mcp.base.clients import ENTRY_FILES
from context_mcp.store.usage import DocumentUse
from context_mcp.tree.conventions import FOLDER_INSTRUCTIONS, is_rule, name_of

UNUSED = DocumentUse(sent=0, tokens=0, opened=0, listed=0)


def may_load_unseen(path: str) -> bool:
    """Return whether a file is an entry file, a skill or a rule, which a client may load where no ledger sees."""
    return path.lower() in ENTRY_FILES or name_of(path).lower() in (*FOLDER_INSTRUCTIONS, "skill.md") or is_rule(path)


def shared_with_copies(use: Mapping[str, DocumentUse], originals: Mapping[str, str]) -> dict[str, DocumentUse]:
    """Return `use` with one sum for all the files of the same text. `originals` maps each copy to its original."""
    copies = defaultdict(list)
    for copy, original in originals.items():
        copies[original].append(copy)
    shared = dict(use)
    for original, others in copies.items():
        twins = [original, *others]
        if used := [use[path] for path in twins if path in use]:
            shared |= dict.fromkeys(twins, DocumentUse._make(map(sum, zip(*used, strict=True))))
    return shared
