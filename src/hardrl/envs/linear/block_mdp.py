"""A block MDP (Du and others, 2019): few latent states behind many observations."""

import numpy as np
from scipy import sparse

from hardrl.envs.linear.locks import (
    MERCY,
    Lock,
    check_entries,
    draw_kinds,
    draw_simplex,
    draw_survival,
    last_rewards,
)
from hardrl.envs.noise import instance_stream
from hardrl.errors import InputError
from hardrl.limits import whole_number


class BlockMdp(Lock):
    """A small hidden lock, each of whose states shows as one of many observations."""

    def __init__(
        self, size: int = 30, instance: int = 0, horizon: int = 4, actions: int = 2, latent: int = 3
    ) -> None:
        """The last of its K latent states is dead, and each shows as one of its own S/K observations.

        A live state has one right action, which keeps the agent alive. The others mostly lead to dead states,
        which stay dead.

        Args:
            size: The states S of each level, from K to 1,000,000.
            instance: Picks the hidden parts, from 0.
            horizon: H, from 2 to 10,000.
            actions: A, from 2 to 10,000.
            latent: The number of latent states K, at least 2.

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
            `states`, and the prior `"hypotheses"`, which pairs the truth and 63 rivals with four decoders
            each.

        Ground truth:
            `env.unwrapped.problem` holds each observation's latent state as `decoder` [S], and the
            distributions `emissions` [K, S] and `latent_transitions` [H, K, A, K], with the means
            `latent_rewards` [H, K, A].
        """
        size, horizon, actions = self.check_shape(size, horizon, actions)
        latent = whole_number("latent", latent, 2)
        if size < latent:
            raise InputError(f"{latent:,} latent states need a size of at least {latent:,}, not {size:,}")
        check_entries(size * latent * actions * horizon)
        rng = instance_stream("block-mdp", size, instance)
        live = np.arange(latent) < latent - 1
        right = live[:, None] & (rng.integers(actions, size=(horizon, latent, 1)) == np.arange(actions))

        # The ground truth, with K latent states. The start is latent state 0, and the last is the dead one.
        self.decoder = draw_kinds(rng, size, latent)  # int64 [S], the same at every level
        shows_as = self.decoder == np.arange(latent)[:, None]
        self.emissions = draw_simplex(rng, (latent, size), shows_as)  # [K, S]
        survival = np.where(right, 1.0, MERCY * live[:, None])
        self.latent_transitions = draw_survival(rng, survival, live)  # [H, K, A, K]
        self.latent_rewards = last_rewards(horizon, right[-1])  # [H, K, A], the means

        # A cause is a latent state with an action.
        causes = (actions * self.decoder[:, None] + np.arange(actions)).ravel()
        choices = sparse.eye_array(latent * actions, format="csr")[causes]
        emissions = [level.reshape(-1, latent) @ self.emissions for level in self.latent_transitions]
        self.tabulate(choices, emissions, self.latent_rewards[:, self.decoder])
