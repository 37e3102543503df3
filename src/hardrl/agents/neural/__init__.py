"""Agents that need the extra `neural`. `baselines` and `self_play` define them and import no PyTorch."""
