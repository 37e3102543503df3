"""From stored runs to verdicts and tables. Every output is a view of one `Analysis`."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd

from hardrl.growth import Growth, fit_growth, median_cost
from hardrl.report.chance import Chance, find_chance
from hardrl.report.diagnosis import diagnose
from hardrl.sweeps.runs import Run
from hardrl.sweeps.store import Record
from hardrl.tasks.sheet import RUN_COLUMNS

_AVERAGED = ("keys_right", "new_attempts")
_TYPES = {"size": "int64", "seed": "int64", "episodes": "int64", "steps": "int64", "seconds": "float64"}


@dataclass(frozen=True)
class SizeSummary:
    size: int
    runs: int
    solved: int
    median: float | None  # Kaplan-Meier; None where over half of the runs are censored
    chance: float | None
    keys_right: float | None
    new_attempts: float | None
    value_error: float | None


@dataclass(frozen=True)
class AgentSummary:
    label: str
    growth: Growth | None  # None without runs, and on a family that gets no verdict
    statuses: dict[str, int]
    sizes: list[SizeSummary]
    diagnosis: str
    options: list[str]  # the environment options that it chose
    crashes: dict[str, int]  # traceback -> how many runs ended in it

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
    def settings(self) -> Mapping[str, Any]:
        return self.record.settings

    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        shared = {
            name: self.settings[name]
            for name in ("family", "size_name", "budget", "command", "commands", "versions")
        }
        return {
            "agents": {agent.label: self._agent_json(agent) for agent in self.agents},
            "cost": self.cost,
            **shared,
        }

    def _agent_json(self, agent: AgentSummary) -> dict[str, Any]:
        blank = dict.fromkeys(("verdict", "base", "base_interval", "degree", "degree_interval"))
        if self.settings["has_verdict"]:
            blank |= {"verdict": "inconclusive", "reason": "No run has finished yet."}
        return {
            **(agent.growth.to_dict() if agent.growth else blank),
            "diagnosis": agent.diagnosis,
            "statuses": agent.statuses,
            "sizes": [asdict(row) for row in agent.sizes],
        }


def analyse(record: Record, cost: str) -> Analysis:
    table = _table(record.runs)
    numbers = table[list(RUN_COLUMNS)].assign(
        chance_episodes=np.array([run.chance_episodes for run in record.runs], float),
        chance_steps=np.array([run.chance_steps for run in record.runs], float),
        **{
            name: pd.to_numeric(table.get(name, np.nan), errors="coerce")
            for name in (*_AVERAGED, "value_error")
        },
    )
    chance, rows = find_chance(numbers, cost), numbers.groupby("agent").indices
    agents = []
    for label in record.agents:
        own = numbers.iloc[rows.get(label, [])]
        stored = [record.runs[row] for row in own.index]
        growth = _fit(own, cost, chance) if record.settings["has_verdict"] and not own.empty else None
        agents.append(
            AgentSummary(
                label,
                growth,
                dict(Counter(run.status for run in stored)),
                _by_size(own, cost, chance),
                diagnose(own, growth) if growth else "",
                sorted({f"{name}={value}" for run in stored for name, value in run.options.items()}),
                dict(Counter(run.error for run in stored if run.status == "crashed").most_common()),
            )
        )
    return Analysis(record, cost, table, chance, agents)


def _table(runs: list[Run]) -> pd.DataFrame:
    counts = [(*run.job, run.status, run.episodes, run.steps, run.seconds) for run in runs]
    extras = pd.DataFrame([_extras(run) for run in runs], index=range(len(runs)))
    return pd.concat([pd.DataFrame(counts, columns=RUN_COLUMNS).astype(_TYPES), extras], axis=1)


def _extras(run: Run) -> dict[str, Any]:
    extras = dict(run.diagnostics)
    if run.options:
        extras["env_options"] = json.dumps(run.options)
    if run.error:
        extras["crash"] = last_line(run.error)
    return extras


def last_line(error: str) -> str:
    return error.strip().rpartition("\n")[2]


def _fit(runs: pd.DataFrame, cost: str, chance: Chance) -> Growth:
    status = runs["status"]
    return fit_growth(
        runs["size"],
        runs[cost],
        status == "solved",
        gave_up=status == "gave-up",
        crashed=status == "crashed",
        chance=chance.costs,
        chance_is_lower_bound=chance.lower_bounds,
        in_sweep=True,
        unit=cost,
    )


def _by_size(runs: pd.DataFrame, cost: str, chance: Chance) -> list[SizeSummary]:
    data = runs[runs["status"] != "crashed"]
    groups, costs, solved = (
        data.groupby("size"),
        data[cost].to_numpy(),
        (data["status"] == "solved").to_numpy(),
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
            None if size in chance.lower_bounds else _finite(chance.costs.get(size)),
            **{name: _finite(value) for name, value in averages[size].items()},
        )
        for size, rows in sorted(groups.indices.items())
    ]


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and np.isfinite(value) else None
