"""The agents by name. Importing this file loads none of them."""

from typing import Any

from hardrl.options import load, one_of

# No module directly inside hardrl.agents may bear an agent's name: once imported, it would hide the function.
AGENTS = {
    "random": "hardrl.agents.uniform:random",
}


def load_agent(name: str) -> Any:
    return load(AGENTS[one_of("agent", name, AGENTS)])
