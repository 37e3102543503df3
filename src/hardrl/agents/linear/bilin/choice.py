"""Which optimistic step and which discrepancy suit a task, and their assembly."""

from collections.abc import Callable
from dataclasses import dataclass

from hardrl import limits
from hardrl.agents.linear.bilin.assignments import (
    MOST_ENUMERATED_VARIABLES,
    Assignments,
    ByEnumeration,
    ByMaxSat,
    Nearest,
)
from hardrl.agents.linear.bilin.continuous import Continuous
from hardrl.agents.linear.bilin.discrepancies import (
    Discrepancy,
    Residuals,
    bellman_complete,
    bellman_rank,
    linear_qv,
)
from hardrl.agents.linear.bilin.episodes import Player
from hardrl.agents.linear.bilin.factored import Factored, Factoring
from hardrl.agents.linear.bilin.finite import Finite
from hardrl.agents.linear.bilin.hypotheses import as_hypothesis, as_list, is_pair
from hardrl.agents.linear.bilin.mixture import MixturePlanner
from hardrl.agents.linear.bilin.parts import Optimism
from hardrl.agents.linear.bilin.regulator import Regulation, Regulator
from hardrl.agents.linear.program import MOST_COLUMNS
from hardrl.agents.needs import require
from hardrl.envs.dynamics import Array
from hardrl.errors import InputError
from hardrl.options import one_of
from hardrl.tasks.capabilities import (
    FlipTask,
    HasDynamicsFeatures,
    HasFeatures,
    HasMixtureModel,
    HasParents,
    has,
)
from hardrl.tasks.task import Task

DiscrepancyOption = str | Residuals | Discrepancy | None
Structure = Factoring | Regulation

_LINEAR_QV, _MIXTURE = "linear-qv", "linear-mixture"
_DISCREPANCIES = {
    _LINEAR_QV: Discrepancy(linear_qv),
    "linear-mdp": Discrepancy(bellman_complete),
    "bellman-complete": Discrepancy(bellman_complete),
    "block-mdp": Discrepancy(bellman_rank, uniform=True),
    "bellman-rank": Discrepancy(bellman_rank, uniform=True),
}
_ON_FLIP: dict[str, Callable[[Array], Nearest]] = {"maxsat": ByMaxSat, "enumeration": ByEnumeration}


@dataclass(frozen=True)
class Parts:
    optimism: Optimism
    optimism_name: str
    discrepancy_name: str


def choose_parts(
    player: Player,
    optimism: str | None,
    discrepancy: DiscrepancyOption,
    hypotheses: object,
    structure: Structure | None,
    epsilon: float,
    solves: int,
) -> Parts:
    """The parts asked for, and in place of None those that suit the task. It takes no step."""
    if not (discrepancy is None or callable(discrepancy) or isinstance(discrepancy, Discrepancy)):
        one_of("discrepancy", discrepancy, [*_DISCREPANCIES, _MIXTURE])
    wants_class = hypotheses is not None or discrepancy not in (None, _LINEAR_QV)
    if structure is not None and (optimism or discrepancy or hypotheses is not None):
        raise InputError("a structure sets the optimism, the discrepancy and the class itself; give it alone")
    if not (optimism or discrepancy or hypotheses is not None):
        structure = _offered_structure(player.task) if structure is None else structure
    if structure is not None:
        return _model_based(player, structure, epsilon)
    name = optimism or _suitable_optimism(player.task, wants_class)
    if one_of("optimism", name, ["continuous", "finite", *_ON_FLIP]) == "finite":
        return _finite(player, discrepancy, hypotheses, epsilon)
    if wants_class:
        raise InputError(
            f"optimism={name} has its own class and the discrepancy {_LINEAR_QV}; use optimism=finite"
        )
    step = _continuous(player, epsilon, solves) if name == "continuous" else _on_flip(player, name)
    return Parts(step, name, _LINEAR_QV)


def _offered_structure(task: Task) -> Structure | None:
    if has(task, HasParents):
        return Factoring(task.parents, task.reward_parents, task.reward_levels)
    if has(task, HasDynamicsFeatures):
        return Regulation(task.dynamics_features, task.reward_function, task.noise_scale, batched=True)
    return None


def _model_based(player: Player, structure: Structure, epsilon: float) -> Parts:
    require("bilin-ucb with a structure", player.task, Task, "known horizon")
    if isinstance(structure, Factoring):
        return Parts(Factored(player, structure, epsilon), "factored", "total-variation")
    if isinstance(structure, Regulation):
        return Parts(Regulator(player, structure, epsilon), "regulator", "squared-error")
    raise InputError(f"a structure is a Factoring or a Regulation, not {structure!r:.40}")


def _suitable_optimism(task: Task, wants_class: bool) -> str:
    lacks_features = "prior:hypotheses" in task.offers and "state_features" not in task.offers
    if wants_class or lacks_features or "prior:secrets" in task.offers:
        return "finite"
    return "maxsat" if "hypothesis_q" in task.offers else "continuous"


def _continuous(player: Player, epsilon: float, solves: int) -> Continuous:
    require("bilin-ucb, unless it is given hypotheses,", player.task, HasFeatures)
    start = player.start()
    limits.whole_number(
        "the number of parameters", start.phi.shape[2] + start.psi.shape[1], most=MOST_COLUMNS
    )
    return Continuous(player, epsilon, solves)


def _on_flip(player: Player, name: str) -> Assignments:
    task = require(f"bilin-ucb with optimism={name}", player.task, FlipTask)
    variables = task.formula.num_vars
    if task.flips <= variables:
        raise InputError(
            f"bilin-ucb needs a horizon of at least v + 1 = {variables + 1:,} flips, not {task.flips:,}"
        )
    if name == "enumeration":
        limits.whole_number("the number of variables to enumerate", variables, most=MOST_ENUMERATED_VARIABLES)
    return Assignments(task, player.start(), _ON_FLIP[name])


def _finite(player: Player, discrepancy: DiscrepancyOption, hypotheses: object, epsilon: float) -> Parts:
    task, start = player.task, player.start()
    prior = "secrets" if "prior:secrets" in task.offers else "hypotheses"
    if hypotheses is None and f"prior:{prior}" not in task.offers:
        raise InputError(
            "a finite class needs hypotheses, which were not given and which this task does not offer"
        )
    members = as_list(task.prior(prior) if hypotheses is None else hypotheses)
    planner = None
    if has(task, HasMixtureModel) and not callable(members[0]):
        planner = MixturePlanner(task.mixture_model)
    chosen = discrepancy or (_MIXTURE if planner else _suitable_discrepancy(members[0]))
    if chosen == _MIXTURE and not planner:
        raise InputError(
            f"the discrepancy {_MIXTURE} needs a task with a mixture_model, and weights as hypotheses"
        )
    named = _DISCREPANCIES | ({_MIXTURE: Discrepancy(planner.residuals)} if planner else {})
    part = named[chosen] if isinstance(chosen, str) else Discrepancy(chosen) if callable(chosen) else chosen
    finite = Finite(
        player, [as_hypothesis(member, task, start, planner) for member in members], part, epsilon
    )
    return Parts(finite, "finite", chosen if isinstance(chosen, str) else "own")


def _suitable_discrepancy(member: object) -> str:
    return "bellman-rank" if callable(member) else _LINEAR_QV if is_pair(member) else "bellman-complete"
