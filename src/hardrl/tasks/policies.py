"""Playing what agents call a policy: a function of an observation, or a model with `predict`."""

from functools import partial
from typing import Any

from gymnasium import spaces

from hardrl.errors import InputError
from hardrl.options import signature_of
from hardrl.tasks.jitted.views import GymnaxViews
from hardrl.types import Env, Function, Space

_TRANSPARENT = ("CountedEnv", "DummyVecEnv", "Monitor", "RecordEpisodeStatistics", "VecMonitor")


def model_of(policy: object) -> Any:
    """The model, as in Stable-Baselines3, that `policy` is or is the `predict` of. Otherwise None."""
    predict = getattr(policy, "predict", policy)
    return getattr(predict, "__self__", None) if getattr(predict, "__name__", "") == "predict" else None


def has_wrappers(model: object, apart_from: str = "") -> bool:
    """Whether a layer of a model's environment may change what it sees or does."""
    layers = [getattr(model, "get_env", lambda: None)()]
    while layers:
        if (layer := layers.pop()) is not None:
            if type(layer).__name__ not in (*_TRANSPARENT, apart_from):
                return True
            layers += [vars(layer).get("venv"), vars(layer).get("env"), *vars(layer).get("envs", ())]
    return False


def as_function(policy: object, space: Space, jitted: GymnaxViews, seed: int) -> Function:
    """From an observation of `space` to an action. A model acts greedily."""
    act, model = getattr(policy, "predict", policy), model_of(policy)
    if not callable(act):
        raise InputError(f"a policy is a function of an observation or has `predict`, unlike {policy!r:.80}")
    expected = getattr(model, "observation_space", space)
    if expected.shape != space.shape:
        raise InputError(f"it expects {expected}, but came without its wrappers")
    if model and "deterministic" in signature_of(act).parameters:
        act = partial(act, deterministic=True)
    if normalizer := getattr(model, "get_vec_normalize_env", lambda: None)():
        return lambda observation: act(normalizer.normalize_obs(observation))
    return act if model else jitted.playable(act, space, seed)


def play_episode(env: Env, act: Function) -> None:
    (observation, _), ended = env.reset(), False
    while not ended:
        action = act(observation)
        if isinstance(action, tuple) and not isinstance(env.action_space, spaces.Tuple):
            action = action[0]  # `predict` adds a recurrent state.
        observation, _, terminated, truncated, _ = env.step(action)
        ended = terminated or truncated
