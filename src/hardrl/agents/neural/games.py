"""AlphaZero's loop: search, move, and train on the games that end."""

from contextlib import closing, suppress

import numpy as np

from hardrl import limits
from hardrl.agents.neural.network import PolicyValueNetwork
from hardrl.agents.neural.observations import Rows, rows_of
from hardrl.agents.neural.runtime import isolated
from hardrl.agents.neural.search import Search
from hardrl.agents.neural.settings import BUFFER_BYTES, check_network, checked_value, stored_bytes
from hardrl.agents.observations import count_actions
from hardrl.envs.dynamics import Array
from hardrl.errors import Stop
from hardrl.tasks.capabilities import SimulatorTask
from hardrl.tasks.task import Task
from hardrl.types import Observation, Options, Policy

_GAMES_KEPT = 256  # by default; older games were played by a weaker search
Move = tuple[Observation, Array, float]  # with the search's policy there, and the reward that followed


class Replay:
    """The latest positions, each with its search policy and the return that followed it."""

    def __init__(self, task: Task, rows: Rows, size: int | None) -> None:
        num_actions = count_actions(task)
        position_bytes = stored_bytes(task.observation_space) + 4 * (num_actions + 1)
        size = size or max(1, min(_GAMES_KEPT * task.horizon, BUFFER_BYTES // position_bytes))
        limits.check_bytes(f"a replay buffer of {size:,} positions", size * position_bytes)
        self._rows, self._observations, self._added = rows, rows.empty(size), 0
        self._policies, self._returns = np.zeros((size, num_actions), np.float32), np.zeros(size, np.float32)

    def add(self, game: list[Move]) -> None:
        observations, policies, rewards = zip(*game, strict=True)
        places = (self._added + np.arange(len(game))) % len(self._returns)
        self._observations[places], self._policies[places] = self._rows.of_list(list(observations)), policies
        self._returns[places] = np.cumsum(rewards[::-1])[::-1]
        self._added += len(game)

    def sample(self, count: int, rng: np.random.Generator) -> tuple[Array, Array, Array]:
        places = rng.integers(min(self._added, len(self._returns)), size=count)
        return self._rows.inputs(self._observations[places]), self._policies[places], self._returns[places]


class Player:
    def __init__(self, task: SimulatorTask, options: Options) -> None:
        settings: Options = {
            name: None if name == "buffer_size" and value is None else checked_value(name, value)
            for name, value in options.items()
        }
        self._task, self._settings, self._rng = task, settings, np.random.default_rng(task.seed)
        # Half of a small budget is left for the endings that the searches reach.
        self._games = limits.whole_number(
            "n_envs", max(1, min(settings["n_envs"], task.remaining // 2)), most=limits.BATCH
        )
        self._num_actions, self.rows = count_actions(task), rows_of(task)
        inputs, hidden = self.rows.width, settings["net_arch"]
        check_network(inputs, hidden, self._num_actions + 1, max(settings["batch_size"], self._games))
        self.network = PolicyValueNetwork(inputs, hidden, self._num_actions, settings["learning_rate"])
        self._search = Search(
            task, self.rows, self.network.evaluate, self._games, settings["simulations"], settings["c_puct"]
        )
        self._replay = Replay(task, self.rows, settings["buffer_size"])
        self._updates_due = 0.0

    def play(self) -> None:
        """Until the task stops it."""
        moves: list[list[Move]] = [[] for _ in range(self._games)]
        with closing(self._task.make_vec(self._games, autoreset_mode="same_step")) as envs:
            batch, _ = envs.reset(seed=self._task.seed)
            while True:
                observations = self.rows.of_batch(batch)
                policies, actions = self._choose(observations)
                batch, rewards, terminated, truncated, _ = envs.step(actions)
                ended = terminated | truncated
                self._search.advance(actions, ended)
                for game, move in zip(
                    moves, zip(observations, policies, rewards.tolist(), strict=True), strict=True
                ):
                    game.append(move)
                self._learn([moves[i] for i in np.flatnonzero(ended)])

    def _choose(self, observations: Array) -> tuple[Array, Array]:
        """The search policies π(a) = N(a) / ΣN, [B, A], and an action drawn from each."""
        concentration = np.full(self._num_actions, min(1.0, 10 / self._num_actions))
        noise = self._rng.dirichlet(concentration, self._games)
        visits = self._search.run(observations, noise, self._settings["root_noise"])
        running = visits.cumsum(axis=1)
        totals = running[:, -1:]
        return visits / totals, (running > self._rng.random(totals.shape) * totals).argmax(axis=1)

    def _learn(self, finished: list[list[Move]]) -> None:
        """Move the finished games into the replay buffer, and train in proportion to their length."""
        batch_size = self._settings["batch_size"]
        for game in finished:
            self._replay.add(game)
            self._updates_due += self._settings["replay_ratio"] * len(game) / batch_size
            game.clear()
        while self._updates_due >= 1:
            self.network.fit(*self._replay.sample(batch_size, self._rng))
            self._updates_due -= 1


def check(task: SimulatorTask, options: Options) -> None:
    """Refuse bad settings, and load the compiled search before a run's clock starts."""
    with isolated(task.seed):
        Player(task, options)


def train(task: SimulatorTask, options: Options) -> Policy:
    with isolated(task.seed):
        player = Player(task, options)
        with suppress(Stop):
            player.play()
    network, rows = player.network, player.rows
    return lambda observation: int(network.evaluate(rows.inputs(rows.of_list([observation])))[0].argmax())
