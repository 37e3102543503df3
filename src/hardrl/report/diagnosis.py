"""What an agent's attempts show even when none succeeds, in plain words."""

import pandas as pd

from hardrl.report.text import percent

_REPEATS_BELOW = 0.5
_COIN, _CLEAR_GAIN = 0.5, 0.1
_FEWEST_EPISODES = 20


def diagnose(runs: pd.DataFrame) -> str:
    """A sentence or two on one agent, from the largest size at which it had time to show anything."""
    runs = runs[(runs["status"] != "crashed") & runs["new_attempts"].notna()]
    stuck = runs[(runs["status"] != "solved") & (runs["episodes"] >= _FEWEST_EPISODES)]
    telling = runs[runs["status"] == "solved"] if stuck.empty else stuck
    if telling.empty:
        return ""
    size = telling["size"].max()
    telling = telling[telling["size"] == size]
    findings = [_on_keys(telling["keys_right"].dropna(), not stuck.empty)]
    if not stuck.empty:
        findings.insert(0, _on_novelty(telling["new_attempts"].mean()))
    said = " ".join(filter(None, findings))
    return (
        said
        and f"In its {'solved' if stuck.empty else 'unsolved'} runs at size {size}, {said[0].lower()}{said[1:]}"
    )


def _on_novelty(new: float) -> str:
    if new < _REPEATS_BELOW:
        return f"The agent repeats itself: only {percent(new)} of its attempts were new, so it needs more exploration."
    return f"{percent(new)} of its attempts were new."


def _on_keys(shares: pd.Series, stuck: bool) -> str:
    if shares.empty:
        return ""
    # An agent that is stuck on one guess has a share far from a half by luck, so the runs must agree.
    error = shares.sem() if len(shares) > 1 else _CLEAR_GAIN
    late = f"late in the run it set {percent(shares.mean())} of the keys right"
    if shares.mean() - _COIN > max(_CLEAR_GAIN, 2 * error):
        return f"It learns from its failures: {late}." + (
            " A larger budget may finish the job." if stuck else ""
        )
    if not stuck:
        return ""
    return (
        f"It gains nothing measurable from its failures: {late}, where a coin gets 50%. "
        "Train it on a signal that tells which part of an attempt failed."
    )
