"""The optional libraries, which are imported only once they are used."""

import importlib

from hardrl.errors import InputError

_MODULES = {"neural": ("torch", "stable_baselines3"), "jax": ("jax", "gymnax")}


def require_extra(extra: str, needed_by: str) -> None:
    try:
        for module in _MODULES[extra]:
            importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(
            f"{needed_by} needs the extra '{extra}', as {error.name} is not installed. "
            f'Run pip install ".[{extra}]" in a clone of hardrl'
        ) from None
