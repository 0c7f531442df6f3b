"""Find and word the leads that answer a prompt."""

from context_mcp.features.leads.finding import LEADS_TOKENS, Leads, find_leads
from context_mcp.features.leads.silence import Silence, explain_silence

__all__ = ["LEADS_TOKENS", "Leads", "Silence", "explain_silence", "find_leads"]
