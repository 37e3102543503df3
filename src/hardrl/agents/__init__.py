"""The built-in agents, each a function of a `Task`. They load on first use, as some need PyTorch.

Name one in a sweep, with options after commas, as in `ppo,n_envs=4`. Or call it with underscores in its name,
as in `hardrl.agents.lsvi_ucb(task, bonus=0.2)`. Called directly, an agent returns its best policy, at the
budget at the latest, and leaves what it records in `task.records`.

An agent raises an `InputError`, before any step, for a bad option or a task that lacks what it needs. One
that stops early, because its memory is full or an assumption visibly fails, warns and records the cause as
`gave_up`. Unless an option says otherwise, its tables may take 4 GiB.

The tabular and linear agents take `Box`, `Discrete` and `MultiDiscrete` observations, and those that use no
simulator also take `Dict` and `Tuple`. They cut an episode that is still running after `horizon` steps,
except for `go-explore` and `hill-climbing`, which need no horizon. Called directly, those two, `ucbvi` and
`lsvi-ucb` use the whole budget, and the others return once their plan is made.

`ppo`, `dqn`, `her` and `alphazero` need the extra `neural`. They train on one thread until the run is over,
and restore the global random state afterwards. The first three fall back on the slower loop of
Stable-Baselines3 with image observations, another `device`, `policy`, `policy_kwargs`, `verbose`,
`tensorboard_log`, `use_sde`, `replay_buffer_class` or a rollout buffer's options. `python -m benchmarks
neural` measures the difference.
"""

from hardrl.agents.registry import AGENTS, load_agent
from hardrl.types import Function


def __getattr__(name: str) -> Function:
    if name.replace("_", "-") not in AGENTS:
        raise AttributeError(f"hardrl.agents has no agent {name!r}")
    return load_agent(name.replace("_", "-"))


def __dir__() -> list[str]:
    return [name.replace("-", "_") for name in AGENTS]
