"""The built-in agents, each a function of a `Task`. They load on first use, as some need PyTorch."""

from hardrl.agents.registry import AGENTS, load_agent
from hardrl.types import Function


def __getattr__(name: str) -> Function:
    if name.replace("_", "-") not in AGENTS:
        raise AttributeError(f"hardrl.agents has no agent {name!r}")
    return load_agent(name.replace("_", "-"))


def __dir__() -> list[str]:
    return [name.replace("-", "_") for name in AGENTS]
