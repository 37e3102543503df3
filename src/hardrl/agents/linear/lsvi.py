"""LSVI-UCB (Jin, Yang, Wang and Jordan, 2020), for linear MDPs."""

import math
from contextlib import suppress

import numpy as np
from threadpoolctl import ThreadpoolController

from hardrl.agents.giving_up import giving_up_on
from hardrl.agents.linear.levels import LevelledPolicy
from hardrl.agents.linear.lsvi_level import Level, TooLarge
from hardrl.agents.linear.lsvi_pooled import FeaturesHoldLevel, PooledLevels
from hardrl.agents.needs import needs
from hardrl.errors import Stop
from hardrl.options import real_number
from hardrl.tasks.capabilities import ActionFeatureTask, StationaryFeatureTask, has
from hardrl.tasks.task import Task
from hardrl.types import Env, Policy

# NumPy and SciPy each bring their own threads, which spin against each other between small products.
_THREAD_POOLS = ThreadpoolController()


def _check(task: Task, *, bonus: float, staleness: float) -> None:
    real_number("bonus", bonus, least=0, most=1e9)
    real_number("staleness", staleness, least=0)


@needs("discrete actions", check=_check)
def lsvi_ucb(task: ActionFeatureTask, *, bonus: float = 0.1, staleness: float = 0.1) -> Policy:
    """Least-squares value iteration with a bonus; it needs a linear MDP, not merely a linear Q*.

    At each level it regresses r + V(s′) on φ, and adds a bonus for u = φᵀΛ⁻¹φ, where Λ is Σφφᵀ with a slight
    ridge:

        Q = w·φ + (high − low)·(√(L·u) + L·u),    L = bonus · ln(2 + episodes)

    Where the task declares stationary dynamics, the levels pool their data, unless features differ by level.
    A bonus would then pile up around loops. So Q instead moves from w·φ towards the highest return by the
    share b/(1 + b), with b = √(L·u/H) + L·u, and `staleness` applies to the mean level.

    The policy must find the level of an observation that it never saw. Stacked features show it. Otherwise it
    regresses level on observation, which is exact if an entry counts the steps or marks them one-hot.

    Args:
        task: It must have discrete actions and offer `action_features`, stacked by level or not. Its
            `return_range`, from low to high, must hold every return.
        bonus: Scales L, from 0 to 10⁹.
        staleness: It fits again once the u of the steps since the last fit sum to this at some level (Wang,
            Zhou and Gu, 2021). 0 fits after every episode.

    Returns:
        The greedy policy of its fit, without any bonus.

    Records:
        fits: How often it fitted.
        value_estimate: Its estimate of the start's value.
        pooled: True if the levels shared their data.
    """
    env = task.make_env()
    with _THREAD_POOLS.limit(limits=1):
        if has(task, StationaryFeatureTask):
            with suppress(FeaturesHoldLevel):
                return _learn(task, env, PooledLevels(task), bonus, staleness)
        return _learn(task, env, _SeparateLevels(task), bonus, staleness)


class _SeparateLevels:
    """One regression for each level."""

    def __init__(self, task: ActionFeatureTask) -> None:
        self._task, self._levels = task, [Level(task) for _ in range(task.horizon)]

    @property
    def news(self) -> float:
        return max(level.news for level in self._levels)

    def play(self, env: Env) -> None:
        levels = self._levels
        row = levels[0].row_of(env.reset()[0])
        for level, following in zip(levels, [*levels[1:], None], strict=True):
            action = int(level.q[row].argmax())
            observation, reward, terminated, truncated, _ = env.step(action)
            features = level.learn(row, action, float(reward))
            if terminated or truncated or following is None:
                return
            row = following.row_of(observation)
            level.lead_to(row, features)

    def fit(self, confidence: float | None) -> None:
        values = np.zeros(0)
        for level in reversed(self._levels):
            values = level.fit(values, confidence)

    def policy(self) -> Policy:
        """Greedy without a bonus. It records the estimate of its value."""
        self.fit(None)
        if (first := self._levels[0]).rows:
            self._task.record(value_estimate=first.q[: len(first.rows)].max(axis=1).mean())
        return LevelledPolicy(self._task, {h: level.as_fit() for h, level in enumerate(self._levels)})


def _learn(
    task: Task, env: Env, levels: _SeparateLevels | PooledLevels, bonus: float, staleness: float
) -> Policy:
    episodes, fits = 0, 0
    with suppress(Stop), giving_up_on(task, TooLarge):
        while task.remaining:
            if not fits or levels.news >= staleness:
                fits += 1
                levels.fit(bonus * math.log(2 + episodes))
            levels.play(env)
            episodes += 1
    task.record(fits=fits)
    return levels.policy()
