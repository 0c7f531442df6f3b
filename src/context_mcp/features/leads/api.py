"""Find and word the leads that answer a prompt."""

from context_mcp.features.leads.finding import Leads, find_leads

__all__ = ["Leads", "find_leads"]
