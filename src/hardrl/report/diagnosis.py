"""What an agent's attempts show even when none succeeds, in plain words."""

import math

import pandas as pd

from hardrl.growth import Growth
from hardrl.report.text import percent

_REPEATS_BELOW = 0.5
_COIN, _CLEAR_GAIN = 0.5, 0.1
_FEWEST_EPISODES = 20
_FAR_BELOW_CHANCE = 0.1


def diagnose(runs: pd.DataFrame, growth: Growth) -> str:
    """A few sentences on one agent, from the largest size at which it had time to show anything."""
    runs = runs[(runs["status"] != "crashed") & runs["new_attempts"].notna()]
    stuck = runs[(runs["status"] != "solved") & (runs["episodes"] >= _FEWEST_EPISODES)]
    escapes = growth.chance_ratio is not None and growth.chance_ratio < _FAR_BELOW_CHANCE
    largest = (runs if stuck.empty else stuck)["size"].max()
    if not stuck.empty:
        stuck = stuck[stuck["size"] == largest]
        return f"{_on_novelty(stuck, largest)} {_on_keys(stuck['keys_right'].dropna(), escapes)}".strip()
    # The winning attempt has every key right, so a solved run shows learning only if luck cannot explain it.
    keys = runs[runs["size"] == largest]["keys_right"].dropna()
    if escapes and _beats_a_coin(keys):
        return f"It learns from its failures: at size {largest}, {_late(keys)}."
    return ""


def _on_novelty(stuck: pd.DataFrame, size: int) -> str:
    new, episodes = stuck["new_attempts"].mean(), stuck["episodes"].mean()
    if stuck["steps"].mean() / episodes < math.log2(episodes):
        return ""  # Episodes this short have too few forms for any agent to keep finding new ones.
    share = f"{percent(new)} of the attempts in its unsolved runs at size {size} were new"
    return (
        f"It repeats itself and needs more exploration: only {share}."
        if new < _REPEATS_BELOW
        else f"{share}."
    )


def _on_keys(keys: pd.Series, escapes: bool) -> str:
    if keys.empty:
        return ""
    if _beats_a_coin(keys):
        return f"It learns from its failures: {_late(keys)}, so a larger budget may finish the job."
    if escapes:
        return f"It learns at smaller sizes, but there it stalled: {_late(keys)}, where a coin gets 50%."
    return (
        f"It gains nothing measurable from its failures: {_late(keys)}, where a coin gets 50%. "
        "Train it on a signal that tells which part of an attempt failed."
    )


def _beats_a_coin(keys: pd.Series) -> bool:
    """An agent that is stuck on one guess may be far from a half by luck, so several runs must agree."""
    return len(keys) > 1 and bool(keys.mean() - _COIN > max(_CLEAR_GAIN, 2 * keys.sem()))


def _late(keys: pd.Series) -> str:
    return f"late in a run it set {percent(keys.mean())} of the keys right"
