"""How often a comparison errs on simulated agents whose ratio is known, and what a plan spends on it.

`python -m benchmarks comparison` checks the targets. `python -m benchmarks.comparison` prints every case.
"""

import math
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import combinations, product
from statistics import fmean

import numpy as np

from benchmarks.harness import Row
from benchmarks.laws import Rng, first_hit
from benchmarks.simulation import BUDGET, PLANNED, drawn_run, settings_of
from hardrl.analysis.comparison import ALPHA, Comparison
from hardrl.analysis.contrasts import contrast
from hardrl.analysis.pairs import PairedRuns, outcomes
from hardrl.records.runs import Run, RunSpec
from hardrl.records.store import AgentEntry, open_store
from hardrl.sweeps.history import History
from hardrl.sweeps.pairing import Partner
from hardrl.sweeps.situation import Situation
from hardrl.sweeps.study import Study

SEED = 2027  # The method was developed on other seeds.
GRID_SWEEPS, PLANNED_SWEEPS = 500, 25
SIZES, SEEDS = (2, 4, 6, 8), 10
Noise = Callable[[float, Rng, float], float]  # from a scale, a generator and the instance's normal deviate
Play = Callable[[RunSpec], Run]

NOISES: dict[str, Noise] = {
    "geometric": lambda scale, rng, _: first_hit(1 / scale, rng),
    "log-normal": lambda scale, rng, _: scale * rng.lognormal(0, 0.9),
    "nearly constant": lambda scale, rng, _: scale * rng.lognormal(0, 0.05),
    "instance effects": lambda scale, rng, instance: scale * rng.lognormal(instance, 0.5),
}


@dataclass(frozen=True)
class Setting:
    noise: str
    planned: bool
    hits_budget: bool

    def scale(self, size: int) -> float:
        if self.planned:  # A plan climbs until an exponential meets the budget.
            return 10 * 2.0**size if self.hits_budget else 40 + 2.0 * size
        return (40 if self.hits_budget else 0.5) * 2.0**size + 40

    def __str__(self) -> str:
        return f"{'plan' if self.planned else 'grid'}, {self.noise}{', hits the budget' * self.hits_budget}"


SETTINGS = [Setting(n, planned, hits) for planned in (False, True) for hits in (False, True) for n in NOISES]


def player(setting: Setting, factors: Mapping[str, float], sweep: int) -> Play:
    """Agents that cost these multiples of one law. They share each instance, and nothing else."""

    def play(spec: RunSpec) -> Run:
        key = [sweep, zlib.crc32(str(setting).encode()), spec.size, spec.seed]
        instance, own = np.random.default_rng(key), np.random.default_rng([*key, 1, *spec.agent.encode()])
        scale = factors[spec.agent] * setting.scale(spec.size)
        return drawn_run(spec, math.ceil(NOISES[setting.noise](scale, own, instance.normal())))

    return play


class OnAGrid:
    def __init__(self, play: Play, agent: str) -> None:
        specs = [RunSpec(agent, size, seed) for size in SIZES for seed in range(SEEDS)]
        self.agent, self.runs = agent, [replace(play(spec), budget=BUDGET) for spec in specs]

    def runs_beside(self, other: OnAGrid) -> list[Run]:
        return self.runs


class Planned:
    """No plan depends on the other agents, so one plan serves in many sweeps of two."""

    def __init__(self, play: Play, agent: str) -> None:
        design = replace(PLANNED, agents=[agent])
        with open_store(None) as store:
            store.adopt(settings_of(design), {agent: AgentEntry("")})
            study = Study(design, history := History(store, BUDGET, None))
            while spec := study.ask():
                study.tell(spec, play(spec))
        self.agent, self.runs, self._play = agent, history.runs(agent), play
        self.partner = Partner(Situation(history.plans[agent], self.runs, design.sizes), design.sizes)

    def runs_beside(self, other: Planned) -> list[Run]:
        made = {run.spec[1:3] for run in self.runs}
        missing = [spec for spec in self.partner.runs_against([other.partner]) if spec[1:3] not in made]
        return [*self.runs, *(replace(self._play(spec), budget=BUDGET) for spec in missing)]


@dataclass(frozen=True)
class Tally:
    """Shares over the pairs of agents of one setting."""

    false_alarms: float
    found: float  # a threefold cost
    covered: float  # the threefold cost; equal costs are covered unless there is a false alarm
    false_changes: float  # One of the two is said to grow more slowly.
    unsolved: float  # of the runs
    added_runs: float  # for the comparison, over those of the plans
    added_steps: float


