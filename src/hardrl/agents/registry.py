"""The agents by name. Importing this file loads none of them."""

from hardrl.options import load, one_of
from hardrl.types import Function

# No module directly inside hardrl.agents may bear an agent's name: once imported, it would hide the function.
AGENTS = {
    "random": "hardrl.agents.uniform:random",
    "bellman": "hardrl.agents.symbolic.bellman:bellman",
    "bellman-hindsight": "hardrl.agents.symbolic.bellman:bellman_hindsight",
    "resolution": "hardrl.agents.symbolic.resolution:resolution",
    "clause-values": "hardrl.agents.symbolic.clause_values:clause_values",
    "ppo": "hardrl.agents.neural.baselines:ppo",
    "dqn": "hardrl.agents.neural.baselines:dqn",
    "her": "hardrl.agents.neural.baselines:her",
    "alphazero": "hardrl.agents.neural.self_play:alphazero",
    "hill-climbing": "hardrl.agents.tabular.hill_climbing:hill_climbing",
    "go-explore": "hardrl.agents.tabular.go_explore:go_explore",
    "ucbvi": "hardrl.agents.tabular.ucbvi:ucbvi",
    "sparse-sampling": "hardrl.agents.tabular.sparse_sampling:sparse_sampling",
    "lsvi-ucb": "hardrl.agents.linear.lsvi:lsvi_ucb",
    "chaining": "hardrl.agents.linear.chaining:chaining",
    "elimination": "hardrl.agents.linear.elimination:elimination",
    "bilin-ucb": "hardrl.agents.linear.bilin.agent:bilin_ucb",
    "tensorplan": "hardrl.agents.linear.tensorplan:tensorplan",
}
# By agent and family, or "" for every family. Raised when that agent comes to learn differently there, so
# that a folder's earlier runs are not continued.
_REVISIONS = {("ucbvi", "gridworld"): 2, ("tensorplan", ""): 2}


def revision_of(name: str, family: str) -> int:
    return max(_REVISIONS.get((name, where), 1) for where in (family, ""))


def load_agent(name: str) -> Function:
    return load(AGENTS[one_of("agent", name, AGENTS)])
