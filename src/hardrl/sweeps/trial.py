"""One run, inside a worker: build the task, call the agent, and say how it ended."""

import math
import os
import random
import sys
import time
import traceback
from contextlib import suppress
from typing import Any

import numpy as np
from numba.core import event

from hardrl.agents.needs import check_pairing
from hardrl.envs.problem import Problem
from hardrl.envs.single import ProblemEnv
from hardrl.errors import Stop
from hardrl.records.runs import REVISION, Run, RunSpec, Status
from hardrl.sweeps.config import SweepConfig
from hardrl.sweeps.panel import Panel
from hardrl.sweeps.sources import SourceImporter
from hardrl.tasks.families import Family, family_of
from hardrl.tasks.playout import play_policy
from hardrl.tasks.task import Task, agent_seed

_LONGEST_ERROR = 20_000


class _PauseForCompiler(event.Listener):
    def __init__(self, panel: Panel) -> None:
        self._panel = panel
        self._was_running: list[bool] = []

    def on_start(self, _: Any) -> None:
        self._was_running.append(self._panel.pause())

    def on_end(self, _: Any) -> None:
        if self._was_running.pop():
            self._panel.start()


class Trials:
    """Runs the jobs of one sweep, one after another."""

    def __init__(self, config: SweepConfig, panel: Panel) -> None:
        self._config, self._panel = config, panel
        self._importer = SourceImporter()
        self._family: Family | None = None
        self._task: Task | None = None
        self._folder = config.folder if os.path.isdir(config.folder) else os.getcwd()
        sys.meta_path.insert(0, self._importer)
        event.register("numba:compiler_lock", _PauseForCompiler(panel))

    def run(self, spec: RunSpec) -> Run:
        self._task, error = None, ""
        self._noted: dict[str, dict[str, Any]] = {"records": {}, "options": {}}
        try:
            status = self._play(spec)
        except BaseException as raised:
            # An agent may well fail while it unwinds from being stopped. That changes no result.
            status = self._panel.halt_status() or Status.CRASHED
            if status is Status.CRASHED:
                error = "".join(traceback.format_exception(raised))[-_LONGEST_ERROR:]
        records, options = self._close_task()
        return self._panel.as_run(spec, status, time.process_time(), records, options=options, error=error)

    def _close_task(self) -> tuple[dict[str, Any], dict[str, Any]]:
        return self._noted["records"], self._noted["options"]

    def _play(self, spec: RunSpec) -> Status:
        config, panel, seed = self._config, self._panel, agent_seed(spec.size, spec.seed)
        if config.revision != REVISION:
            raise RuntimeError("this worker has another release of hardrl than the driver")
        os.chdir(self._folder)
        _seed_globals(seed)
        if self._family is None or config.family.module:
            build, chosen = config.family.load(self._importer)
            self._family = family_of(build).with_options(chosen)
        agent, options = config.agents[spec.agent].load(self._importer)
        _seed_globals(seed)  # Again, or what a module does on import would mark a worker's first run alone.
        panel.gauges["began"] = 1
        with panel.running():
            world = self._family.source(spec.size, spec.seed)
        panel.gauges["built"] = 1
        self._task = task = Task(
            world,
            budget=config.budget,
            seed=seed,
            size=spec.size,
            stops_on_success=True,
            counter=panel.sheet,
            report=lambda kind, values: self._noted[kind].update(values),
            cap=spec.cap,
        )
        if world.problem:
            self._note_instance(world.problem)
        check_pairing(agent, task, options)  # Off the clock, as it imports the agent's libraries.

        panel.gauges["cpu"] = 0.0
        policy = None
        with panel.running():
            with suppress(Stop):
                policy = agent(task, **options)
            # Not `task.remaining`, which would note that the agent read its budget.
            returned_early = not task.stopped and task.episodes < config.budget
            if returned_early:
                with suppress(Stop):
                    play_policy(task, policy, world.problem or Problem)
        if world.problem and not world.problem.has_verdict and "value_estimate" in task.records:
            task.record(value_error=abs(task.records["value_estimate"] - _start_value(world.problem)))
            return Status.SOLVED
        halt = panel.halt_status() or (Status.TIMEOUT if panel.sheet["expired"] else None)
        # A returned policy that fails until the budget ends has given up. One that the cap cuts off has not.
        if returned_early and (halt is None or (halt is Status.BUDGET and task.episodes >= config.budget)):
            return Status.GAVE_UP
        return halt or Status.BUDGET

    def _note_instance(self, problem: Problem) -> None:
        gauges, chance = self._panel.gauges, problem.chance()
        gauges["tracks_regret"] = problem.tracks_regret and problem.has_verdict
        if chance is not None and problem.low_regret is None:
            gauges["chance_episodes"] = episodes = 1 / chance if chance else math.inf
            if problem.fixed_length:
                gauges["chance_steps"] = episodes * problem.horizon


def _start_value(problem: Problem) -> float:
    return float(problem.optimal_value(ProblemEnv(problem).reset()[0]))


def _seed_globals(seed: int) -> None:
    """An agent that uses global generators still gives the same run on any worker."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(seed)
