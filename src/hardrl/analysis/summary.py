"""From stored runs to verdicts and tables. Every output is a view of one `Analysis`."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hardrl.analysis.advice import Advice
from hardrl.analysis.cases import without_paired
from hardrl.analysis.chance import exact_chance, find_chance
from hardrl.analysis.comparison import Comparison
from hardrl.analysis.contrasts import Contrasts, contrast
from hardrl.analysis.criterion import criterion
from hardrl.analysis.diagnosis import diagnose
from hardrl.analysis.labels import short_labels
from hardrl.analysis.medians import median_interval
from hardrl.analysis.pairs import Outcomes, PairedRuns, outcomes, shuffled
from hardrl.analysis.verdicts import judge_agent
from hardrl.errors import InputError
from hardrl.growth import Growth, median_cost
from hardrl.growth.chance import LARGEST_CHANCE, Chance
from hardrl.options import one_of, valid_text
from hardrl.records.plans import Plan, Stage
from hardrl.records.runs import (
    CHANCE_COLUMNS,
    COSTS,
    NO_DATA,
    PLAN_TOP,
    RUN_COLUMNS,
    UNTIL,
    Run,
    Status,
    last_line,
)
from hardrl.records.store import Record
from hardrl.types import Options

_AVERAGED = ("keys_right", "new_attempts")
_TYPES = {
    "size": "int64",
    "seed": "int64",
    "episodes": "int64",
    "steps": "int64",
    "seconds": "float64",
    "cap": "int64",
}


@dataclass(frozen=True)
class SizeSummary:
    size: int
    runs: int
    solved: int
    median: float | None  # Kaplan-Meier; None where over half of the runs are censored
    median_interval: tuple[float, float | None] | None  # 95%; None under 6 runs, or for an unbounded end
    chance: float | None
    keys_right: float | None
    new_attempts: float | None
    value_error: float | None


@dataclass(frozen=True)
class AgentSummary:
    label: str
    growth: Growth | None  # None without runs, and on a family that gets no verdict
    finding: str  # the growth's reason, without the advice
    advice: Advice | None
    statuses: dict[str, int]
    capped: int  # runs that the plan cut short
    sizes: list[SizeSummary]
    diagnosis: str
    options: list[str]  # the environment options that it chose
    crashes: dict[str, int]  # traceback -> how many runs ended in it
    name: str  # the label, printable and short
    runs: list[Run]
    paired: int  # runs that were added for comparisons, and are not behind the verdict

    @property
    def largest_solved(self) -> int | None:
        return max((row.size for row in self.sizes if row.solved), default=None)


@dataclass(frozen=True)
class Analysis:
    record: Record
    cost: str
    runs: pd.DataFrame  # the columns of runs.csv
    chance: Chance
    agents: list[AgentSummary]

    @property
    def settings(self) -> Options:
        return self.record.settings

    @property
    def criterion(self) -> str | None:
        return criterion(self.settings)

    @cached_property
    def contrasts(self) -> Contrasts:
        compared = self.agents if self.settings["has_verdict"] and len(self.agents) > 1 else []
        return contrast(self._outcomes(compared), self.cost)

    def compare(self, a: str, b: str) -> Comparison:
        """Each agent by its label, or by the short name that the report gives it."""
        first, second = self._agent(a), self._agent(b)
        if first is second:
            raise InputError(f"a comparison takes two different agents, not {a!r} twice")
        if not self.settings["has_verdict"]:
            raise InputError(f"runs on {self.settings['family']} have no cost to compare, only a value error")
        try:
            paired = PairedRuns(first.label, second.label, self._outcomes([first, second]), self.cost)
            return replace(paired.compare(), criterion=self.criterion)
        except InputError as error:
            raise InputError(f"cannot compare {a!r} with {b!r}: {error}") from None

    @property
    def has_seeds(self) -> bool:
        return bool(self.settings.get("table_has_seeds", True))

    def _outcomes(self, agents: Sequence[AgentSummary]) -> dict[str, Outcomes]:
        found = {agent.label: outcomes(agent.runs, self.cost) for agent in agents}
        return found if self.has_seeds else {label: shuffled(own, label) for label, own in found.items()}

    def _agent(self, label: str) -> AgentSummary:
        by_name = [agent for agent in self.agents if label in (agent.label, agent.name)]
        if not by_name:
            one_of("agent", label, self.record.agents)
        return by_name[0]

    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        shared = {
            name: self.settings[name] for name in ("family", "size_name", "budget", "command", "commands")
        }
        return {
            "agents": {agent.label: self._agent_json(agent) for agent in self.agents},
            "comparisons": [one.to_dict() | {"criterion": self.criterion} for one in self.contrasts.made],
            "not_compared": [
                {"a": a, "b": b, "reason": reason} for (a, b), reason in self.contrasts.refused.items()
            ],
            "cost": self.cost,
            "until": self.settings.get("until"),
            "criterion": self.criterion,
            **shared,
            "versions": {**self.settings["versions"], **self.record.libraries},
        }

    def _agent_json(self, agent: AgentSummary) -> Options:
        blank = dict.fromkeys(("verdict", "base", "base_interval", "degree", "degree_interval"))
        if self.settings["has_verdict"]:
            blank |= {"verdict": "inconclusive", "reason": "No run has finished yet."}
        return {
            **(agent.growth.to_dict() if agent.growth else blank),
            "next_command": (agent.advice.command or None) if agent.advice else None,
            "next_episodes": agent.advice.episodes if agent.advice else None,
            "short_label": agent.name,
            "env_options": agent.options,
            "diagnosis": agent.diagnosis,
            "statuses": agent.statuses,
            "sizes": [
                asdict(row) | {"median_interval": row.median_interval and list(row.median_interval)}
                for row in agent.sizes
            ],
        }


def analyse(record: Record, cost: str) -> Analysis:
    for run in record.runs:
        run.check_has_cost(cost)
    if cost not in COSTS and any(run.steps for run in record.runs):
        one_of("cost", cost, [*COSTS, *sorted({name for run in record.runs for name in run.recorded_costs})])
    table, every_run = (
        _table(record.runs, record.plans, record.settings.get("until")),
        [*record.runs, *record.chance_runs],
    )
    numbers = table[list(RUN_COLUMNS)].assign(
        **{
            name: pd.to_numeric(table.get(name, np.nan), errors="coerce")
            for name in (*_AVERAGED, "value_error")
        }
    )
    numbers["cost"] = [run.cost(cost) for run in record.runs]
    find = exact_chance if record.table else find_chance  # A table's `random` need not be uniform play.
    luck = find(every_run, "episodes")
    chance = luck if cost == "episodes" else find(every_run, cost)
    rows: dict[str, list[int]] = defaultdict(list)
    for row, run in enumerate(record.runs):
        rows[run.spec.agent].append(row)
    agents, names = [], short_labels(record.agents)
    for label in record.agents:
        runs = [record.runs[row] for row in rows[label]]
        own = without_paired(runs, record.plans.get(label))
        judged = (
            judge_agent(record, own, cost, chance, luck) if record.settings["has_verdict"] and own else None
        )
        agents.append(
            AgentSummary(
                label,
                judged.growth if judged else None,
                judged.finding if judged else "",
                judged.advice if judged else None,
                dict(Counter(run.status.shown for run in runs)),
                sum(run.cut_at_cap for run in runs),
                _by_size(numbers.iloc[rows[label]], chance),
                diagnose(own, judged.growth, record.settings) if judged else "",
                sorted({f"{name}={value}" for run in runs for name, value in run.options.items()}),
                dict(Counter(run.error for run in runs if run.status is Status.CRASHED).most_common()),
                names[label],
                runs,
                len(runs) - len(own),
            )
        )
    return Analysis(record, cost, table, chance, agents)


def _table(runs: Sequence[Run], plans: Mapping[str, Plan], until: str | None) -> pd.DataFrame:
    counts = [
        (*run.spec[:3], run.status.shown, run.episodes, run.steps, run.seconds, run.spec.cap or run.budget)
        for run in runs
    ]
    extras = pd.DataFrame([_extras(run) for run in runs], index=range(len(runs)))
    own = pd.DataFrame(counts, columns=[*RUN_COLUMNS, "cap"]).astype(_TYPES)
    tops = {agent: plan.top for agent, plan in plans.items() if plan.stage is Stage.CHECKED}
    setting = pd.DataFrame(
        [(run.chance_episodes, run.chance_steps, tops.get(run.spec.agent)) for run in runs],
        columns=[*CHANCE_COLUMNS, PLAN_TOP],
        dtype=float,
    ).clip(upper=LARGEST_CHANCE)
    setting[UNTIL] = until
    ours = {*own, *setting}
    renamed = {name: _free_name(name, {*ours, *extras}) for name in extras if name in ours}
    return pd.concat([own, extras.rename(columns=renamed), setting.dropna(axis=1, how="all")], axis=1)


def _free_name(name: str, taken: set[str]) -> str:
    while name in taken:
        name = f"recorded_{name}"
    return name


def _extras(run: Run) -> Options:
    extras = dict(run.diagnostics)
    if run.options:
        extras["env_options"] = json.dumps(run.options)
    if run.error:
        extras["crash"] = last_line(run.error)
    return {
        valid_text(name): valid_text(value) if isinstance(value, str) else value
        for name, value in extras.items()
    }


def _by_size(runs: pd.DataFrame, chance: Chance) -> list[SizeSummary]:
    data = runs[~runs["status"].isin(NO_DATA)]
    groups, costs, solved = (
        data.groupby("size"),
        data["cost"].to_numpy(),
        (data["status"] == Status.SOLVED).to_numpy(),
    )
    averages = (
        groups[list(_AVERAGED)].mean().assign(value_error=groups["value_error"].median()).to_dict("index")
    )
    return [
        SizeSummary(
            int(size),
            len(rows),
            int(solved[rows].sum()),
            median_cost(costs[rows], solved[rows]),
            median_interval(costs[rows], solved[rows]),
            None if size in chance.lower_bounds else _finite(chance.costs.get(size)),
            **{name: _finite(value) for name, value in averages[size].items()},
        )
        for size, rows in sorted(groups.indices.items())
    ]


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
