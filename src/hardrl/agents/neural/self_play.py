"""AlphaZero for one player (Silver et al., 2018), with rewards along the way."""

from collections.abc import Sequence

from hardrl.agents.needs import needs
from hardrl.extras import require_extra
from hardrl.tasks.capabilities import SimulatorTask
from hardrl.types import Policy


def _check(task: SimulatorTask, **options: object) -> None:
    require_extra("neural", "alphazero")
    from hardrl.agents.neural.games import check

    check(task, options)


@needs("discrete actions", check=_check)
def alphazero(
    task: SimulatorTask,
    *,
    simulations: int = 8,
    n_envs: int = 8,
    c_puct: float = 1.25,
    root_noise: float = 0.25,
    learning_rate: float = 3e-3,
    batch_size: int = 64,
    replay_ratio: float = 4.0,
    buffer_size: int | None = None,
    net_arch: Sequence[int] = (64, 64),
) -> Policy:
    """Tree search through the simulator, guided by a network that is trained on its own searches.

    Each move is drawn in proportion to the visits of a search, and the network learns those visits and the
    return that followed. A search picks the action with the largest Q(a)/D + c·P(a)·√(1 + ΣN) / (1 + N(a)).
    There P is the network's prior, N counts visits, Q is the mean return, and D is the spread of Q at the
    node. A search simulates each edge once, so on a stochastic family it plans on one sampled outcome.

    Args:
        task: It must have discrete actions and offer `simulate`. Give view options to the family, as in
            `aggregate,reward=clauses`.
        simulations: The descents before each move. The subtree under the move is kept.
        n_envs: How many games are played at once. Their leaves are simulated and evaluated as one batch.
        c_puct: The c above.
        root_noise: The share of Dirichlet noise in the root's prior, from 0 to 1.
        learning_rate: The optimiser's step size.
        batch_size: The positions in an update, at least 2.
        replay_ratio: How often a position is trained on, on average. 0 leaves the network untrained.
        buffer_size: The positions that are kept. The default is 256H, cut to 256 MiB.
        net_arch: The widths of the hidden layers.

    Returns:
        The network's greedy policy.
    """
    options = {name: value for name, value in locals().items() if name != "task"}
    from hardrl.agents.neural.games import train

    return train(task, options)
