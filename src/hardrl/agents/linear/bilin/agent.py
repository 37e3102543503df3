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

    The certificate says that the policy loses at most `epsilon` of the range of returns, if the class holds
    the truth. The run ends with that certificate, at the budget, or uncertified once no hypothesis is left to
    try or `solves` run out.

    On a short budget it starts with narrower constraints, to try more policies, and widens them to `z` if
    episodes remain. Its bounds always use `z`. Where the features may be inexact, it also plays each new
    policy that an optimistic least-squares fit suggests.

    On `flip` it leaves each episode after v + 1 flips and uses no rewards, so it certifies its policy only if
    a final SAT call finds no second solution.

    Args:
        task: It must have discrete actions, and both kinds of features, a finite class or a structure.
        optimism: How the next hypothesis is found. `"continuous"` searches all (w, θ), with up to 2,000
            parameters, and `"finite"` a list. On `flip`, whose horizon must be at least v + 1, `"maxsat"`
            searches the assignments, as does `"enumeration"` for up to 26 variables. The default is
            `"finite"` if a class is given, on `few-actions`, and where a family has a prior and no features.
            Otherwise it is `"maxsat"` on `flip` and `"continuous"` elsewhere.
        discrepancy: The residual by which a finite class is tested: a name below, a function `(g, f, steps)`
            or a `Discrepancy`. The default follows from how the hypotheses are written.
        hypotheses: A finite class. The default is the family's prior.
        structure: A `Factoring` or a `Regulation`, which describes a class of models. It takes the place of
            the three options above, and is the default on `factored` and `regulator`. An observation must
            begin with its level, and every episode must take the whole horizon.
        epsilon: The loss to certify, as a share of the width of `return_range`, from 10⁻⁴ to 1.
        z: The standard errors in each constraint and bound, from 0.1 to 100.
        batch: The episodes of an iteration. By default a batch grows until it refutes its hypothesis or
            measures its policy.
        iterations: The most iterations. There is no limit by default.
        solves: The linear programs after which the continuous class gives up on a certificate. Where the
            features may be inexact, it leaves a class once a fifteenth of these find no better policy.
        on_iteration: A function that is called with each iteration, which has a `hypothesis`, its `value` and
            its `batch`.

    Discrepancies:
        linear-qv: w_g·φ(s, a) − r − θ_g·ψ(s′). The default for pairs `(w, theta)`.
        bellman-complete: Q_g(s, a) − r − max Q_g(s′, ·), also named `linear-mdp`. The default for weights
            `w`.
        linear-mixture: R(s, a) + Σ θ_g,k (P_k V_f)(s, a) − r − V_f(s′). The default for weights of
            `task.mixture_model`.
        bellman-rank: A·1[a = π_g(s)]·(V_g(s) − r − V_g(s′)), with one random action an episode, also named
            `block-mdp`. The default for functions from an observation to Q [A].

    Returns:
        The best policy that it has measured.

    Records:
        certified: Whether the bounds lie within ε, so that the policy is ε-optimal.
        lower: A lower bound on the policy's value.
        upper: An upper bound on V*.
        feature_error: The error of the features that `upper` and the certificate assume, or 1 if they assume
            nothing.
        misspecified: Whether no hypothesis explains the data, with all errors allowed. The run then tries
            at most 10 more with wider constraints, and certifies nothing.
        iterations: How many hypotheses it played.
        optimism_seconds: The CPU time of the optimistic step alone.
        optimism: The optimistic step that it used.
        discrepancy: The discrepancy that it used.
        unsatisfiable: On `flip`, whether the clauses seen have no solution.
        clauses_seen: On `flip`, how many clauses its episodes have shown.
        optimism_work: On `flip`, the solver's conflicts, or the hypotheses scored.
    """
    options = {name: value for name, value in locals().items() if name != "task"}
    with closing(Player(task)) as player:
        parts, settings = _prepare(player, options)
        task.record(optimism=parts.optimism_name, discrepancy=parts.discrepancy_name)
        best = Loop(player, parts.optimism, settings).run()
    return lambda observation: int(best.greedy(player.features.states([observation]))[0]) if best else 0
