"""What an agent's attempts show even when none succeeds, in plain words."""

import math
from collections.abc import Sequence
from statistics import fmean, stdev

from hardrl.growth import Growth
from hardrl.growth.wording import percent, rough
from hardrl.records.runs import CUT_EPISODES, DIAGNOSED_EPISODES, Run, Status
from hardrl.types import Options

_REPEATS_BELOW = 0.5  # The share of what random play would find new.
_CLEAR_GAIN, _STANDARD_ERRORS, _RUNS_FOR_A_SPREAD = 0.1, 2.5, 5
_FEWEST_EPISODES = 20
_FAR_BELOW_CHANCE = 0.1
_SOME_SUCCESS = 0.02
DENSE_OPTIONS = ("reward=clauses", "feedback=count", "feedback=which")
_ADD_A_SIGNAL = " Train it on a signal that tells which part of an attempt failed."


def diagnose(runs: Sequence[Run], growth: Growth, settings: Options | None = None) -> str:
    """A few sentences on one agent, in a sweep with these settings."""
    family, until = ((settings or {}).get(name) or "" for name in ("family", "until"))
    sentences = (until and _on_reliability(_largest_unsolved(runs))) or _on_attempts(runs, growth)
    chosen = {f"{name}={value}" for run in runs for name, value in run.options.items()}
    if chosen.union(family.split(",")) & {*DENSE_OPTIONS}:
        sentences = sentences.replace(_ADD_A_SIGNAL, "")
    if "success_return=" in family and not any(
        value for run in runs for _, value in run.curves.get("success", ())
    ):
        sentences = "No episode reached the return that counts as a success. Check that one can."
    if cut := sum(CUT_EPISODES in run.diagnostics for run in runs):
        sentences += (
            f" In {cut:,} of its runs, episodes that did not end were cut off and counted as failures. "
            "If good episodes last that long, give the family a `horizon`."
        )
    return sentences.strip()


def _on_reliability(unsolved: Sequence[Run]) -> str:
    """Where a run needs a share of successes, an unsolved one may have had many."""
    curves = [curve for run in unsolved if (curve := run.curves.get("success"))]
    share = fmean(fmean(value for _, value in curve[-3:]) for curve in curves) if curves else 0
    if share < _SOME_SUCCESS:
        return ""
    return (
        f"It finds successes, but does not repeat them reliably: in its unsolved runs at size "
        f"{unsolved[0].spec.size:,}, about {percent(share)} of the late episodes succeeded. Let it explore "
        "less once it has succeeded, or return a greedy policy."
    )


def _on_attempts(runs: Sequence[Run], growth: Growth) -> str:
    """From the largest size at which the agent had time to show anything."""
    unsolved = _largest_unsolved(runs)
    if not unsolved:
        return _on_learning(_at_largest_size([run for run in runs if _is_diagnosed(run)]))
    if too_costly := _beyond_budget(unsolved, growth):
        return too_costly
    if seems_stuck(runs):
        return (
            f"It is stuck: late in its unsolved runs at size {unsolved[0].spec.size:,} it only repeated "
            "earlier attempts, and no budget helps while it does. It needs more exploration."
        )
    escapes = growth.chance_ratio is not None and growth.chance_ratio < _FAR_BELOW_CHANCE
    return f"{_on_novelty(unsolved)} {_on_learning(unsolved) or _on_keys(unsolved, escapes)}".strip()


def seems_stuck(runs: Sequence[Run]) -> bool:
    """Whether its unsolved runs spent their budget on repeats, and no run has succeeded in that manner."""
    unsolved = [run for run in _largest_unsolved(runs) if run.status is not Status.GAVE_UP]
    late = _values(unsolved, "late_new_attempts")
    if not late or any(late) or not _repeats(unsolved):
        return False
    long_successes = [run for run in runs if run.solved and run.episodes >= _FEWEST_EPISODES]
    return not any(_repeats([run]) for run in long_successes if _is_diagnosed(run))


def _is_diagnosed(run: Run) -> bool:
    return bool(_values([run], "new_attempts")) and not run.status.runs_again