def tally(setting: Setting, sweeps: int, seed: int = SEED) -> Tally:
    """Each draw has equal agents and threefold ones. A plan takes long, so its draws have more of both."""
    design, equals, slower = (Planned, 4, 4) if setting.planned else (OnAGrid, 2, 1)
    factors = {f"equal {n}": 1.0 for n in range(equals)} | {f"slow {n}": 3.0 for n in range(slower)}
    same, slow, own, every = [], [], [], []
    for sweep in range(seed * sweeps, (seed + 1) * sweeps):
        agents = [design(player(setting, factors, sweep), agent) for agent in factors]
        cheap, dear = agents[:equals], agents[equals:]
        pairs = [(same, *pair) for group in (cheap, dear) for pair in combinations(group, 2)]
        pairs += [(slow, *pair) for pair in product(dear, cheap[:slower])]
        for found, a, b in pairs:
            runs = {a.agent: a.runs_beside(b), b.agent: b.runs_beside(a)}
            by_agent = {agent: outcomes(made, "episodes") for agent, made in runs.items()}
            found.append(PairedRuns(a.agent, b.agent, by_agent, "episodes").compare())
            own += a.runs + b.runs
            every += runs[a.agent] + runs[b.agent]
    return Tally(
        fmean(one.p_value < ALPHA for one in same),
        fmean(one.p_value < ALPHA and one.ratio > 1 for one in slow),
        fmean(one.interval[0] <= 3 <= one.interval[1] for one in slow),
        fmean(map(_claims_a_change, same + slow)),
        fmean(not run.solved for run in every),
        len(every) / len(own) - 1,
        sum(run.steps for run in every) / sum(run.steps for run in own) - 1,
    )


def _claims_a_change(comparison: Comparison) -> bool:
    return bool(comparison.change and comparison.change.grows)


def any_false_alarm(agents: int, sweeps: int, seed: int = SEED) -> tuple[float, float]:
    """The shares of reports on equal agents that call any two different: in cost, and in growth."""
    factors, setting, rows = dict.fromkeys("abcdefgh"[:agents], 1.0), Setting("geometric", False, True), []
    for sweep in range(seed * sweeps, (seed + 1) * sweeps):
        play = player(setting, factors, sweep)
        by_agent = {agent: outcomes(OnAGrid(play, agent).runs, "episodes") for agent in factors}
        made = contrast(by_agent, "episodes").made
        rows.append((any(one.differs for one in made), any(one.grows for one in made)))
    in_cost, in_growth = np.mean(rows, axis=0).tolist()
    return in_cost, in_growth


def _every_setting() -> Iterator[tuple[Setting, Tally]]:
    for setting in SETTINGS:
        yield setting, tally(setting, PLANNED_SWEEPS if setting.planned else GRID_SWEEPS)


def _rows(tallies: Mapping[Setting, Tally]) -> Iterator[Row]:
    for is_planned, design in ((False, "Grids"), (True, "Plans")):
        for hits, ending in ((False, "within the budget"), (True, "that hit the budget")):
            own = [
                one for key, one in tallies.items() if (key.planned, key.hits_budget) == (is_planned, hits)
            ]
            title = f"{design} {ending}"
            # A share near 5% needs the sweeps of all four noises to be told from 6%.
            yield Row(
                f"{title}: equal agents differ", 100 * fmean(t.false_alarms for t in own), "%", at_most=6
            )
            yield Row(
                f"{title}: threefold found, worst noise", 100 * min(t.found for t in own), "%", at_least=90
            )
            yield Row(f"{title}: covered, worst noise", 100 * min(t.covered for t in own), "%", at_least=90)
            yield Row(f"{title}: false change", 100 * fmean(t.false_changes for t in own), "%", at_most=6)
    added = fmean(one.added_steps for key, one in tallies.items() if key.planned)
    yield Row("Steps that comparisons add to plans", 100 * added, "%", at_most=35)
    for agents in (4, 8):
        for what, share in zip(("cost", "growth"), any_false_alarm(agents, GRID_SWEEPS), strict=True):
            yield Row(
                f"Reports on {agents} equal agents with any finding on {what}", 100 * share, "%", at_most=6
            )


def measure() -> Iterator[Row]:
    yield from _rows(dict(_every_setting()))


def print_settings() -> None:
    columns = (
        "Equal agents differ | Threefold found | Covered | False change | Unsolved | Added runs | Added steps"
    )
    print(f"| Setting | {columns} |\n{'|---' * 8}|")
    tallies = {}
    for setting, tallies[setting] in _every_setting():
        shares = " | ".join(f"{100 * share:.1f}" for share in vars(tallies[setting]).values())
        print(f"| {setting} | {shares} |", flush=True)
    for row in _rows(tallies):
        print(f"{row.work}: {row.value:.1f}%")


if __name__ == "__main__":
    print_settings()
