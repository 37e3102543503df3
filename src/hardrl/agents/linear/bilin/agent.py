"""`bilin_ucb`: the options, and the policy that it returns."""

from collections.abc import Callable, Iterable
from contextlib import closing

from hardrl.agents.linear.bilin.choice import DiscrepancyOption, Parts, Structure, choose_parts
from hardrl.agents.linear.bilin.episodes import Player
from hardrl.agents.linear.bilin.loop import Iteration, Loop, Settings
from hardrl.agents.needs import needs
from hardrl.errors import InputError
from hardrl.limits import whole_number
from hardrl.options import real_number
from hardrl.tasks.task import Task
from hardrl.types import Options, Policy


def _prepare(player: Player, options: Options) -> tuple[Parts, Settings]:
    lowest, highest = player.task.return_range
    if not (options["on_iteration"] is None or callable(options["on_iteration"])):
        raise InputError(f"on_iteration must be a function, not {options['on_iteration']!r}")
    settings = Settings(
        epsilon=real_number("epsilon", options["epsilon"], 1e-4, 1) * (highest - lowest),
        z=real_number("z", options["z"], 0.1, 100),
        iterations=None
        if options["iterations"] is None
        else whole_number("iterations", options["iterations"]),
        batch=None if options["batch"] is None else whole_number("batch", options["batch"]),
        on_iteration=options["on_iteration"],
    )
    optimism, discrepancy, hypotheses, structure = (
        options[name] for name in ("optimism", "discrepancy", "hypotheses", "structure")
    )
    solves = whole_number("solves", options["solves"])
    parts = choose_parts(player, optimism, discrepancy, hypotheses, structure, settings.epsilon, solves)
    return parts, settings


def _check(task: Task, **options: object) -> None:
    with closing(Player(task)) as player:
        _prepare(player, options)


@needs("discrete actions", check=_check)
def bilin_ucb(
    task: Task,
    *,
    optimism: str | None = None,
    discrepancy: DiscrepancyOption = None,
    hypotheses: Iterable[object] | None = None,
    structure: Structure | None = None,
    epsilon: float = 0.05,
    z: float = 4.0,
    batch: int | None = None,
    iterations: int | None = None,
    solves: int = 15_000,
    on_iteration: Callable[[Iteration], object] | None = None,
) -> Policy:
    """Plays the most optimistic hypothesis that the data allow, until it can certify its policy.

    `optimism` is "continuous", "finite", "maxsat" or "enumeration", and `discrepancy` a name or a function;
    by default both suit the task. `hypotheses` is a finite class, and `structure` a `Factoring` or a
    `Regulation` that describes a class of models. The certificate says that the policy loses
    at most `epsilon` of the range of returns, at `z` standard errors, if the class holds the truth. `batch`
    fixes the episodes of an iteration, and `solves` bounds the linear programs of the continuous class.

    It records `certified`, the bounds `lower` ≤ V^π ≤ V* ≤ `upper`, the `feature_error` that they assume,
    `misspecified`, `iterations`, `optimism_seconds`, `optimism` and `discrepancy`.
    """
    options = {name: value for name, value in locals().items() if name != "task"}
    with closing(Player(task)) as player:
        parts, settings = _prepare(player, options)
        task.record(optimism=parts.optimism_name, discrepancy=parts.discrepancy_name)
        best = Loop(player, parts.optimism, settings).run()
    return lambda observation: int(best.greedy(player.features.states([observation]))[0]) if best else 0
