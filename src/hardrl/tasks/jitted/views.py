"""`GymnaxViews`: a task's gymnax environments. JAX is imported only when the first is made."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, Self

from hardrl.envs.single import ProblemEnv
from hardrl.errors import Stop
from hardrl.extras import require_extra
from hardrl.tasks.counting.counter import Counter
from hardrl.tasks.sources import EnvSource, UserEnvSource
from hardrl.types import Function, Options, Space

if TYPE_CHECKING:
    from hardrl.tasks.jitted.env import GymnaxEnv
    from hardrl.tasks.jitted.host import Host


class GymnaxViews:
    def __init__(self) -> None:
        self._hosts: list[Host] = []

    def make(
        self,
        source: EnvSource,
        options: Options,
        five_values: bool,
        counter: Counter,
        noise_seed: int,
        on_batch: Callable[[int], None],
    ) -> GymnaxEnv:
        require_extra("jax", "make_gymnax")
        from hardrl.tasks.jitted import spaces
        from hardrl.tasks.jitted.env import GymnaxEnv
        from hardrl.tasks.jitted.env_stepper import EnvStepper
        from hardrl.tasks.jitted.host import Host
        from hardrl.tasks.jitted.layout import Stepper
        from hardrl.tasks.jitted.problem_stepper import ProblemStepper

        make_env = partial(source.make_env, **options)
        with make_env() as sample:
            stepper: Stepper
            if isinstance(sample, ProblemEnv) and not sample.problem.present:
                stepper = ProblemStepper(sample.problem, sample.reset(seed=0)[0], counter, noise_seed)
            else:
                stepper = EnvStepper(make_env, sample.action_space, counter, noise_seed)
        size = spaces.flat_size(spaces.observation_space(sample.observation_space))
        host, max_steps = Host(stepper, size, counter, on_batch), source.horizon
        if isinstance(source, UserEnvSource) and "known horizon" not in source.offers:
            max_steps = source.longest_episode  # A good episode may outlast the guess.
        env = GymnaxEnv(host, sample.observation_space, sample.action_space, max_steps, five_values)
        self._hosts.append(host)
        return env

    @contextmanager
    def awaited(self) -> Iterator[None]:
        """At its end, wait for the steps that JAX has dispatched, and raise a step's own error for JAX's."""
        try:
            try:
                yield
            except Exception, Stop:
                with suppress(Exception):
                    self._wait()
                raise
            self._wait()
        except Exception as error:
            for failure in (host.failure for host in self._hosts):
                if failure and f"{type(failure).__name__}: {failure}" in str(error):
                    raise failure from None
            raise

    def playable(self, policy: Function, space: Space, seed: int) -> Function:
        """`policy` for a Gymnasium environment with the observations `space`, if it was trained in JAX."""
        if not self._hosts:
            return policy
        from hardrl.tasks.jitted.policies import gymnasium_policy

        return gymnasium_policy(policy, space, seed)

    def _wait(self) -> None:
        if self._hosts:
            from hardrl.tasks.jitted.host import wait

            wait()

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        """A task in another process starts with none."""
        return type(self), ()
