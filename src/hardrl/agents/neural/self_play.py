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

    Each of `n_envs` games makes `simulations` descents before every move. A position is trained on
    `replay_ratio` times on average, so `replay_ratio=0` leaves the search with an untrained network.
    """
    options = {name: value for name, value in locals().items() if name != "task"}
    from hardrl.agents.neural.games import train

    return train(task, options)
