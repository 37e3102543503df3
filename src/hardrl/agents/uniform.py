"""Uniformly random play: the chance level that every other agent is held against."""

from contextlib import suppress

from hardrl.agents.needs import needs
from hardrl.compiling import kernel
from hardrl.envs.dynamics import ONGOING, Array
from hardrl.envs.noise import below, new_noise
from hardrl.errors import Stop
from hardrl.tasks.capabilities import GameTask, has
from hardrl.tasks.game import HALTED, CompiledEnv, is_solved, play, restart
from hardrl.tasks.task import Task
from hardrl.types import Policy

_SLICE_STEPS = 2**20


@needs()
def random(task: Task) -> Policy:
    """Picks every action uniformly and learns nothing.

    Its cost is what the reports call chance. It plays until the task is solved or the budget is spent.

    Args:
        task: Any task.

    Returns:
        A policy that draws each action uniformly.
    """
    if has(task, GameTask):
        game, noise = task.game(), new_noise(task.seed)
        while not (task.stopped or task.solved):
            _play_slice(game, noise)
    else:
        with suppress(Stop):
            _play_env(task)
    task.action_space.seed(task.seed)
    return lambda observation: task.action_space.sample()


@kernel
def _play_slice(game: CompiledEnv, noise: Array) -> None:
    for _ in range(_SLICE_STEPS):
        _, outcome = play(game, below(noise, game.num_actions))
        if outcome == HALTED or is_solved(game):
            return
        if outcome != ONGOING:
            restart(game)


def _play_env(task: Task) -> None:
    env = task.make_env()
    while not task.solved:
        env.reset()
        while not any(env.step(env.action_space.sample())[2:4]):
            pass
