"""Agents that generalise across states through features."""
