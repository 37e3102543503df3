"""Tasks on small formulas, and what the task itself saw of an agent's attempts."""

from oracles.sat import formulas

from hardrl import Task
from hardrl.envs.formulas.assign import Assign


def task_on(formula, budget=10**6, seed=0, **view):
    return Task.from_problem(Assign(formula, **view), budget=budget, seed=seed)


def winning_bits(task):
    return tuple(int(sign > 0) for sign in task.winning_observation[: task.horizon]) if task.solved else None


def tracing_every_action(task):
    """With its keys, the count would leave out the actions that follow a wrong one."""
    arrays = task._counter.arrays
    task._counter.arrays = arrays._replace(keys=arrays.keys[:0])
    return task


def traces(task):
    """The count's hash of each finished episode's actions."""
    return task._counter.arrays.log["trace"][: task.episodes].tolist()


def traces_of(formula, attempts):
    """`traces` of a task on which these attempts are played."""
    task = task_on(formula)
    env = task.make_env()
    for attempt in attempts:
        env.reset()
        for bit in attempt:
            env.step(bit)
    return traces(task)


def play_policy(policy, task):
    env = task.make_env()
    observation, _ = env.reset()
    for _ in range(task.horizon):
        observation, *_ = env.step(policy(observation))
    return task.solved


def messy_formulas():
    return formulas(max_clauses=25).filter(lambda formula: formula.num_vars)
