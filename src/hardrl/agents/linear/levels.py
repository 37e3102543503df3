"""A policy from one linear Q function a level. It is given only an observation, so it must find the level."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hardrl.agents.observations import as_key, as_vector
from hardrl.envs.dynamics import Array
from hardrl.tasks.capabilities import ActionFeatureTask
from hardrl.types import Observation

_SAMPLE = 2000  # observations a level, for the regression that reads levels


@dataclass(frozen=True)
class LevelFit:
    seen: Sequence[bytes]  # the keys of the level's known observations
    columns: Array  # the features that were ever nonzero there
    q_values: Callable[[Array], Array]  # [A], of those columns of φ(s, ·)


class LevelledPolicy:
    """Greedy for the fit of the observation's level.

    The level of a new observation is one whose columns hold its features, which settles it for stacked
    features. Among several, it is the nearest to a linear regression of level on observation, which is
    exact if an entry of the observation counts the steps.
    """

    def __init__(self, task: ActionFeatureTask, fits: dict[int, LevelFit]) -> None:
        self._task, self._fits = task, {level: fit for level, fit in sorted(fits.items()) if fit.seen}
        self._levels = {key: level for level, fit in reversed(self._fits.items()) for key in fit.seen}

    def __call__(self, observation: Observation) -> int:
        if not self._fits:
            return 0
        features = self._task.action_features(observation)
        level = self._levels.get(as_key(self._task.observation_space, observation))
        fit = self._fits[self._guess_level(observation, features) if level is None else level]
        return int(fit.q_values(features[:, fit.columns]).argmax())

    def _guess_level(self, observation: Observation, features: Array) -> int:
        used = np.count_nonzero(features, axis=0) > 0
        center, slope, mean_level = self._regression
        guess = mean_level + (as_vector(self._task.observation_space, observation) - center) @ slope
        return min(self._fits, key=lambda level: (-used[self._fits[level].columns].sum(), abs(level - guess)))

    @cached_property
    def _regression(self) -> tuple[Array, Array, float]:
        space = self._task.observation_space
        dtype = as_vector(space, space.sample()).dtype
        sample = [(level, key) for level, fit in self._fits.items() for key in fit.seen[:_SAMPLE]]
        levels = np.array([level for level, _ in sample], float)
        vectors = np.array([np.frombuffer(key, dtype) for _, key in sample], float)
        center = vectors.mean(axis=0)
        return center, np.linalg.lstsq(vectors - center, levels - levels.mean())[0], levels.mean()
