"""One whole run of `context-mcp check`: review the tree, then fix it, preview the fixes or write the baseline."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from context_mcp.core.workspace import Workspace
from context_mcp.features.drift import cached_counts
from context_mcp.features.drift.baseline import Baseline, read_baseline, write_baseline
from context_mcp.features.drift.finding import Finding
from context_mcp.features.drift.fix.fixing import Repairs, fix, repair
from context_mcp.features.drift.review import ExtraChecks, review, staged_names
from context_mcp.tokens.counter import TokenCounter


@dataclass(frozen=True)
class CheckOptions:
    """What a run should do besides reporting."""

    fix: bool = False  # Save the repairs.
    preview: bool = False  # Work the repairs out and save nothing. This overrides `fix`.
    prune: bool = False  # Count the removal of dead entries among the repairs.
    staged: bool = False  # Keep only the findings that the commit being made touches.
    write_baseline: bool = False  # Accept the errors and warnings that are found.


class CheckResult(NamedTuple):
    """What a run found and did."""

    findings: list[Finding]  # Those that remain, notes included.
    silenced: int  # How many were hidden by a comment or by the baseline.
    repairs: Repairs | None  # None unless fixing or previewing.
    accepted: int  # How many findings were written to the baseline.


def run_check(workspace: Workspace, extra_checks: ExtraChecks, options: CheckOptions) -> CheckResult:
    """Check the workspace's tree for drift, and act on the findings as `options` ask.

    Raises:
        ContextError: The baseline cannot be read or written, or git cannot list the staged files.
    """
    root = workspace.locations.root
    baseline = Baseline() if options.write_baseline else read_baseline(root)
    staged = staged_names(root, workspace.locations.environ) if options.staged else None
    live = workspace.live()
    count = TokenCounter(None, workspace.config.token_scale)  # No check needs the vocabulary, which is slow to load.
    review_tree = partial(
        review, live, count, baseline, staged, extra_checks, sources=workspace.sources, remembers=True
    )

    repairs = None
    if options.fix and not options.preview:
        found, repairs = fix(review_tree, prune=options.prune)
    else:
        found = review_tree()
    if not options.staged:
        cached_counts.save_counts(live.index.folder, found, baseline, workspace.loaded.text)
    if options.preview:
        repairs = repair(found, prune=options.prune, save=False)
    if not options.write_baseline:
        return CheckResult(found.findings, found.silenced, repairs, accepted=0)

    accepted = write_baseline(root, found.findings)
    notes = [finding for finding in found.findings if finding.severity == "note"]
    return CheckResult(notes, found.silenced + accepted, repairs, accepted)
