"""Tasks on small formulas, and what the task itself saw of an agent's attempts."""

from hypothesis import strategies as st

from hardrl import Cnf, Task
from hardrl.envs.assign import Assign


def task_on(formula, budget=10**6, seed=0, **view):
    return Task.from_problem(Assign(formula, **view), budget=budget, seed=seed)


def winning_bits(task):
    return tuple(int(sign > 0) for sign in task.winning_observation[: task.horizon]) if task.solved else None


def traces(task):
    """The count's hash of each finished episode's actions."""
    return task._tally.books.log["trace"][: task.episodes].tolist()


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


@st.composite
def messy_formulas(draw):
    """With unit clauses, repeated literals, tautologies and unused variables."""
    n = draw(st.integers(1, 7))
    literals = st.sampled_from([sign * variable for variable in range(1, n + 1) for sign in (1, -1)])
    return Cnf(draw(st.lists(st.lists(literals, min_size=1, max_size=4), max_size=4 * n)), n)
