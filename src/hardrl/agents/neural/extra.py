"""The optional libraries, which an agent imports only once it is used."""

import importlib

from hardrl.errors import InputError


def require_extra(agent: str) -> None:
    try:
        importlib.import_module("torch")
        importlib.import_module("stable_baselines3")
    except ModuleNotFoundError as error:
        raise InputError(
            f"{agent} needs the extra 'neural', as {error.name} is not installed. "
            'Run pip install ".[neural]" in a clone of hardrl'
        ) from None
