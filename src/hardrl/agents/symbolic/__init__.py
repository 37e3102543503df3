"""Agents that keep sets of value functions or of clauses, on the assignment problem."""
