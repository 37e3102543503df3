"""A policy that repeats one episode, for agents that search among sequences of actions."""

from collections.abc import Iterable

import numpy as np

from hardrl.agents.observations import as_vector
from hardrl.agents.tabular.model import fingerprint
from hardrl.types import Observation, Policy, Space


def short_key(space: Space, observation: Observation) -> int:
    """64 bits that stand in for an observation, which may take megabytes."""
    return int(fingerprint(as_vector(space, observation).view(np.uint8)))


def route_policy(space: Space, route: Iterable[tuple[int, int]]) -> Policy:
    """`route` holds each observation's short key and its action. Off the route, the policy takes action 0."""
    actions = dict(route)
    return lambda observation: actions.get(short_key(space, observation), 0)
