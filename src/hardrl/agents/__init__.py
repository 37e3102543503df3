"""The built-in agents, each a function of a `Task`. They load on first use, as some need PyTorch."""

from typing import Any

from hardrl.agents.registry import AGENTS, load_agent


def __getattr__(name: str) -> Any:
    if name.replace("_", "-") not in AGENTS:
        raise AttributeError(f"hardrl.agents has no agent {name!r}")
    return load_agent(name.replace("_", "-"))


def __dir__() -> list[str]:
    return [name.replace("-", "_") for name in AGENTS]
