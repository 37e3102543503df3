"""Measuring a policy apart from the run's count."""

from hardrl.envs.problem import Problem
from hardrl.errors import InputError
from hardrl.tasks.counted_envs import CountedEnv
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.jitted.views import GymnaxViews
from hardrl.tasks.policies import as_function, has_wrappers, model_of, play_episode
from hardrl.tasks.sources import EnvSource
from hardrl.types import Options


def share_of_successes(
    source: EnvSource, policy: object, episodes: int, seed: int, view: Options, jitted: GymnaxViews
) -> float:
    """A count of its own judges each episode, by the same rule as the run's."""
    if has_wrappers(model_of(policy), apart_from="VecNormalize"):
        raise InputError(
            "this model was trained in wrappers that an evaluation cannot repeat. Pass a function from the "
            "task's own observation to an action"
        )
    counter = Counter()
    counter.start(episodes, episodes, Problem.keys, (source.problem or Problem).low_regret, False)
    with CountedEnv(source.make_env(**view), counter, seed) as env:
        act = as_function(policy, env.observation_space, jitted, seed % 2**31)
        for _ in range(episodes):
            play_episode(env, act)
    return counter["wins"] / episodes