def _largest_unsolved(runs: Sequence[Run]) -> list[Run]:
    """A run that the plan cut short does not count: it may have been about to succeed."""
    unsolved = [run for run in runs if _is_diagnosed(run) and not (run.solved or run.cut_at_cap)]
    return _at_largest_size([run for run in unsolved if run.episodes >= _FEWEST_EPISODES])


def _at_largest_size(runs: Sequence[Run]) -> list[Run]:
    largest = max((run.spec.size for run in runs), default=0)
    return [run for run in runs if run.spec.size == largest]


def _values(runs: Sequence[Run], name: str) -> list[float]:
    """Each is a share or a difference of two. Anything else under that name is not hardrl's."""
    found = (run.diagnostics.get(name) for run in runs)
    return [value for value in found if isinstance(value, float) and abs(value) <= 1]


def _beyond_budget(unsolved: Sequence[Run], growth: Growth) -> str:
    """Unsolved runs need no other explanation where a polynomial simply outgrows the budget."""
    size, fitted = unsolved[0].spec.size, growth.predict([unsolved[0].spec.size])
    if fitted is None or (growth.odds or 1) >= 1 or any(run.status is not Status.BUDGET for run in unsolved):
        return ""
    allowed = fmean(run.cost(growth.unit) for run in unsolved)
    if fitted[0] < allowed / 2:
        return ""
    return (
        f"At size {size:,} its fitted cost is about {rough(fitted[0])} {growth.unit}, which "
        f"{'exceeds' if fitted[0] > allowed else 'is close to'} what the budget allows. "
        "Raise the budget for its runs to be solved there."
    )


def _repeats(unsolved: Sequence[Run]) -> bool:
    """Even random play repeats itself once it has tried a fair part of all 2^choices attempts."""
    episodes = fmean(run.episodes for run in unsolved)
    choices = fmean(run.steps for run in unsolved) / episodes
    if _values(unsolved, "keys_right"):
        choices = min(choices, unsolved[0].spec.size)
    load = min(episodes, DIAGNOSED_EPISODES) / 2 ** min(choices, 200)
    return fmean(_values(unsolved, "new_attempts")) < _REPEATS_BELOW * -math.expm1(-load) / load


def _on_novelty(unsolved: Sequence[Run]) -> str:
    if not _repeats(unsolved):
        return ""
    new = percent(fmean(_values(unsolved, "new_attempts")))
    return (
        f"It repeats itself and needs more exploration: only {new} of the attempts in its unsolved runs at "
        f"size {unsolved[0].spec.size:,} were new."
    )


def _on_learning(runs: Sequence[Run]) -> str:
    """Only a gain within a run is learning. An agent may be born with most keys right."""
    gains, keys = _values(runs, "keys_gain"), _values(runs, "keys_right")
    if not (gains and keys):
        return ""
    size = runs[0].spec.size
    # Two attempts that were drawn alike differ by this much in their share of right keys.
    error = math.sqrt(0.5 / size)
    if len(gains) >= _RUNS_FOR_A_SPREAD:
        error = min(error, 1.5 * stdev(gains))
    if fmean(gains) <= max(_CLEAR_GAIN, _STANDARD_ERRORS * error / math.sqrt(len(gains))):
        return ""
    return (
        f"It learns from its failures: at size {size:,}, late attempts set {percent(fmean(keys))} of the "
        f"keys right, {100 * fmean(gains):.0f} points more than its first ones."
    )


def _on_keys(unsolved: Sequence[Run], escapes: bool) -> str:
    keys, gains = _values(unsolved, "keys_right"), _values(unsolved, "keys_gain")
    if not keys:
        return ""
    where = f"its unsolved runs at size {unsolved[0].spec.size:,}"
    late = f"late attempts set {percent(fmean(keys))} of the keys right"
    if not gains:
        return f"In {where}, {late}, where a coin gets 50%."
    shown = f"in {where}, {late}, against {percent(min(max(fmean(keys) - fmean(gains), 0), 1))} at first."
    if fmean(gains) > _CLEAR_GAIN:
        return f"Too few runs show whether it learns from its failures: {shown}"
    if escapes:
        return f"It beats chance, but shows no gain from its failures here: {shown}"
    return f"It gains nothing measurable from its failures: {shown}{_ADD_A_SIGNAL}"
