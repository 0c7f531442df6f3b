"""What the rest of context-mcp may use of this feature."""

from context_mcp.features.plans.board import Board, board_of
from context_mcp.features.plans.running.agent import run_agent
from context_mcp.features.plans.snapshots import reclaim
from context_mcp.features.plans.tool import StepRequest, send_step
from context_mcp.features.plans.views import check_names, held_by, plan_record

__all__ = [
    "Board",
    "StepRequest",
    "board_of",
    "check_names",
    "held_by",
    "plan_record",
    "reclaim",
    "run_agent",
    "send_step",
]
