"""A linear MDP (Jin, Yang, Wang and Jordan): P_h(· | s, a) = φ(s, a)·μ_h and r_h(s, a) = φ(s, a)·η_h.

In general V* = max_a Q* is not linear in any small features that an agent could know. Here it is, by
construction. The coordinates are groups of A *doors*, then at least one of *context*. A live state offers
the doors of one group, in an order of its own, and its actions all share the same context. The best door
is thus the same throughout a group, and V* is linear in ψ(s) = mean_a φ(s, a). Which door is right is hidden.
"""

import numpy as np

from hardrl.envs.dynamics import Array
from hardrl.envs.linear.locks import (
    MERCY,
    Lock,
    check_entries,
    draw_kinds,
    draw_simplex,
    draw_survival,
    last_rewards,
)
from hardrl.envs.linear.tables import LinearTableProblem
from hardrl.envs.noise import instance_stream
from hardrl.limits import whole_number


class LinearMdp(Lock, LinearTableProblem):
    """Transitions and rewards that are linear in a few known features, however many states there are."""

    def __init__(
        self,
        size: int = 30,
        instance: int = 0,
        horizon: int = 4,
        actions: int = 2,
        dimension: int | None = None,
    ) -> None:
        """It is a lock with P_h(· | s, a) = φ(s, a)·μ_h and mean rewards φ(s, a)·η_h.

        A live state has one right action, which keeps the agent alive. The others mostly lead to dead states,
        which stay dead.

        φ lies in the simplex. Its coordinates are groups of A doors, and the rest are context. A live state
        offers the doors of one group in its own order, and gives all its actions the same context. One hidden
        door of each group is right at each level, so V* is linear in ψ, the mean of φ over the actions.

        Args:
            size: The states S of each level, from 2 to 1,000,000.
            instance: Picks the hidden parts, from 0.
            horizon: H, from 2 to 10,000.
            actions: A, from 2 to 10,000.
            dimension: The features d of each level, which are stacked to H·d. It is at least A + 1, and by
                default 2A + 1.

        Observation:
            `(level, state)`, from `(0, 0)`. Level H is terminal.

        Actions:
            A of them. Which is right differs from state to state.

        Reward:
            Only the last step pays. It pays 1 with a probability of up to 0.8 if the lock was opened, and 0.1
            if not.

        Success:
            Low regret.

        A task offers:
            `state_features`, `action_features`, `states`, and the prior `"hypotheses"`, which holds the truth
            among 63 rivals.

        Ground truth:
            `env.unwrapped.problem` holds `features` [S, A, d], `mu` [H, d, S] and `eta` [H, d].
        """
        size, horizon, actions = self.check_shape(size, horizon, actions)
        width = 2 * actions + 1 if dimension is None else whole_number("dimension", dimension, actions + 1)
        check_entries(size * (width * (actions + horizon) + horizon * actions))
        rng = instance_stream("linear-mdp", size, instance)
        self.groups = groups = (width - 1) // actions
        kinds = draw_kinds(rng, size, min(groups + 1, size))
        live = kinds < kinds.max()
        self.set_features(_draw_features(rng, np.where(live, kinds, -1), actions, width, horizon))

        right = np.zeros((horizon, width), bool)
        keys = rng.integers(actions, size=(horizon, groups))
        np.put_along_axis(right, actions * np.arange(groups) + keys, True, axis=1)
        is_door = np.arange(width) < groups * actions
        self.mu = draw_survival(rng, np.where(right, 1.0, MERCY * is_door), live)  # [H, d, S]
        self.eta = last_rewards(horizon, right[-1])  # [H, d]
        rewards = np.einsum("sad,hd->hsa", self.features, self.eta)
        self.tabulate(self.features.reshape(-1, width), list(self.mu), rewards)

    def optimal_weights(self) -> tuple[Array, Array]:
        """w_h = η_h + μ_h·V*_{h+1}. θ_h is w_h with each door worth the best of its group."""
        w = self.eta + np.einsum("hds,hs->hd", self.mu, self.model.q[1:].max(axis=2))
        theta, doors = w.copy(), self.groups * self.num_actions
        best = w[:, :doors].reshape(self.horizon, self.groups, -1).max(axis=2)
        theta[:, :doors] = best.repeat(self.num_actions, axis=1)
        return w.ravel(), theta.ravel()


def _draw_features(rng: np.random.Generator, group: Array, actions: int, width: int, horizon: int) -> Array:
    """φ [S, A, d] in the simplex, given each state's `group` [S], which is −1 for the dead."""
    size, doors = len(group), (width - 1) // actions * actions
    # Context leads to the dead. Its share shrinks with the horizon, so that V* does not.
    context = np.where(group < 0, 1.0, rng.uniform(0, 0.5 / horizon, size))
    features = np.zeros((size, actions, width))
    order = rng.permuted(np.tile(np.arange(actions), (size, 1)), axis=1)
    door = actions * group.clip(0)[:, None] + order
    np.put_along_axis(features, door[..., None], 1 - context[:, None, None], axis=2)
    features[..., doors:] = context[:, None, None] * draw_simplex(rng, (size, 1, width - doors))
    return features
