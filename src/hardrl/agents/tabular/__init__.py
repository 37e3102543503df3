"""Agents that use no features, and so tell states apart only by their observations."""
