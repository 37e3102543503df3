"""Agents that need the extra `neural`. Only `baselines` and `self_play` define agents; they import no PyTorch."""
