"""The built-in agents, each a function of a `Task`. They load on first use, as some need PyTorch.

Name one in a sweep, with options after commas, as in `ppo,n_envs=4`. Or call it with underscores in its name,
as in `hardrl.agents.lsvi_ucb(task, bonus=0.2)`. Called directly, an agent returns its best policy, at the
budget at the latest, and leaves what it records in `task.records`.

An agent raises an `InputError`, before any step, for a bad option or a task that lacks what it needs. One
that stops early, because its memory is full or an assumption visibly fails, warns and records the cause as
`gave_up`. Unless an option says otherwise, its tables may take 4 GiB.

`ppo`, `dqn`, `her` and `alphazero` need the extra `neural`. They train on one thread until the run is over,
and restore the global random state afterwards.
"""

from hardrl.agents.registry import AGENTS, load_agent
from hardrl.types import Function


def __getattr__(name: str) -> Function:
    if name.replace("_", "-") not in AGENTS:
        raise AttributeError(f"hardrl.agents has no agent {name!r}")
    return load_agent(name.replace("_", "-"))


def __dir__() -> list[str]:
    return [name.replace("-", "_") for name in AGENTS]
