"""Plans: an agent adds, takes and claims steps, and the verifier runs their checks to decide whether they are done.

This is what the rest of context-mcp may use. Hooks use the lighter `events`.
"""

from context_mcp.features.plans.board import Board, board_of
from context_mcp.features.plans.briefing import send_brief
from context_mcp.features.plans.checklist import read as read_checklist
from context_mcp.features.plans.checklist import write as write_checklist
from context_mcp.features.plans.editing import NewStep, add, overrule, split
from context_mcp.features.plans.leases import next_step, start, tidy
from context_mcp.features.plans.running.agent import run_agent
from context_mcp.features.plans.running.runner import Bounds, run_plan
from context_mcp.features.plans.snapshots import reclaim
from context_mcp.features.plans.tool import StepRequest, send_step
from context_mcp.features.plans.verifier import claim
from context_mcp.features.plans.views import check_names, describe_step, held_by, plan_record, step_record

__all__ = [
    "Board",
    "Bounds",
    "NewStep",
    "StepRequest",
    "add",
    "board_of",
    "check_names",
    "claim",
    "describe_step",
    "held_by",
    "next_step",
    "overrule",
    "plan_record",
    "read_checklist",
    "reclaim",
    "run_agent",
    "run_plan",
    "send_brief",
    "send_step",
    "split",
    "start",
    "step_record",
    "tidy",
    "write_checklist",
]
