"""Agents that keep sets of value functions or of clauses, and the checker of their theorems' assumptions."""

from hardrl.agents.symbolic.assumptions import Assumptions, check_assumptions, check_hindsight_assumptions

__all__ = ["Assumptions", "check_assumptions", "check_hindsight_assumptions"]
